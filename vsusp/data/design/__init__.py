"""The design, and how it is built from a table."""
