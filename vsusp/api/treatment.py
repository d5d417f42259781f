"""Double selection (Belloni et al. 2014): force a treatment's predictors into the model.

Otherwise shrinkage drops a confounder that predicts the treatment strongly and the response weakly,
which biases the treatment effect (regularisation-induced confounding).
"""

import attrs
import numpy as np

from vsusp.arrays import Floats, to_dense
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import DataError, format_names
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.model.model import Model, Sampling
from vsusp.priors.spike_slab import SpikeSlab
from vsusp.results.fit.candidates import inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import noise_variances

MIN_CONFOUNDER_PROBABILITY = 0.2
"""Inclusion probability that makes a confounder. A false positive only widens the interval."""
MIN_RESIDUAL_FRACTION = 1e-6
"""Minimum fraction of a treatment's variance that the confounders must leave unexplained."""
# The seed is fixed so that the model does not depend on the user's.
SAMPLING = Sampling(draws=500, burnin=200, random_state=0, progress=False)


def add_confounders(design: Design) -> Design:
    """Return ``design`` with its treatments' predictors in ``always``, without using y."""
    names = design.encoder.options.treatment
    if not names:
        return design
    variables = design.variables
    treatments = variables.find_indices(names, "treatment")
    probability = np.zeros(len(variables))
    for column in variables.get_columns(treatments):
        probability = np.maximum(probability, _fit_treatment_model(design, column))
    probability[variables.always] = 0
    # A term derived from a treatment, such as an interaction, is not a confounder.
    derived = [name for name, parents in variables.parents.items() if set(parents) & set(names)]
    confounders = [
        variables.names[index]
        for index in np.flatnonzero(probability >= MIN_CONFOUNDER_PROBABILITY)
    ]
    confounders = [name for name in confounders if name not in derived]
    note = f"No other variable clearly predicts {format_names(names)}."
    if confounders:
        note = f"Adjusted for {format_names(confounders)}, as predictors of {format_names(names)}."
    options = attrs.evolve(
        design.encoder.options, always=(*design.encoder.options.always, *confounders)
    )
    changes = {
        "variables": variables.mark_always(confounders),
        "encoder": attrs.evolve(design.encoder, options=options),
    }
    held_out = design.held_out and design.held_out.replace(**changes)
    return design.replace(**changes, held_out=held_out).with_notes([note])


def _fit_treatment_model(design: Design, column: int) -> Floats:
    """Return inclusion probabilities for predicting ``column``; only linear effects confound."""
    variables, options = design.variables, design.encoder.options
    name = variables.feature_names[column]
    if design.is_constant[column]:
        raise DataError(f"The treatment {name!r} is the same in every row.", option="treatment")
    covariates = np.delete(
        np.arange(len(variables)), variables.find_indices(options.treatment, "treatment")
    )
    probability = np.zeros(len(variables))
    if not (design.is_varying & ~variables.always).any():
        return probability
    outcome = Outcome(to_dense(design.X[:, [column]])[:, 0], weights=design.outcome.weights)
    columns = variables.get_columns(covariates)
    treatment_design = Design(
        design.X[:, columns],
        outcome,
        variables.subset(covariates),
        design.encoder.restrict(columns)[0],
    )
    fit = FitData.sample(treatment_design, Model(SpikeSlab(), Gaussian()), SAMPLING)
    if noise_variances(fit).mean() < MIN_RESIDUAL_FRACTION * design.scale[column] ** 2:
        collinear = [
            treatment_design.variables.names[index]
            for index in np.flatnonzero(inclusion_probabilities(fit) > 0.5)
        ]
        raise DataError(
            f"The treatment {name!r} is collinear with {format_names(collinear)}, so their effects "
            "are not identifiable. Exclude those columns.",
            option="treatment",
        )
    probability[covariates] = inclusion_probabilities(fit)
    return probability
