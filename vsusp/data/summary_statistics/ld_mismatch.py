"""Model the mismatch between z-scores and an LD matrix from an external reference panel.

With effects b, the scores are t ~ N(Rb, s(√R + √λ I)²). A panel of size m has a sampling error in
Rb of about √(b'Rb/m) in every direction, which the variance inflation s models. The nugget λ
models rounding, and directions that the panel lacks or understates. Both are estimated by profile
likelihood within a stepwise search, in which a variant may have an effect, a flipped allele (a
score of the wrong sign) or an outlying score (one unrelated to its neighbours').
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.linalg.forward_selection import PivotedCholesky, project_out

MIN_LEAD_Z = 3.5
"""The conditional z-score from which a variant is fitted as an effect in the search."""
MIN_CONDITIONAL_VARIANCE = 0.05
"""This floor keeps a mismatch between close variants from looking like a strong lead."""
MAX_STEPS = 60
MAX_OUTLIER_FRACTION = 0.05
MIN_PANEL_SIZE = 30
NUGGET_GRID = np.geomspace(1e-7, 0.3, 27)
MIN_DEVIANCE_GAIN = 6.0
"""The deviance reduction required for s or λ to depart from its value for in-sample LD."""
REJECTION_DEVIANCE = 40.0
"""The deviance difference at which a model is rejected."""


@attrs.frozen(eq=False, slots=False)
class Spectrum:
    """Scores, and the eigendecomposition of their LD with negative eigenvalues set to zero."""

    scores: Floats
    eigenvalues: Floats
    eigenvectors: Floats
    error: float
    """The magnitude of the most negative eigenvalue, due to rounding or missing genotypes."""
    min_nugget: float
    """The lower bound on λ: the error of the matrix, or that of rounded scores."""

    @classmethod
    def from_ld(cls, scores: Floats, ld: Floats) -> Self:
        eigenvalues, eigenvectors = np.linalg.eigh(ld)
        error = max(0.0, -float(eigenvalues[0]))
        return cls(
            scores, np.maximum(eigenvalues, 0), eigenvectors, error, max(error, NUGGET_GRID[0])
        )

    @cached_property
    def squared_eigenvectors(self) -> Floats:
        return self.eigenvectors**2

    def regularize_eigenvalues(self, nugget: Floats | float) -> Floats:
        """The eigenvalues of (√R + √λ I)², with no cross term for the `min_nugget` part of λ."""
        return (
            self.eigenvalues
            + nugget
            + 2 * np.sqrt(self.eigenvalues * np.maximum(nugget - self.min_nugget, 0))
        )


@attrs.frozen(eq=False, slots=False)
class MismatchModel:
    """A sparse model of the scores. Variants are identified by index.

    Attributes:
        effects: The variants that have an effect.
        flipped: The variants whose score has the wrong sign.
        outliers: The variants whose score is ignored, as in a mean-shift outlier model.
        inflation: The variance inflation s.
        nugget: λ.
    """

    spectrum: Spectrum
    effects: tuple[int, ...] = ()
    flipped: tuple[int, ...] = ()
    outliers: tuple[int, ...] = ()
    inflation: float = 1.0
    nugget: float = NUGGET_GRID[0]

    @cached_property
    def scores(self) -> Floats:
        """The scores, with the signs of the `flipped` variants corrected."""
        scores = self.spectrum.scores.copy()
        scores[list(self.flipped)] *= -1
        return scores

    @cached_property
    def variances(self) -> Floats:
        """The variance of the scores along each eigenvector."""
        return self.inflation * self.spectrum.regularize_eigenvalues(self.nugget)

    @cached_property
    def penalized_deviance(self) -> float:
        """The deviance, plus a penalty for each effect, flipped allele and outlier."""
        search_penalty = 2 * np.log(len(self.scores))
        penalty = MIN_LEAD_Z**2 * len(self.effects) + (search_penalty + 6) * len(self.flipped)
        penalty += (search_penalty + MIN_LEAD_Z**2) * len(self.outliers)
        return float(self._residual @ self._residual + np.log(self.variances).sum() + penalty)

    def build_whitened_rows(self, ld: Floats) -> Floats:
        """Independent unit-variance rows [X y], for ``ld`` of shape (scored, any variant)."""
        vectors, root = self.spectrum.eigenvectors, np.sqrt(self.variances)[:, None]
        rows = vectors.T @ np.column_stack([ld, self.scores]) / root
        outlier_basis = np.linalg.qr(vectors[list(self.outliers)].T / root)[0]
        rows = project_out(rows, outlier_basis)
        if self.effects and self.inflation > 1:
            rows = self._remove_self_inflation(rows, outlier_basis)
        # Null-space rows carry no information on the effects, unless mixed with an outlier.
        return rows[self.spectrum.eigenvalues > self.spectrum.error + 1e-9][::-1]

    def _remove_self_inflation(self, rows: Floats, outlier_basis: Floats) -> Floats:
        """Remove each effect's contribution to s from its own direction in ``rows``.

        The diagonal of R has no sampling error, so only other effects inflate that variance.
        """
        regressors = project_out(self._regressors[:, : len(self.effects)], outlier_basis)
        beta = np.linalg.lstsq(regressors, rows[:, -1], rcond=None)[0]
        fractions = (1 - 1 / self.inflation) * beta**2 / (beta @ beta)
        u, singular, _ = np.linalg.svd(
            regressors * np.sqrt(fractions / (regressors**2).sum(axis=0)), False
        )
        return rows + u * (1 / np.sqrt(1 - singular**2) - 1) @ (u.T @ rows)

    def refit_variance(self) -> Self:
        """A copy with the profile-likelihood estimates of s and λ from the residuals."""
        nuggets = np.maximum(NUGGET_GRID, self.spectrum.min_nugget)
        # The panel's error is proportional to the signal, so without effects s is 1.
        deviance, inflation = self._profile_deviance(
            nuggets, 1 + self._signal_strength / MIN_PANEL_SIZE
        )
        null_deviance = self._profile_deviance(nuggets, 1.0)[0]
        if null_deviance.min() < deviance.min() + MIN_DEVIANCE_GAIN:
            deviance, inflation = null_deviance, np.ones(len(nuggets))
        best = 0 if deviance[0] < deviance.min() + MIN_DEVIANCE_GAIN else deviance.argmin()
        return attrs.evolve(self, inflation=float(inflation[best]), nugget=float(nuggets[best]))

    @cached_property
    def large_outliers(self) -> tuple[int, ...]:
        """The outliers with a shift of 1 or more. Singular LD also flags far smaller shifts."""
        coefficients = np.linalg.lstsq(self._regressors, self._whitened_scores, rcond=None)[0]
        errors = zip(self.outliers, coefficients[len(self.effects) :], strict=True)
        return tuple(index for index, error in errors if abs(error) >= 1)

    @property
    def is_unrelated(self) -> bool:
        """Whether many scores are flipped or outlying, or the others appear independent."""
        if len(self.flipped) + len(self.large_outliers) > max(
            5, MAX_OUTLIER_FRACTION * len(self.scores)
        ):
            return True
        nuggets = np.maximum(NUGGET_GRID, self.spectrum.min_nugget)
        related = self._profile_deviance(nuggets, np.inf)[0].min()
        return bool(
            self._profile_deviance(np.array([1.0, 10.0]), np.inf)[0].min()
            < related - REJECTION_DEVIANCE / 2
        )

    def propose_neighbors(self, allow_errors: bool) -> list[Self]:
        """The candidate models of one stepwise move: additions of each kind, and deletions."""
        spectrum, weights = self.spectrum, 1 / np.sqrt(self.variances)
        cross, squared_norms = self._score_candidates(spectrum.eigenvalues * weights)
        effect = int(np.argmax(cross**2 / squared_norms))
        models = [attrs.evolve(self, effects=(*self.effects, effect))]
        if allow_errors:
            cross, squared_norms = self._score_candidates(weights)
            outlier = int(np.argmax(cross**2 / squared_norms))
            models.append(attrs.evolve(self, outliers=(*self.outliers, outlier)))
            gains = np.where(np.isfinite(squared_norms), self.scores * cross, -np.inf)
            gains -= self.scores**2 * np.where(np.isfinite(squared_norms), squared_norms, 0)
            flipped = tuple(sorted({*self.flipped} ^ {int(gains.argmax())}))
            models.append(attrs.evolve(self, flipped=flipped))
        for index in self.outliers:
            reduced = attrs.evolve(self, outliers=_remove_item(self.outliers, index))
            models += [reduced, attrs.evolve(reduced, flipped=tuple({*self.flipped} ^ {index}))]
        if self.effects:
            # The effect whose deletion increases the deviance least.
            inverse = np.linalg.pinv(self._qr[1])[: len(self.effects)]
            beta = inverse @ (self._qr[0].T @ self._whitened_scores)
            loss = beta**2 / (inverse**2).sum(axis=1)
            weakest = self.effects[int(np.argmin(np.nan_to_num(loss)))]
            models.append(attrs.evolve(self, effects=_remove_item(self.effects, weakest)))
        return models

    def _score_candidates(self, factors: Floats) -> tuple[Floats, Floats]:
        """Per variant: its regressor times the residual, and its residualised squared norm."""
        vectors, total = self.spectrum.eigenvectors, self.spectrum.squared_eigenvectors @ factors**2
        squared_norms = total - np.sum((vectors @ (factors[:, None] * self._qr[0])) ** 2, axis=1)
        return vectors @ (factors * self._residual), np.where(
            squared_norms > 1e-9 * total, squared_norms, np.inf
        )

    def _profile_deviance(self, nuggets: Floats, max_inflation: float) -> tuple[Floats, Floats]:
        """For each λ, the deviance minimised over s ≤ ``max_inflation``, and that s."""
        eigenvalues = self.spectrum.regularize_eigenvalues(nuggets[:, None])
        squares = (self._residual**2 * self.variances / eigenvalues).sum(axis=1)
        df = max(1, len(self.scores) - len(self.effects) - len(self.outliers))
        inflation = np.clip(squares / df, 1 if np.isfinite(max_inflation) else 1e-12, max_inflation)
        deviance = squares / inflation + df * np.log(inflation) + np.log(eigenvalues).sum(axis=1)
        return deviance, inflation

    @cached_property
    def _whitened_scores(self) -> Floats:
        return self.scores @ self.spectrum.eigenvectors / np.sqrt(self.variances)

    @cached_property
    def _regressors(self) -> Floats:
        """The whitened regressors: a column for each effect, then for each outlier."""
        vectors = self.spectrum.eigenvectors
        directions = [
            vectors[list(self.effects)] * self.spectrum.eigenvalues,
            vectors[list(self.outliers)],
        ]
        return (np.vstack(directions) / np.sqrt(self.variances)).T

    @cached_property
    def _qr(self) -> tuple[Floats, Floats]:
        return np.linalg.qr(self._regressors)

    @cached_property
    def _residual(self) -> Floats:
        return project_out(self._whitened_scores, self._qr[0])

    @property
    def _signal_strength(self) -> float:
        """An estimate of b'Rb."""
        return (
            float(np.sum((self._qr[0].T @ self._whitened_scores)[: len(self.effects)] ** 2))
            * self.inflation
        )


def fit_mismatch_model(spectrum: Spectrum) -> MismatchModel:
    """Minimise the penalised deviance by stepwise search, refitting s and λ at each step."""
    best = MismatchModel(spectrum, nugget=NUGGET_GRID[-1]).refit_variance()
    for _ in range(MAX_STEPS):
        candidate = min(
            best.propose_neighbors(allow_errors=True), key=lambda model: model.penalized_deviance
        )
        if candidate.penalized_deviance >= best.penalized_deviance - 1e-6:
            break
        best = candidate.refit_variance().refit_variance()
    return best


def rejects_in_sample_ld(mismatch: MismatchModel) -> bool:
    """Whether effects alone, even at the suspect variants, fit far worse than ``mismatch``."""
    if mismatch.nugget == NUGGET_GRID[-1]:  # Caused by many opposing effects, not a panel.
        return False
    suspects = tuple(dict.fromkeys([*mismatch.effects, *mismatch.flipped, *mismatch.outliers]))
    in_sample = MismatchModel(mismatch.spectrum, suspects, nugget=mismatch.spectrum.min_nugget)
    for _ in range(MAX_STEPS):
        if in_sample.penalized_deviance <= mismatch.penalized_deviance + REJECTION_DEVIANCE:
            return False
        candidate = min(
            in_sample.propose_neighbors(allow_errors=False),
            key=lambda model: model.penalized_deviance,
        )
        if candidate.penalized_deviance >= in_sample.penalized_deviance:
            break
        in_sample = candidate
    return True


def find_lead_variants(scores: Floats, ld: Floats) -> Ints:
    """Forward selection on conditional z-scores. It reads one row of ``ld`` per lead."""
    cholesky = PivotedCholesky(np.ones(len(scores)), scores)
    while len(leads := cholesky.columns) < MAX_STEPS:
        variances = np.maximum(cholesky.residual_squares, MIN_CONDITIONAL_VARIANCE)
        chi2 = cholesky.residual_cross**2 / variances
        chi2[leads] = -1
        if chi2[best := int(chi2.argmax())] < MIN_LEAD_Z**2 and leads:
            break
        cholesky.add_column(best, ld[best], MIN_CONDITIONAL_VARIANCE, max_loading=1)
    return np.array(leads)


def _remove_item(items: Sequence[int], item: int) -> tuple[int, ...]:
    return tuple(other for other in items if other != item)
