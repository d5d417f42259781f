"""The state of a chain, its batches of draws and its tuning parameters."""
