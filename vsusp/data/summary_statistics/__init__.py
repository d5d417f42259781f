"""Designs from cross-products, or from z-scores and an LD matrix."""
