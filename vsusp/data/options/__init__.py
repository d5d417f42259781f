"""Options for converting a table to a design matrix."""
