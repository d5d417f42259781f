"""Checks of a table's rows and columns."""
