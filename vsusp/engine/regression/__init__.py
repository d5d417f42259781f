"""The weighted Gaussian regression that a sampler runs on."""
