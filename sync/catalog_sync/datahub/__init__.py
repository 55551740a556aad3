"""DataHub. Only this package knows its aspects, its field paths and its SDK."""
