"""Random weeks of work in Git and in a catalog's UI, and a model of what each run must leave."""
