"""The built-in selection rules, one per module."""
