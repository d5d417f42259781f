"""Search for modes that single-site updates cannot reach, to propose as multiple-flip moves.

Suppressor pairs are found by SimHash (Charikar 2002), alternative subsets by stepwise regression.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from vsusp._utils.threads import map_in_threads
from vsusp.arrays import Bools, Floats, Ints, split_blocks
from vsusp.engine.adaptation.residual import PartialRegression
from vsusp.engine.adaptation.submodel import find_included_terms
from vsusp.engine.kernels.arguments import MAX_FLIP_SET_SIZE, SWEEPS
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.state.chain import Chain, ChainState

MAX_FLIP_SETS = 16
"""The limit on pairs, and on alternative subsets, per search."""
MAX_CHECKED_PAIRS = 500
POOL_SIZE = 8
"""A pool has this many columns nearest to an included one, and as many nearest to the first."""
MIN_SQUARED_CORRELATION = 0.1
MAX_DEVIANCE_INCREASE = 16.0
"""A set is proposed if flipping it increases −2 log posterior by less than this."""


class SearchResult(NamedTuple):
    """Sets of columns to flip jointly, and the pairs among them that increase the posterior."""

    flip_sets: list[Ints]
    omitted_pairs: list[Ints]


def search_modes(
    problem: StandardizedProblem, regression: Regression, state: ChainState, rng: Generator
) -> SearchResult:
    """Search from ``state``, in two passes over X."""
    included = problem.get_term_columns(find_included_terms(problem, state))
    partial_regression = PartialRegression(
        regression, regression.get_ratio(state), np.r_[included, problem.unshrunk]
    )
    is_single = np.zeros(problem.n_columns + 1, bool)
    is_single[problem.first_column[problem.prior_problem.sizes == 1]] = True
    # Each included column, residualised on the other included columns.
    unique_directions = np.linalg.pinv(partial_regression.conditioning_columns, 1e-7).T[
        : len(included)
    ]
    unique_directions /= np.linalg.norm(unique_directions, axis=1, keepdims=True) + 1e-300
    scores, residual_squares, projections, signatures = _screen_columns(
        partial_regression, unique_directions, rng
    )
    is_candidate = is_single.copy()
    is_candidate[included] = False
    (candidates,) = np.nonzero(is_candidate)
    if len(candidates) < 2:
        return SearchResult([], [])
    # The increase in −2 log posterior per added column, from the prior odds and the Occam factor.
    inclusion_penalty = 2 * np.log(problem.n_terms / (len(included) + 1) + 1) + np.log(
        problem.prior_problem.information
    )
    z = scores[candidates] / np.sqrt(
        residual_squares[candidates] * partial_regression.noise_variance
    )
    pairs, gains = _find_suppressor_pairs(partial_regression, candidates, z, signatures[candidates])
    is_viable = gains > 2 * inclusion_penalty - MAX_DEVIANCE_INCREASE
    pools = _find_candidate_pools(
        partial_regression,
        is_single[included],
        candidates,
        residual_squares[candidates],
        projections[candidates],
    )
    alternatives = _find_alternative_subsets(
        partial_regression,
        included,
        is_single[included],
        unique_directions,
        pools,
        inclusion_penalty,
    )
    return SearchResult(
        [*pairs[is_viable], *alternatives], list(pairs[gains > 2 * inclusion_penalty])
    )


def find_discordant_columns(problem: StandardizedProblem, chains: Sequence[Chain]) -> list[Ints]:
    """Return one flip set: columns whose inclusion frequency ranges over 0.8 across chains."""
    frequencies = np.array(
        [
            chain.statistics.inclusion_sums / max(chain.statistics.totals[SWEEPS], 1)
            for chain in chains
        ]
    )
    terms = np.flatnonzero((np.ptp(frequencies, axis=0) > 0.8) & (problem.prior_problem.sizes == 1))
    return [problem.first_column[terms]] if 2 <= len(terms) <= MAX_FLIP_SET_SIZE else []


def _screen_columns(
    regression: PartialRegression, unique_directions: Floats, rng: Generator
) -> list[Any]:
    """For each residualised column, return its inner product with the response, its squared norm,
    its inner products with ``unique_directions``, and its SimHash signature.
    """
    from vsusp.engine.kernels.pair_scan import SIGNATURE_BITS

    targets = (
        np.vstack([regression.response, unique_directions, regression.basis.T])
        * regression.root_weights
    )
    sketches = regression.project_out(
        rng.standard_normal((SIGNATURE_BITS, len(regression.response)))
    )
    sketches = (sketches * regression.root_weights).astype(np.float32)

    def screen_block(_: slice, values: Floats) -> tuple[Any, ...]:
        scores, projections, coordinates = np.split(
            values @ targets.T, [1, 1 + len(unique_directions)], axis=1
        )
        squared_norms = np.einsum("ij,ij,j->i", values, values, regression.root_weights**2)
        residual_squares = np.maximum(
            squared_norms - np.einsum("ij,ij->i", coordinates, coordinates),
            1e-9 * squared_norms + 1e-300,
        )
        bits = np.packbits(values.astype(np.float32) @ sketches.T > 0, axis=1)
        return (
            scores[:, 0],
            residual_squares,
            projections,
            np.ascontiguousarray(bits).view(np.int64),
        )

    return [*map(np.concatenate, zip(*regression.columns.map_blocks(screen_block), strict=True))]


def _find_suppressor_pairs(
    regression: PartialRegression, candidates: Ints, z: Floats, signatures: Ints
) -> tuple[Ints, Floats]:
    """Return the best pairs whose joint effect far exceeds either marginal one, and their χ²."""
    from vsusp.engine.kernels.pair_scan import find_best_pairs

    signatures = np.ascontiguousarray(signatures.T)
    block_results = map_in_threads(
        lambda block: find_best_pairs(signatures, z, block.start, block.stop),
        split_blocks(len(z), 400),
    )
    partners, expected_gain = map(np.concatenate, zip(*block_results, strict=True))
    top_indices = np.argsort(-expected_gain, kind="stable")[
        : min(MAX_CHECKED_PAIRS, np.sum(expected_gain > MAX_DEVIANCE_INCREASE / 2))
    ]
    pairs = candidates[np.column_stack([top_indices, partners[top_indices]])]
    gains = np.empty(len(pairs))
    for span in split_blocks(len(pairs), len(regression.response)):
        a, b = regression[pairs[span, 0]], regression[pairs[span, 1]]
        for vectors in (a, b):
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300
        score_a = a @ regression.response
        score_b = b @ regression.response
        correlation = np.sum(a * b, axis=1)
        joint_squares = (
            score_a**2 + score_b**2 - 2 * correlation * score_a * score_b
        ) / np.maximum(1 - correlation**2, 1e-8)
        gains[span] = np.where(
            joint_squares > 2 * np.maximum(score_a, score_b) ** 2,
            joint_squares / regression.noise_variance,
            0,
        )
    if regression.noise_power:  # σ is unknown: convert to a likelihood-ratio statistic
        gains = -regression.noise_power * np.log1p(
            -np.minimum(gains / regression.noise_power, 1 - 1e-9)
        )
    best = np.argsort(-np.round(gains, 3), kind="stable")[:MAX_FLIP_SETS]
    return pairs[best], gains[best]


def _find_candidate_pools(
    regression: PartialRegression,
    is_flippable: Bools,
    candidates: Ints,
    residual_squares: Floats,
    projections: Floats,
) -> dict[int, Ints]:
    """Map indices into the included columns to the candidates that might replace each.

    A candidate uncorrelated with the column may still be a suppressor for another candidate.
    """
    pool_size = min(POOL_SIZE, len(candidates))
    squared_partial_correlation = projections**2 / (residual_squares[:, None] + projections**2)
    max_correlation = np.round(squared_partial_correlation.max(axis=0), 4) * is_flippable
    indices = np.argsort(-max_correlation, kind="stable")[
        : min(MAX_FLIP_SETS, np.sum(max_correlation > MIN_SQUARED_CORRELATION))
    ]
    if not len(indices):
        return {}
    nearest = (
        regression[candidates[squared_partial_correlation[:, indices].argmax(axis=0)]]
        * regression.root_weights
    )
    suppressor_scores = (
        regression.columns.multiply_transposed(nearest.T)[candidates] ** 2
        / residual_squares[:, None]
    )
    best = [
        np.argpartition(scores, -pool_size, axis=0)[-pool_size:]
        for scores in (squared_partial_correlation[:, indices], suppressor_scores)
    ]
    return dict(zip(indices.tolist(), map(np.unique, candidates[np.vstack(best).T]), strict=True))


def _find_alternative_subsets(
    regression: PartialRegression,
    included: Ints,
    is_flippable: Bools,
    unique_directions: Floats,
    pools: dict[int, Ints],
    inclusion_penalty: float,
) -> list[Ints]:
    """For each column in ``pools``, find the columns to flip for a good model without it."""
    subsets: dict[tuple[int, ...], None] = {}
    unshrunk_count = len(regression.conditioning_columns) - len(included)
    for index, pool in pools.items():
        residualized, pool_size = regression[pool], len(pool)
        vectors = regression.columns[pool] * regression.root_weights
        projections = vectors @ unique_directions[index]
        # The odds R²/(1 − R²) of the column on its pool, given the other included columns.
        ridge = 1e-9 * np.mean(vectors**2) * np.eye(pool_size)
        if projections @ np.linalg.solve(residualized @ residualized.T + ridge, projections) < 4:
            continue
        is_free = np.r_[is_flippable, np.zeros(unshrunk_count, bool), np.ones(pool_size, bool)]
        changed = _search_stepwise(
            regression,
            np.vstack([regression.conditioning_columns, vectors]),
            is_free,
            index,
            inclusion_penalty,
        )
        columns = np.r_[included, np.zeros(unshrunk_count, np.int64), pool][changed]
        if 2 < len(columns) <= MAX_FLIP_SET_SIZE:  # swap moves already cover sets of two
            subsets[tuple(sorted(columns.tolist()))] = None
    return [np.array(columns) for columns in subsets]


def _search_stepwise(
    regression: PartialRegression,
    vectors: Floats,
    is_free: Bools,
    excluded: int,
    inclusion_penalty: float,
) -> Ints:
    """Run stepwise selection without ``excluded``; return the indices whose inclusion changed."""
    rows = np.vstack([vectors, regression.weighted_response])
    cross_products = rows @ rows.T
    cross_products[np.diag_indices(len(vectors))] *= 1 + 1e-9
    is_included = np.zeros(len(vectors), bool)

    def sweep_pivot(k: int) -> None:
        """Apply the sweep operator, which is self-inverse up to signs that cancel in squares."""
        row, pivot = cross_products[k].copy(), cross_products[k, k] or 1e-300
        cross_products[:] -= np.outer(row, row / pivot)
        cross_products[k] = cross_products[:, k] = row / abs(pivot)
        cross_products[k, k], is_included[k] = -1 / pivot, not is_included[k]

    def compute_objective() -> float:
        return (
            cross_products[-1, -1] / regression.noise_variance
            + inclusion_penalty * is_included.sum()
        )

    def descend_greedily(allowed: Bools) -> None:
        for _ in range(2 * MAX_FLIP_SET_SIZE):
            change = (
                cross_products[-1, :-1] ** 2
                / np.abs(cross_products.diagonal()[:-1])
                / regression.noise_variance
                - inclusion_penalty
            )
            change = np.where(allowed, np.where(is_included, change, -change), np.inf)
            if change.min() >= 0:
                break
            sweep_pivot(int(change.argmin()))

    for k in range(len(regression.conditioning_columns)):
        sweep_pivot(k)
    allowed = is_free & (np.arange(len(is_free)) != excluded)
    # First drop transient columns, to keep them out of the flip set.
    descend_greedily(allowed & is_included)
    initial_objective, was_included = compute_objective(), is_included.copy()
    sweep_pivot(excluded)
    descend_greedily(allowed)
    return (
        np.flatnonzero(is_included != was_included)
        if compute_objective() < initial_objective + MAX_DEVIANCE_INCREASE
        else np.empty(0, np.int64)
    )
