"""The named tuples of arrays passed to the compiled sweep. This module does not import numba.

Columns are indexed as in the design, and the index after the last is the intercept. A *term* is a
shrunk variable: one column, or a factor's adjacent columns, with one local variance λ². A *visit*
is a single-site update of a term's λ², in a random scan with term-specific selection probabilities.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints

FLOAT64, FLOAT32, INT8, SPARSE = range(4)


class Layout(NamedTuple):
    """The storage of X. Every format has a field, so the sweep is compiled only once."""

    kind: int
    float64: Floats
    float32: Floats
    int8: Ints
    row_stride: int
    column_stride: int
    sparse_rows: Ints
    sparse_starts: Ints
    center: Floats
    inverse_scale: Floats
    materialized_index: Ints
    """Each column's row in `materialized`, or -1 for a column that is read from X."""
    materialized: Floats


class RegressionData(NamedTuple):
    """A weighted linear regression. Rows are multiplied by √weight, here and as columns load."""

    layout: Layout
    root_weights: Floats
    response: Floats
    matrix: Floats
    """All the weighted columns, if there is a Gram matrix. Writeable in type only."""
    gram: Floats
    """X'X, or empty."""
    cross: Floats
    """X'y if the sweep needs no residual vector; otherwise empty."""
    is_gram_valid: Bools
    """Shape (1,): whether `gram` exists and was computed with the current row weights."""


class Spectrum(NamedTuple):
    """A variance component that is integrated out: it divides row i's weight by 1 + h d_i."""

    variances: Floats
    """The eigenvalues d, for the leading rows; empty without a component."""
    log_min_ratio: float
    bin_width: float
    log_densities: Floats
    """The piecewise constant log prior density of log h, in bins from `log_min_ratio` up."""
    cumulative: Floats
    """The prior probability that h is zero, then the prior CDF at each bin's upper edge."""
    zero_rows: Floats = np.empty((0, 2))
    """Shape (k, 2): the eigenvalue d and multiplicity of all-zero rows, which are omitted."""


class Terms(NamedTuple):
    of_column: Ints
    """-1 for a column in no term."""
    first_column: Ints
    sizes: Ints
    factors: Ints
    """The terms with several columns."""
    unshrunk: Ints
    """The columns that are always active."""


class PriorParameters(NamedTuple):
    """The prior's hyperparameters and the random-scan settings, as numbers and arrays."""

    threshold: float
    """A term is active, with its coefficients integrated out, when λ² exceeds this."""
    visit_threshold: float
    """A term whose λ² exceeds this is selected with probability 1."""
    log_visit_rates: Floats
    """Each term's log selection probability while its λ² is at most `visit_threshold`."""
    visit_periods: Ints
    """A term is eligible in one sweep per period. A period above 1 requires a visit rate of 1."""
    redraw_thresholds: Floats
    """Cyclic, of length 2^k. An unselected term has β redrawn if λ² exceeds its current entry."""
    is_two_group: bool
    """Whether the prior is spike-and-slab, so that an inactive term has λ² = `threshold`."""
    term_log_odds: Floats
    """Each term's prior log odds of inclusion; NaN where `log_odds_by_count` applies."""
    log_odds_by_count: Floats
    tail_powers: Floats
    """Each term's exponent a: its slab variance is multiplied by U^a, with U uniform."""
    scales: Floats
    """The multiplier of each term's λ²; empty if all are 1."""
    inverse_cap: float
    unshrunk_precisions: Floats
    noise_power: float
    """The power of 1/σ in the marginal posterior, or zero if σ is fixed."""
    noise_scale: float


class Proposals(NamedTuple):
    """Proposals drawn in advance by the prior's NumPy code, and consumed by the sweeps."""

    values: Floats
    """Proposed λ², shape (group, proposal): row HIGH and, unless there is a spike, row LOW."""
    log_weights: Floats
    """log p/(p + q) for each value: p is the density of the prior and LOW, and q that of HIGH."""
    current_log_weights: Floats
    """The log weight of each term's current λ²."""
    next_visits: Floats
    """For each term, the sweep in which the random scan next selects it."""
    mean_waits: Floats
    """The mean of the exponential variate whose floor is the geometric number of skipped sweeps."""
    lattice: Floats
    """Values of τ², evenly spaced in the logarithm; empty if τ² is fixed."""
    lattice_log_prior: Floats
    counters: Ints
    """Indexed by USED (values consumed), SWEEP (sweeps completed) and LATTICE (index of τ²)."""


HIGH, LOW = range(2)
USED, SWEEP, LATTICE = range(3)
LATTICE_POINTS_PER_STEP = 4
MAX_FLIP_SET_SIZE = 12


class SweepSchedule(NamedTuple):
    """The updates that make up a sweep, and their frequencies."""

    reversible: bool
    """Whether each sweep runs forwards or backwards at random, which gives detailed balance."""
    extra_steps: int
    """The number of additional Metropolis steps of λ² for a strong signal."""
    flip_starts: Ints
    """Offsets into `flip_columns` of the column sets for multiple-flip moves."""
    flip_columns: Ints
    flip_attempts: int
    neighbor_starts: Ints
    """With `neighbors` and `cumulative_weights`, a symmetric weighted graph in CSR form."""
    neighbors: Ints
    cumulative_weights: Floats
    swap_fraction: float
    """The expected number of swap moves in a sweep, as a fraction of the active columns."""
    tournament_size: int
    swap_attempts: int
    global_steps: int
    refactoring_period: int
    """Sweeps between updates of τ² and h, which require a new Cholesky factorisation."""
    panel_width: int


class KernelState(NamedTuple):
    """The chain's state as arrays, updated in place."""

    beta: Floats
    local: Floats
    fitted: Floats
    """Xβ, unweighted. It is read only if inactive coefficients can be nonzero."""
    scales: Floats
    """Indexed by TAU2, SIGMA2 and RATIO, which is h."""
    n_included: Ints
    """Shape (1,): the number of included terms among those with the common inclusion rate."""


TAU2, SIGMA2, RATIO = range(3)


class SweepStatistics(NamedTuple):
    """Running sums, for tuning and for Rao-Blackwellised estimates."""

    inclusion_sums: Floats
    """Each term's conditional probability of the high group, summed over the sweeps.

    For a term with a visit period above 1, it is that sum minus the number of sweeps.
    """
    totals: Floats

    @classmethod
    def zeros(cls, n_terms: int) -> SweepStatistics:
        return cls(np.zeros(n_terms), np.zeros(7))


GLOBAL_PROPOSED, GLOBAL_ACCEPTED, SWAPS_PROPOSED, SIGNAL_SWAPS, SWEEPS, LOG_TAU2, EXTRA_STEPS = (
    range(7)
)


class SweepContext(NamedTuple):
    """Everything that an update reads or modifies, apart from the active set."""

    data: RegressionData
    terms: Terms
    prior: PriorParameters
    proposals: Proposals
    schedule: SweepSchedule
    state: KernelState
    statistics: SweepStatistics
    rng: Generator


class DrawArrays(NamedTuple):
    """Output buffers, one row per draw. Under a point-mass spike, the first two have no columns."""

    beta: Floats
    local: Floats
    scales: Floats


def to_read_only(values: Any, dtype: Any) -> Any:
    """Return a contiguous read-only view, since numba recompiles for each mix of writeability."""
    view = np.ascontiguousarray(values, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view
