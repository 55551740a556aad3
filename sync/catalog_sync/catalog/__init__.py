"""What any catalog must do, how changes to one are decided, and the loop that writes them."""
