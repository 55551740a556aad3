"""Works out what decides whether a query still runs: the types of its columns, and where it relies on a layout."""
