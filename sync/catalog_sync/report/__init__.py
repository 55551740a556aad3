"""Reports and tables as text. Nothing here decides anything."""
