"""Data-generating processes: sparse regressions with known true coefficients."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import OptionError, suggest_name
from vsusp.likelihoods import Fitted, Gaussian, Likelihood
from vsusp.likelihoods.tools.placeholders import resolve_likelihood
from vsusp.options import at_least, flag, is_number, make_validator, non_negative, one_of, positive
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.study.predictors import (
    EmpiricalPredictors,
    mix_components,
    simulate_predictors,
    standardize_columns,
)

ANNOTATION_PREVALENCE = 0.1
"""The fraction of null columns for which a binary annotation is 1."""

_validate_fraction = make_validator(
    lambda value: is_number(value) and 0 <= value <= 1, "from 0 to 1"
)


def _to_predictors(source: Any) -> EmpiricalPredictors | None:
    return source if isinstance(source, EmpiricalPredictors | None) else EmpiricalPredictors(source)


def _to_likelihood(choice: Any) -> Likelihood:
    return resolve_plugin("likelihood", choice)


@attrs.frozen(eq=False)
class Simulated:
    """One simulated data set and its true coefficients.

    Attributes:
        X: The predictors.
        y: The response; two columns for an outcome such as (time, event).
        coefficients: The signals' coefficients, and zero for every other column.
        known: Side information that a method may use, by the `vsusp.fit` option that takes it:
            each row's cluster as ``random_effects``, ``kinship`` and ``annotations``.
        scenario: The `Scenario` that generated it.
        seed: A seed for methods that need one.
    """

    X: Floats
    y: Floats
    coefficients: Floats
    known: Mapping[str, Any] = attrs.field(factory=dict)
    scenario: Any = None
    seed: int = 0


@attrs.frozen(kw_only=True, eq=False)
class Scenario:
    """A data-generating process. Effect sizes are on the scale of the linear predictor.

    Attributes:
        n: The number of rows.
        p: The number of predictors.
        X: Your own predictors instead of synthetic ones: a path, table or matrix, or a mapping
            of ``file`` and options such as ``exclude``. They are standardised. With ``n``, each
            data set samples ``n`` rows; with ``p``, a window of ``p`` adjacent columns.
        columns: How synthetic ones correlate: ``"independent"``, ``"ar1"`` (rho to the power of
            the lag), ``"equal"`` (rho for every pair) or ``"blocks"`` (rho within each block).
        rho: The correlation.
        block: The length of a block.
        standardized: Whether each column gets a sample mean of 0 and standard deviation of 1.
        signals: The number of non-zero coefficients.
        smallest: Their magnitudes are evenly spaced from this to ``largest``.
        largest: The largest magnitude.
        signs: ``"random"``, or ``"alternating"`` from positive.
        negative: The probability that a random sign is negative.
        positions: Whether the signals are the ``"first"`` columns, or ``"random"`` ones.
        annotations: The number of annotations of the columns, alternately binary (1 for a tenth
            of them) and standard normal. Only the first can be associated with the signals.
        enrichment: The odds ratio between the first annotation and being a signal.
        outcome: The likelihood that simulates the response.
        noise: The noise's scale, for a likelihood that has one.
        intercept: The linear predictor's constant.
        parameters: Likelihood parameters such as ``dispersion``; by default their prior medians.
        levels: The number of categories, for an outcome that has them.
        polygenic: The standard deviation of the sum of a small normal effect of every column.
        related: The standard deviation of a random effect whose correlation matrix is the kinship.
            Synthetic rows come in families. With ``X``, kinship is measured on all its columns.
        family: The number of rows in a family.
        relatedness: The correlation between two rows of a family, in every column and that effect.
        clusters: The number of clusters into which the rows fall.
        cluster_effect: The standard deviation of the clusters' intercepts.
        cluster_share: The fraction of each column's variance that lies between clusters.
        hidden: The number of latent confounders, which affect both the columns and the response.
        hidden_effect: The standard deviation of their joint effect.
        hidden_share: The fraction of each column's variance that they explain.
        gross_errors: The fraction of rows whose response is an outlier.
        gross_size: Their shift, up or down, in standard deviations of the uncontaminated response.
    """

    X: EmpiricalPredictors | None = attrs.field(default=None, converter=_to_predictors)
    n: int = attrs.field(validator=at_least(3))
    p: int = attrs.field(validator=at_least(2))
    columns: str = attrs.field(
        default="independent", validator=one_of("independent", "ar1", "equal", "blocks")
    )
    rho: float = attrs.field(default=0.0, validator=_validate_fraction)
    block: int = attrs.field(default=5, validator=at_least(1))
    standardized: bool = attrs.field(default=False, validator=flag)

    signals: int = attrs.field(default=10, validator=at_least(0))
    smallest: float = attrs.field(default=1.0, validator=positive)
    largest: float = attrs.field(default=1.0, validator=positive)
    signs: str = attrs.field(default="random", validator=one_of("random", "alternating"))
    negative: float = attrs.field(default=0.4, validator=_validate_fraction)
    positions: str = attrs.field(default="first", validator=one_of("first", "random"))
    annotations: int = attrs.field(default=0, validator=at_least(0))
    enrichment: float = attrs.field(default=1.0, validator=positive)

    outcome: Likelihood = attrs.field(default=Gaussian(), converter=_to_likelihood)
    noise: float = attrs.field(default=1.0, validator=positive)
    intercept: float = attrs.field(default=0.0, validator=make_validator(is_number, "a number"))
    parameters: Mapping[str, Any] = attrs.field(
        factory=dict,
        validator=make_validator(lambda value: isinstance(value, Mapping), "a mapping"),
    )
    levels: int = attrs.field(default=4, validator=at_least(2))

    polygenic: float = attrs.field(default=0.0, validator=non_negative)
    related: float = attrs.field(default=0.0, validator=non_negative)
    family: int = attrs.field(default=10, validator=at_least(1))
    relatedness: float = attrs.field(default=0.5, validator=_validate_fraction)
    clusters: int = attrs.field(default=0, validator=at_least(0))
    cluster_effect: float = attrs.field(default=1.0, validator=non_negative)
    cluster_share: float = attrs.field(default=0.5, validator=_validate_fraction)
    hidden: int = attrs.field(default=0, validator=at_least(0))
    hidden_effect: float = attrs.field(default=1.0, validator=non_negative)
    hidden_share: float = attrs.field(default=0.3, validator=_validate_fraction)
    gross_errors: float = attrs.field(default=0.0, validator=_validate_fraction)
    gross_size: float = attrs.field(default=10.0, validator=positive)

    @n.default
    def _get_default_n(self) -> int:
        return self._get_predictor_shape("n")[0]

    @p.default
    def _get_default_p(self) -> int:
        return self._get_predictor_shape("p")[1]

    def _get_predictor_shape(self, option: str) -> tuple[int, ...]:
        if self.X is None:
            raise OptionError(f"A scenario needs {option}, or predictors of your own as X.")
        return self.X.values.shape

    def __attrs_post_init__(self) -> None:
        if self.signals > self.p:
            raise OptionError(f"signals is {self.signals}, but there are only {self.p} predictors.")
        if self.X is not None:
            rows, columns = self.X.values.shape
            if self.n > rows or self.p > columns:
                raise OptionError(
                    f"n is {self.n:,} and p is {self.p:,}, but X has {rows:,} rows and "
                    f"{columns:,} columns that vary."
                )
            if self.columns != "independent":
                raise OptionError("columns describes synthetic predictors, so it cannot go with X.")
        elif self.rho and self.columns == "independent":
            raise OptionError("rho needs columns to be 'ar1', 'equal' or 'blocks'.")
        template = self._make_outcome_template()
        defaults = resolve_likelihood(self.outcome, template).initial(
            template, np.random.default_rng(0)
        )
        for name in self.parameters.keys() - defaults.keys():
            raise OptionError(
                f"The outcome {get_plugin_name(self.outcome)!r} has no parameter {name!r}. "
                + suggest_name(name, defaults)
            )

    @property
    def sizes(self) -> Floats:
        """The magnitudes of the non-zero coefficients."""
        return np.linspace(self.smallest, self.largest, self.signals)

    @property
    def textbook(self) -> bool:
        """Whether the predictors are synthetic and the sparse regression is correctly specified."""
        misspecifications = (
            self.polygenic,
            self.related,
            self.clusters,
            self.hidden,
            self.gross_errors,
        )
        return self.X is None and not any(misspecifications)

    @property
    def known(self) -> list[str]:
        """The keys of each data set's ``known``."""
        settings = {"random_effects": self.clusters, "kinship": self.related}
        return [
            name for name, value in {**settings, "annotations": self.annotations}.items() if value
        ]

    def draw(self, rng: Generator, seed: int = 0) -> Simulated:
        """Simulate one data set. ``seed`` is only stored, for the methods to use."""
        known: dict[str, Any] = {}
        X, eta = (
            self._draw_synthetic(known, rng)
            if self.X is None
            else self._draw_empirical(self.X, known, rng)
        )
        if self.clusters:
            known["random_effects"] = cluster = np.arange(self.n) * self.clusters // self.n
            X = mix_components(
                X, self._draw_similar_rows(X, self.clusters, rng)[cluster], self.cluster_share
            )
            eta += self.cluster_effect * rng.standard_normal(self.clusters)[cluster]
        if self.hidden:
            factors = rng.standard_normal((self.n, self.hidden))
            X = mix_components(
                X, factors @ _draw_unit_vectors(self.hidden, self.p, rng), self.hidden_share
            )
            eta += self.hidden_effect * factors @ _draw_unit_vectors(self.hidden, 1, rng)[:, 0]
        if self.standardized:
            X = standardize_columns(X)
        coefficients = np.zeros(self.p)
        support = self._draw_support(X, rng)
        coefficients[support] = self.sizes * self._draw_signs(rng)
        eta += self.intercept + X @ coefficients
        if self.polygenic:
            eta += self.polygenic * _draw_polygenic_effect(X, rng)
        y = self._draw_response(eta, rng)
        if self.annotations:
            known["annotations"] = self._draw_annotations(support, rng)
        return Simulated(X, y, coefficients, known, self, seed)

    def _draw_synthetic(self, known: dict[str, Any], rng: Generator) -> tuple[Floats, Floats]:
        """Draw X and the kinship random effect; the kinship matrix is stored in ``known``."""
        X = simulate_predictors(self.n, self.p, self.columns, self.rho, self.block, rng)
        if not self.related:
            return X, np.zeros(self.n)
        family = np.arange(self.n) // self.family
        n_families, rho = family[-1] + 1, self.relatedness
        known["kinship"] = rho * (family[:, None] == family) + (1 - rho) * np.eye(self.n)
        effect = mix_components(
            rng.standard_normal(self.n), rng.standard_normal(n_families)[family], rho
        )
        return mix_components(
            X, self._draw_similar_rows(X, n_families, rng)[family], rho
        ), self.related * effect

    def _draw_empirical(
        self, predictors: EmpiricalPredictors, known: dict[str, Any], rng: Generator
    ) -> tuple[Floats, Floats]:
        sampled = predictors.sample_rows(self.n, rng)
        X = np.array(sampled[:, predictors.sample_column_window(self.p, rng)])
        if not self.related:
            return X, np.zeros(self.n)
        known["kinship"] = sampled @ sampled.T / sampled.shape[1]
        return X, self.related * _draw_polygenic_effect(sampled, rng)

    def _draw_similar_rows(self, X: Floats, count: int, rng: Generator) -> Floats:
        """Draw ``count`` rows with the same column correlations as ``X``."""
        if self.X is None:
            return simulate_predictors(count, self.p, self.columns, self.rho, self.block, rng)
        return _draw_unit_vectors(self.n, count, rng).T @ X

    def _draw_support(self, X: Floats, rng: Generator) -> Ints:
        varying = np.flatnonzero(np.ptp(X, axis=0))
        if len(varying) < self.signals:
            raise OptionError(f"signals is {self.signals}, but only {len(varying)} columns vary.")
        if self.positions == "first":
            return varying[: self.signals]
        return rng.choice(varying, self.signals, False)

    def _draw_signs(self, rng: Generator) -> Floats:
        if self.signs == "alternating":
            return np.resize([1.0, -1.0], self.signals)
        return np.where(rng.random(self.signals) < self.negative, -1.0, 1.0)

    def _draw_annotations(self, support: Ints, rng: Generator) -> Floats:
        values = rng.standard_normal((self.p, self.annotations))
        odds = np.full_like(values[:, ::2], ANNOTATION_PREVALENCE / (1 - ANNOTATION_PREVALENCE))
        odds[support, 0] *= self.enrichment
        values[:, ::2] = rng.random(odds.shape) < odds / (1 + odds)
        return values

    def _make_outcome_template(self) -> Outcome:
        """Make a placeholder outcome for `Likelihood.simulate_outcome`."""
        codes = np.arange(self.n) % self.levels
        return Outcome(codes.astype(float), labels=tuple(range(self.levels)), ordered=True)

    def _draw_response(self, eta: Floats, rng: Generator) -> Floats:
        template = self._make_outcome_template()
        likelihood = resolve_likelihood(self.outcome, template)
        sigma = self.noise if likelihood.has_noise else 1.0
        if self.gross_errors:
            rows = rng.choice(self.n, round(self.gross_errors * self.n), False)
            shift = self.gross_size * np.hypot(eta.std(), sigma)
            eta[rows] += shift * rng.choice([-1, 1], len(rows))
        parameters = likelihood.initial(template, rng)
        for name, prior in likelihood.parameter_priors().items():
            parameters[name] = prior.value(0 * parameters[name])
        parameters |= {name: np.asarray(value)[()] for name, value in self.parameters.items()}
        return likelihood.simulate_outcome(template, Fitted(eta, sigma, parameters), rng).y


def _draw_unit_vectors(length: int, count: int, rng: Generator) -> Floats:
    """Draw a (length, count) matrix whose columns are uniform on the unit sphere."""
    vectors = rng.standard_normal((length, count))
    return vectors / np.linalg.norm(vectors, axis=0)


def _draw_polygenic_effect(X: Floats, rng: Generator) -> Floats:
    """Draw Xβ for independent normal β, scaled to a standard deviation of 1."""
    total = X @ rng.standard_normal(X.shape[1])
    return total / total.std()
