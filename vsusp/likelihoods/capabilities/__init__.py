"""The optional parts of a likelihood, one per module.

A capability with a general default is a mixin that `Likelihood` inherits. Its attributes without a
value are what it requires of the core. A capability without a default is a `Supports…` protocol,
which a consumer tests with ``isinstance``.
"""
