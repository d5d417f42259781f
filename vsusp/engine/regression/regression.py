"""The weighted Gaussian linear regression that every sampler targets."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.engine.kernels.arguments import Spectrum, to_read_only
from vsusp.engine.regression import ratio_correction
from vsusp.engine.regression.rotated_design import NO_SPECTRUM, RotatedDesign
from vsusp.engine.state.chain import ChainState


@attrs.frozen(eq=False, slots=False)
class Regression:
    """response = weighted columns × β + collapsed component + noise of variance σ²/precision.

    Attributes:
        noise_power: The exponent of 1/σ after β is integrated out; zero if σ is fixed.
        noise_scale: The inverse-gamma scale of σ², excluding the terms of the rows and of β.
        discarded_squares: The sum of squares that the rotation drops, included in ``noise_scale``.
        is_reused: Whether it is used for many batches, so that caching pays off.
        ratio_prior_correction: Added to the log prior of h: see `ratio_correction`.
        cache: Derived quantities, keyed by the code that computed them.
    """

    rotated: RotatedDesign
    response: Floats
    noise_power: float
    noise_scale: float
    precision: float = 1.0
    discarded_squares: float = 0.0
    is_reused: bool = False
    ratio_prior_correction: Floats | None = None
    cache: dict[str, Any] = attrs.field(factory=dict)

    def with_noise_power(self, noise_power: float) -> Self:
        """Return a copy that keeps only the cached cross-products, which depend only on rows."""
        cache = {name: value for name, value in self.cache.items() if name == "cross"}
        return attrs.evolve(self, noise_power=noise_power, cache=cache)

    def get_ratio(self, state: ChainState) -> float:
        """Return the variance ratio h of the collapsed component, or 0 without one."""
        return 0.0 if self.rotated.label is None else state.ratios[self.rotated.label]

    def apply_weights(self, ratio: float) -> tuple[Floats, Floats]:
        """Return the weighted response and root weights, with the component collapsed at h."""
        if self.precision == 1 and not ratio:
            return self.response.copy(), self.rotated.root_weights.copy()
        root_weights = np.full(len(self.response), np.sqrt(self.precision))
        if ratio:
            root_weights[: self.rotated.rank] /= np.sqrt(1 + ratio * self.spectrum.variances)
        return root_weights * self.response, root_weights * self.rotated.root_weights

    def compute_residuals(self, beta: Floats, columns: Ints | None = None) -> Floats:
        """Return response − Xβ, for coefficients along the last axis of ``beta``."""
        return (
            self.response - self.rotated.columns.multiply(beta, columns) * self.rotated.root_weights
        )

    def compute_effect_moments(self, state: ChainState) -> tuple[Floats, Floats]:
        """Return the full-conditional mean and sd of the collapsed component's effects."""
        conditions = np.array([self.get_ratio(state)]), np.array([state.sigma2]), self.precision
        fit = self.rotated.columns.multiply(state.beta) if state.fitted is None else state.fitted
        mean, sd = self.rotated.compute_effect_moments((self.response - fit)[None], *conditions)
        return mean[0], sd[0]

    @cached_property
    def spectrum(self) -> Spectrum:
        if self.rotated.label is None:
            return NO_SPECTRUM
        prior = (
            self.rotated.prior
            if self.ratio_prior_correction is None
            else ratio_correction.apply_correction(self.ratio_prior_correction, self.rotated.prior)
        )
        arrays = (
            self.precision * self.rotated.singular_values**2,
            prior.log_densities,
            prior.cumulative,
        )
        eigenvalues, log_densities, cumulative = (to_read_only(array, float) for array in arrays)
        omitted_rows = to_read_only(prior.zero_rows * [self.precision, 1], float)
        return Spectrum(
            eigenvalues,
            prior.log_min_ratio,
            prior.bin_width,
            log_densities,
            cumulative,
            omitted_rows,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**attrs.asdict(self, recurse=False), "cache": {}}
