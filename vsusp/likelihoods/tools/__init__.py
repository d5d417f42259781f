"""Helpers that the likelihoods share."""
