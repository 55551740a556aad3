"""Works out the formula of each column and of a table's rows, and compares those of two versions of a model."""
