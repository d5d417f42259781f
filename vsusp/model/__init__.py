"""The model specification: a prior, a likelihood, components and data-dependent defaults."""
