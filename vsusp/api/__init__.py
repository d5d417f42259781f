"""The functions that fit and load, and the `Fit` that they return."""
