"""Linear algebra on dense and sparse matrices."""
