"""Base classes and helpers that the priors share."""
