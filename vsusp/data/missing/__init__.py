"""Missing predictors: their patterns, and fill values that do not use the response."""
