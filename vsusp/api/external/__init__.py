"""Import posterior draws from external samplers."""

from vsusp.api.external.assemble import from_draws

__all__ = ["from_draws"]
