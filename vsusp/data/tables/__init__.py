"""The table abstraction, cell parsing and column type inference."""
