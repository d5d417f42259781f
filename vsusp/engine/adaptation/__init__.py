"""Burn-in: initialisation, mode search and tuning."""
