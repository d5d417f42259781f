"""Projection onto a subset of the variables, and a selection's data."""
