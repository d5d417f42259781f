"""Predictions, risks and survival curves for training, held-out and new rows."""
