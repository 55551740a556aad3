"""Links the models into a graph, and works out what follows from it: impact, breaks and sensitive tags."""
