"""Model formulas: parsing, expressions, and the model matrix of their terms."""
