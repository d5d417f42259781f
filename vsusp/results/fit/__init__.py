"""A fit's data, and the estimates that come directly from its draws."""
