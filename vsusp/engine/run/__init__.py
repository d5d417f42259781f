"""A run of several chains: scheduling, parallelism, draw storage and checkpoints."""
