"""Numba kernels of the partially collapsed Gibbs sampler. They take arrays, never a `Prior`."""
