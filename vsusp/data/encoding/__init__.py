"""The encoder, which turns new rows into rows of the design matrix."""
