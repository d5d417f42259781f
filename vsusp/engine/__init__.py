"""The MCMC engine: chains, samplers and their compiled kernels."""
