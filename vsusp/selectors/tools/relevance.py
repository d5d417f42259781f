"""Multiple-testing thresholds on effect magnitudes, for continuous shrinkage priors."""

from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.results.effects.group_effects import compute_design_effects
from vsusp.results.fit.candidates import candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes, noise_variances
from vsusp.results.fit.predictor import (
    compute_centered_eta,
    compute_centered_moments,
    compute_xbeta_draws,
    thin_draws,
)

SIGNIFICANCE_LEVEL = 0.05
"""Family-wise error rate of `compute_critical_values` for unshrunk null variables."""
MIN_THRESHOLD_FRACTION = 0.5
"""Minimum ratio of a threshold to its critical value, however strong the shrinkage."""
MIN_THRESHOLD = 2.0


@attrs.frozen(eq=False)
class RelevanceThresholds:
    """Thresholds on effect magnitudes, in standard errors of a univariate regression coefficient.

    Attributes:
        noise_variance: The noise variance of one row, on the scale of the linear predictor.
        critical_values: Each variable's Bonferroni critical value, without shrinkage.
        thresholds: Benjamini-Hochberg critical values, reduced for the prior's shrinkage.
    """

    noise_variance: float
    critical_values: Floats
    thresholds: Floats

    @classmethod
    def from_fit(cls, fit: FitData) -> RelevanceThresholds:
        """Compute the thresholds of ``fit``, which must have a design."""
        bonferroni = compute_critical_values(fit)
        if "noise" not in fit.offers:
            return cls(_estimate_noise_variance(fit), bonferroni, bonferroni)
        noise_variance = float(noise_variances(fit).mean())
        inflation = np.sqrt(compute_design_effects(fit, noise_variance))
        fraction = np.clip(
            _estimate_retained_fraction(fit, noise_variance), MIN_THRESHOLD_FRACTION, 1
        )
        magnitudes = _build_z_magnitudes(fit, noise_variance)
        medians, discovery_count = magnitudes.median() / inflation[magnitudes.variables], 0
        while True:
            critical = compute_critical_values(fit, discovery_count)
            exceedance_count = np.count_nonzero(medians > critical[magnitudes.variables])
            if exceedance_count <= discovery_count:
                break
            discovery_count = int(exceedance_count)
        thresholds = np.maximum(fraction * critical, np.minimum(critical, MIN_THRESHOLD))
        return cls(noise_variance, inflation * bonferroni, inflation * thresholds)

    def compute_indicators(self, fit: FitData) -> Any:
        """Return whether each effect exceeds its threshold: sparse, shape (draw, variable)."""
        from scipy import sparse

        magnitudes = _build_z_magnitudes(fit, self.noise_variance)
        thresholds = self.thresholds[magnitudes.variables]
        row_blocks = []
        for block in magnitudes.row_blocks():
            draw, index = np.nonzero(block > thresholds)
            entries = np.ones(len(draw), bool), (draw, magnitudes.variables[index])
            row_blocks.append(sparse.csr_array(entries, shape=(len(block), len(fit.variables))))
        return sparse.vstack(row_blocks, format="csr")


def compute_critical_values(fit: FitData, discovery_count: int = 0) -> Floats:
    """Return the critical value of each variable's z-score, or of √χ² for a factor.

    It is Bonferroni's if ``discovery_count`` is 0, and Benjamini and Hochberg's at the next rank.
    """
    from scipy.special import chdtri

    sizes, size_index = np.unique(fit.variables.sizes, return_inverse=True)
    fraction = (discovery_count + 1) / max(discovery_count + 1, len(candidates(fit)))
    return np.sqrt(chdtri(sizes, SIGNIFICANCE_LEVEL * fraction))[size_index]


def _build_z_magnitudes(fit: FitData, noise_variance: float) -> Magnitudes:
    return Magnitudes.of_terms(fit, np.sqrt(noise_variance / fit.training.n_observations))


def _estimate_retained_fraction(fit: FitData, noise_variance: float) -> float:
    """Return the median over columns of the fitted values' posterior variance along one, over σ².

    This equals the fraction of the noise along that column that the posterior mean retains:
    1 without shrinkage, and near 0 under a sparse prior.
    """
    design = fit.training
    columns = fit.variables.get_columns(candidates(fit))
    columns = columns[~design.is_constant[columns]]
    if not len(columns):
        return 1.0
    cross, _ = compute_centered_moments(thin_draws(fit, 400), columns[:: 1 + len(columns) // 64])
    return float(np.median(cross.var(axis=0)) / (design.n_observations * noise_variance))


def _estimate_noise_variance(fit: FitData) -> float:
    """Estimate σ² by the fitted values' posterior variance along their mean, assuming signal."""
    design = fit.training
    mean = compute_centered_eta(fit)
    projections = compute_xbeta_draws(
        fit, (design.compute_cross_products(mean) * design.scale)[None]
    )
    squared_norm = float(mean @ mean) or 1.0
    return float(projections.var() / squared_norm or np.finfo(float).eps * squared_norm)
