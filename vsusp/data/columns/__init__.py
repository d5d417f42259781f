"""A table's columns by role: outcome, predictors and auxiliary columns."""
