"""The standardised design and model that the samplers read."""
