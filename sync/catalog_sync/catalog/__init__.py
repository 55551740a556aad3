"""Reading and writing DataHub."""
