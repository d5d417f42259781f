"""Effect sizes, effect curves, random effects and shrinkage factors."""
