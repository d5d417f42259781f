"""Risk sets, ties and baseline hazards for the survival likelihoods."""
