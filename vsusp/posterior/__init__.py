"""Posterior draws and their convergence diagnostics."""
