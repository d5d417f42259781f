"""Groupings for random intercepts, and kinship matrices."""
