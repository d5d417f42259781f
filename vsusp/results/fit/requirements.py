"""The capabilities that a rule or an evaluation may require: (description, remedy) by key."""

REQUIREMENTS = {
    "design": ("the predictors", "Pass X to vsusp.from_draws."),
    "outcome": ("the response", "Pass X and y to vsusp.from_draws."),
    "rows": (
        "the individual observations",
        "Fit the rows, not their summary statistics, or pass X and y to vsusp.from_draws.",
    ),
    "noise": ("the noise variance", "Pass its draws, or X and y, to vsusp.from_draws."),
    "inclusion": (
        "draws in which each variable is either in or out",
        "A prior such as the horseshoe never sets a coefficient to zero, and a "
        "plugin with a spike says which variables are in only if it is a TwoGroupPrior. Fit with "
        "prior='spike_slab' for inclusion probabilities.",
    ),
    "shrinkage": ("shrinkage factors", "They come with vsusp.fit, not with draws made elsewhere."),
    "refitting": (
        "a model that can be fitted again",
        "Draws made elsewhere cannot be refitted; use vsusp.fit.",
    ),
}
