"""Results as text, notebook tables and plot data."""
