"""Goodness-of-fit tests by pivotal quantities (Johnson 2007), on the training rows.

Under the model, at any one posterior draw the responses are independent draws from their fitted
distributions, for any number of predictors. So their randomised probability integral transforms
(PIT) are uniform, and classical tests apply draw by draw. A fault is reported if, at most of the
draws, its test is significant and its effect size exceeds `MIN_EFFECT_SIZE`.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import OptionError
from vsusp.imputation.pooling import impute_once
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import (
    EncodedRows,
    average_fitted,
    compute_fitted_draws,
    take_draws,
)
from vsusp.results.prediction.risks import (
    Calibration,
    Risks,
    build_calibration_frame,
    choose_risk_times,
    compute_conditional_survival,
    compute_mean_risks,
    compute_risk,
    get_follow_up,
    split_quantile_bins,
)

if TYPE_CHECKING:
    import pandas as pd

DRAW_COUNT, REPLICATE_COUNT = 21, 39
MAX_ROWS = 20_000
SIGNIFICANCE_LEVEL = 0.001
MIN_EFFECT_SIZE = 0.15
"""As a fraction of the residuals' standard deviation, or of a risk."""

FAULT_MESSAGES = {
    "calibration": "The predicted risks are too high or too low for some groups of rows.",
    "trend": "The predictions are too high in part of their range, and too low in another.",
    "spread": (
        "The errors are not of the size that the model expects: they may grow or shrink with the "
        "prediction, or a few may be extreme."
    ),
    "shape": "The errors are more skewed, or have more extreme values, than the model expects.",
}


@attrs.frozen(eq=False, repr=False)
class ModelCheck:
    """Goodness-of-fit results on the training rows, or a random 20,000 of them.

    Attributes:
        faults: The failed tests, of ``"calibration"``, ``"trend"``, ``"spread"`` and ``"shape"``.
        outcome: The rows' responses.
        predicted: Their point predictions.
        residuals: Their randomised quantile residuals, about standard normal if the model fits.
        errors: For a continuous response, weighted residuals y − prediction; otherwise None.
        risks: For a binary or survival response, each row's risk by time (None for binary).
    """

    faults: tuple[str, ...]
    outcome: Outcome
    predicted: Floats
    residuals: Floats
    errors: Floats | None
    risks: Risks

    @property
    def poor(self) -> bool:
        """Whether any test detected lack of fit."""
        return bool(self.faults)

    def summary(self) -> str:
        """The result of the tests, as sentences."""
        if not self.faults:
            return "The checks found no sign that the model fits poorly."
        return " ".join(
            ["The model fits poorly.", *(FAULT_MESSAGES[fault] for fault in self.faults)]
        )

    def calibration(self, time: float | None = None) -> pd.DataFrame:
        """Predicted against observed risk in these rows; see `Evaluation.calibration`."""
        return build_calibration_frame(self.outcome, self.risks, time)

    def __repr__(self) -> str:
        return self.summary()


def find_unmet_requirement(fit: FitData) -> str | None:
    """Why ``fit`` cannot be checked, as a message that starts with "needs"; None if it can."""
    if reason := fit.lacking({"rows", "noise"}):
        return reason
    outcome = fit.training.outcome
    can_simulate = outcome.kind != "multivariate" and fit.likelihood.independent_rows
    if not can_simulate and not choose_risk_times(fit.likelihood, outcome):
        return "needs a single response, or a likelihood that predicts probabilities or survival."
    return None


def check_model(fit: FitData) -> ModelCheck:
    """See `Fit.check`."""
    from scipy.special import ndtri

    if reason := find_unmet_requirement(fit):
        raise OptionError(f"A check of the model {reason}")
    likelihood, design, rng = fit.likelihood, fit.training, np.random.default_rng(0)
    design = impute_once(design, likelihood, rng)  # Mean imputation would inflate residuals.
    times = choose_risk_times(likelihood, design.outcome)
    if design.n_observations > MAX_ROWS:
        design = design.subset(np.sort(rng.choice(design.n_observations, MAX_ROWS, replace=False)))
    outcome, rows = design.outcome, EncodedRows.from_design(design)
    indices = np.linspace(0, fit.draws.n_pooled - 1, DRAW_COUNT).astype(np.int64)
    fitted = compute_fitted_draws(take_draws(fit, indices[None]), rows)
    rejections, total_bounds = Counter[str](), np.zeros((2, len(outcome)))
    risks = {time: compute_risk(likelihood, fitted, time) for time in times}
    for index, (draw, bounds) in enumerate(_iter_rank_bounds(fit, outcome, fitted, rng)):
        draw_risks = {time: values[index] for time, values in risks.items()}
        pit = _draw_randomized_pit(bounds, REPLICATE_COUNT, rng)
        rejections.update(set(_detect_faults(likelihood, outcome, draw, draw_risks, pit)))
        total_bounds += bounds
    predicted = likelihood.mean(average_fitted(fit, rows))
    errors = None
    if outcome.kind == "continuous":
        errors = (outcome.y - predicted) * np.sqrt(outcome.weights)
    return ModelCheck(
        tuple(fault for fault in FAULT_MESSAGES if 2 * rejections[fault] > DRAW_COUNT),
        outcome,
        predicted,
        ndtri(_draw_randomized_pit(total_bounds, DRAW_COUNT * REPLICATE_COUNT, rng)),
        errors,
        compute_mean_risks(fit, rows, times, predicted),
    )


def _iter_rank_bounds(
    fit: FitData, outcome: Outcome, fitted: Fitted, rng: np.random.Generator
) -> Iterator[tuple[Fitted, Floats]]:
    """Yield each draw with its rank bounds, from the survival function if rows are coupled."""
    likelihood, draws = fit.likelihood, _iter_draws(fit, fitted)
    if likelihood.independent_rows:
        yield from ((draw, _simulate_rank_bounds(likelihood, outcome, draw, rng)) for draw in draws)
        return
    time, event = outcome.time, outcome.status == 1
    survival_before = compute_conditional_survival(
        likelihood, fitted, np.where(event, np.nextafter(time, -1), time)
    )
    survival_after = compute_conditional_survival(likelihood, fitted, time) * event
    for draw, limits in zip(
        draws, np.stack([survival_before, survival_after], axis=1), strict=True
    ):
        yield draw, np.sum(rng.random((REPLICATE_COUNT, 1, len(time))) >= limits, axis=0)


def _iter_draws(fit: FitData, fitted: Fitted) -> Iterator[Fitted]:
    sigma = np.broadcast_to(fitted.sigma, (DRAW_COUNT, 1))
    likelihood_draws = fit.posterior.likelihood_draws
    for index, eta in enumerate(fitted.eta):
        parameters = {
            k: v[index].reshape(likelihood_draws[k].shape[2:])[()]
            for k, v in fitted.parameters.items()
        }
        yield Fitted(eta, float(sigma[index, 0]), parameters)


def _simulate_rank_bounds(
    likelihood: Likelihood, outcome: Outcome, draw: Fitted, rng: np.random.Generator
) -> Floats:
    """Lower and upper bounds on each response's rank among its replicates, of shape (2, n)."""
    if outcome.kind == "survival":
        time, event = get_follow_up(outcome)
        simulated = np.array([likelihood.simulate(draw, rng) for _ in range(REPLICATE_COUNT)])
        upper_rank = np.sum(simulated <= time, axis=0)
        # A censored row ranks above the replicates up to its censoring time, and possibly all.
        return np.where(
            event,
            [np.sum(simulated < time, axis=0), upper_rank],
            [upper_rank, 0 * time + REPLICATE_COUNT],
        )
    replicates = (likelihood.simulate_outcome(outcome, draw, rng) for _ in range(REPLICATE_COUNT))
    simulated = np.array([replicate.get_column(0) for replicate in replicates])
    observed = outcome.get_column(0)
    return np.array([np.sum(simulated < observed, axis=0), np.sum(simulated <= observed, axis=0)])


def _draw_randomized_pit(bounds: Floats, replicate_count: int, rng: np.random.Generator) -> Floats:
    """Randomised PIT values in (0, 1): ranks drawn uniformly within ``bounds``, then rescaled."""
    return rng.uniform(bounds[0], bounds[1] + 1) / (replicate_count + 1)


def _detect_faults(
    likelihood: Likelihood, outcome: Outcome, draw: Fitted, risks: Risks, pit: Floats
) -> Iterator[str]:
    """Yield the failed tests: Hosmer-Lemeshow-type on ``risks``, Neyman smooth on ``pit``."""
    for time, values in risks.items():
        table = Calibration.from_risks(outcome, values, time)
        # Continuity correction: bounds the contribution of one event where the risk is near 0 or 1.
        variance = table.predicted * (1 - table.predicted) + 0.5 / table.trials
        errors = table.observed - table.predicted
        effect_size = np.abs(errors) @ table.trials / (variance @ table.trials)
        if effect_size > MIN_EFFECT_SIZE and _is_significant(errors**2 * table.trials / variance):
            yield "calibration"
    # Orthonormal Legendre polynomials: uncorrelated, with mean 0 and variance 1 under the model.
    linear = np.sqrt(3) * (2 * pit - 1)
    quadratic = np.sqrt(5) * (linear**2 - 1) / 2
    cubic = np.sqrt(7 / 3) * linear * (5 * linear**2 / 3 - 3) / 2
    bins = split_quantile_bins(draw.eta)
    # Without a noise scale, the weights are frequency weights.
    weights = np.ones(len(outcome)) if likelihood.has_noise else outcome.weights
    for fault, values, partition in [
        ("trend", linear, bins),
        ("spread", quadratic, bins),
        ("shape", cubic, [slice(None)]),
    ]:
        terms = np.array([weights * values, weights, weights**2])
        total, count, variance = np.transpose([terms[:, rows].sum(axis=1) for rows in partition])
        if np.sum(total**2 / count) > MIN_EFFECT_SIZE**2 * count.sum() and _is_significant(
            total**2 / variance
        ):
            yield fault


def _is_significant(squared_z: Floats) -> bool:
    """Chi-squared test of the sum of ``squared_z``, with one degree of freedom per entry."""
    from scipy.special import chdtrc

    return bool(chdtrc(len(squared_z), squared_z.sum()) < SIGNIFICANCE_LEVEL)
