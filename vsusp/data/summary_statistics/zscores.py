"""Pseudo-observations for regression with summary statistics (RSS), allowing for LD mismatch."""

from collections.abc import Iterable, Sequence
from typing import Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, Matrix
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.options.data_options import DataOptions
from vsusp.data.summary_statistics import ld_mismatch
from vsusp.errors import DataError, format_names
from vsusp.linalg.row_compression import build_pseudo_observations

MAX_SCORES = 300
"""With more variants, only the scores of the leads and those in highest LD with them are used."""
MIN_SAMPLE_SIZE = 30
PADDING_ROWS = 16
LD_TOLERANCE = 0.011
"""The tolerance for a unit diagonal and for symmetry of the LD matrix."""
MAX_NEGATIVE_EIGENVALUE = 0.3


@attrs.frozen(eq=False)
class Region:
    """A genomic region's variants, with a fitted model of the mismatch between scores and LD.

    Attributes:
        names: Every variant's name.
        used: The indices of the variants whose scores are used.
        ld: Correlations, of shape (used variant, variant).
        mismatch: The fitted mismatch model.
    """

    names: tuple[str, ...]
    used: Ints
    ld: Floats
    mismatch: ld_mismatch.MismatchModel

    @classmethod
    def from_scores(
        cls, scores: Floats, ld: Matrix, names: Sequence[str], always: Iterable[int] = ()
    ) -> Self:
        """``scores`` are √n times each variant's correlation with the response."""
        if (invalid := np.flatnonzero(~(np.abs(np.diagonal(ld) - 1) <= LD_TOLERANCE))).size:
            raise _make_error(
                "must hold correlations, but its diagonal is not 1 at "
                f"{_format_variants(names, invalid)}. "
                "Leave out any variant that does not vary in the panel."
            )
        used = np.arange(len(scores))
        if len(used) > MAX_SCORES:
            leads = np.array([*ld_mismatch.find_lead_variants(scores, ld), *always])
            max_correlation = np.abs(_read_ld_rows(ld, leads, names)).max(axis=0)
            max_correlation[leads] = 2
            used = np.sort(np.argsort(-max_correlation, kind="stable")[:MAX_SCORES])
        rows = _read_ld_rows(ld, used, names)
        square = rows[:, used]
        if np.abs(square - square.T).max() > LD_TOLERANCE:
            raise _make_error("is not symmetric. Give the whole square, not a triangle.")
        if _is_unsigned(rows, used):
            raise _make_error(
                "has no negative entry, though some of its variants are unlinked, so it holds r² "
                "or |r|. Give r with its signs, as from PLINK's --r square --keep-allele-order."
            )
        rows[:, used] = square = (square + square.T) / 2
        spectrum = ld_mismatch.Spectrum.from_ld(scores[used], square)
        return cls(tuple(names), used, rows, ld_mismatch.fit_mismatch_model(spectrum))

    def to_design(self, n: int, always: Iterable[str], center: Floats, norms: Floats) -> Design:
        """Pseudo-observations of [X y], whose columns have the given ``center`` and ``norms``."""
        self._validate_alignment()
        rows = self.mismatch.build_whitened_rows(self.ld)
        # A sample of size n has rank below n, and y has a total sum of squares of n.
        rows = rows[np.cumsum(rows[:, -1] ** 2) < n][: max(1, n - PADDING_ROWS - 3)]
        residual = np.zeros((1, rows.shape[1]))
        residual[0, -1] = np.sqrt(n - rows[:, -1] @ rows[:, -1])
        rows = np.vstack([rows, self._build_padding(rows), residual])
        rows[:, -1] /= np.sqrt(n)
        return build_pseudo_design(rows, center, norms, n, self.names, always).with_notes(
            self._build_notes()
        )

    def _build_padding(self, rows: Floats) -> Floats:
        """Random-sign rows that restore the column norms of the variants outside `used`.

        Without them, a variant in weak LD with a lead would appear collinear with it.
        """
        if len(self.used) == len(self.names):
            return rows[:0]
        deficit = np.maximum(1 / self.mismatch.inflation - np.einsum("ij,ij->j", rows, rows), 0)
        deficit[self.used] = deficit[-1] = 0
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (PADDING_ROWS, len(deficit)))
        return signs * np.sqrt(deficit / PADDING_ROWS)

    def _validate_alignment(self) -> None:
        mismatch = self.mismatch
        if mismatch.spectrum.error > MAX_NEGATIVE_EIGENVALUE:
            raise _make_error(
                f"is not positive semi-definite, with eigenvalue {-mismatch.spectrum.error:.3g}. "
                "Compute all of it from the same people, and set no small values to zero."
            )
        if mismatch.is_unrelated:
            raise _make_error(
                "does not describe these associations. Check that both list the variants "
                "in the same order, and count the same allele of each."
            )

    def _format_used(self, indices: Sequence[int]) -> str:
        return _format_variants(self.names, self.used[list(indices)])

    def _build_notes(self) -> list[str]:
        mismatch, notes = self.mismatch, []
        if mismatch.flipped:
            notes.append(
                f"The alleles of {self._format_used(mismatch.flipped)} look flipped: "
                "the sign contradicts the linked variants'. It was reversed, to match the LD."
            )
        if mismatch.large_outliers:
            notes.append(
                f"Ignored the association of {self._format_used(mismatch.large_outliers)}, "
                "which the linked variants' contradict. Check the alleles and the sample size."
            )
        if mismatch.inflation > 1 or mismatch.nugget > 1e-3:
            notes.append(
                "The LD does not quite match the associations, as when it comes from other people. "
                f"The fit allows for it with s = {mismatch.inflation:.2f} "
                f"and λ = {mismatch.nugget:.2g}."
            )
        if notes and self.ld.min() >= 0:
            notes.append("The LD has no negative entry. If it holds r², give r with its signs.")
        return notes


def build_pseudo_design(
    root: Floats, center: Floats, norms: Floats, n: int, names: Sequence[str], always: Iterable[str]
) -> Design:
    """The design of n observations in which [X y] has the correlations root'root."""
    rows, weights = build_pseudo_observations(root, center, norms, n)
    encoder = attrs.evolve(Encoder.from_columns(names), options=DataOptions(always=always))
    outcome = Outcome(rows[:, -1].copy(), weights=weights)
    return Design(rows[:, :-1].copy(), outcome, encoder.variables, encoder, summarized_count=n)


def _read_ld_rows(ld: Matrix, indices: Ints, names: Sequence[str]) -> Floats:
    """The rows of ``ld`` at ``indices``, validated as correlations."""
    rows = np.asarray(ld[indices], float)
    if not (is_valid := np.abs(rows) <= 1 + LD_TOLERANCE).all():
        row, column = np.argwhere(~is_valid)[0]
        raise _make_error(
            f"must hold correlations, but it has {rows[row, column]:g} between "
            f"{names[indices[row]]!r} and {names[column]!r}."
        )
    return rows


def _is_unsigned(rows: Floats, used: Ints) -> bool:
    """Whether the LD looks like r² or |r|: many entries are near zero, yet none is negative.

    A parametric correlation matrix may also be non-negative. But there a variant's non-zero
    correlations are never far smaller than those implied by its most correlated neighbour.
    """
    if rows.min() < 0:
        return False
    square = rows[:, used]
    off_diagonal = np.where(square < 1 - LD_TOLERANCE, square, 0)
    implied = off_diagonal.max(axis=1, keepdims=True) * rows[off_diagonal.argmax(axis=1)]
    return len(np.unique(implied[(rows > 1e-9) & (rows < implied / 5)])) >= 20


def _format_variants(names: Sequence[str], indices: Ints) -> str:
    return format_names([names[index] for index in np.sort(indices)], ld_mismatch.MAX_STEPS)


def _make_error(message: str) -> DataError:
    return DataError(f"The LD matrix {message}", option="ld")
