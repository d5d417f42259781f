"""The 2-means and sequential 2-means rules against their definitions in rational arithmetic."""

from fractions import Fraction
from statistics import mean

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import vsusp
from vsusp.backends import Backend, Exact, KMeans, SortedRows

deterministic = settings(max_examples=100, deadline=None, derandomize=True)
rows = st.lists(st.integers(-6, 6) | st.integers(-2000, 2000), min_size=2, max_size=25).filter(
    lambda row: len(set(map(abs, row))) > 1
)


def sort_magnitudes(row):
    return sorted(Fraction(abs(value)) for value in row)


def find_optimal_cut(values):
    def compute_within_ss(cluster):
        center = mean(cluster)
        return sum((value - center) ** 2 for value in cluster)

    return min(
        range(1, len(values)),
        key=lambda k: compute_within_ss(values[:k]) + compute_within_ss(values[k:]),
    )


def count_signals(row, threshold, min_size):
    def split(values):
        cut = find_optimal_cut(values)
        return values[:cut], mean(values[cut:]) - mean(values[:cut])

    lower, gap = split(sort_magnitudes(row))
    noise = lower
    while gap > threshold:
        noise = lower
        if len(noise) < min_size or noise[0] == noise[-1]:
            break
        lower, gap = split(noise)
    return len(row) - len(noise)


@deterministic
@given(rows, st.sampled_from([("legacy", 3), ("refine", 2)]))
def test_s2m_matches_recursive_definition(row, convention):
    thresholds = [np.pi, 0, 40 * np.e, np.sqrt(2), 1e4]
    path = vsusp.s2m([row], thresholds, small_set=convention[0])
    assert path.counts.tolist() == [count_signals(row, b, convention[1]) for b in thresholds]


@deterministic
@given(rows)
def test_two_means_counts_smaller_cluster(row):
    cut = find_optimal_cut(sort_magnitudes(row))
    assert vsusp.two_means([row]).count == min(cut, len(row) - cut)


@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_pruned_search_finds_optimal_cut(scale):
    rng = np.random.default_rng(0)
    shape = (40, 700)
    heavy_tailed, uniform = np.abs(rng.standard_cauchy(shape)), rng.random(shape)
    table = np.sort(
        [
            *heavy_tailed,
            *uniform,
            *(heavy_tailed.max() - heavy_tailed),
            *(uniform + (uniform > 0.02)),
            *(uniform + 1e6),
        ]
    )
    k = np.arange(1, 700)
    deficits = np.cumsum(table.mean(axis=1, keepdims=True) - table, axis=1)[:, :-1]
    expected = 1 + np.argmax(deficits**2 / (k * (700 - k)), axis=1)
    assert_array_equal(Exact().cut(SortedRows.of(table * scale), rng), expected)


@deterministic
@given(rows, st.integers(0, 100))
def test_kmeans_converges_to_fixed_point(row, seed):
    values = np.sort(np.abs(row))
    (cut,) = KMeans().cut(SortedRows.of(values[None]), np.random.default_rng(seed))
    midpoint = (values[:cut].mean() + values[cut:].mean()) / 2
    assert values[cut - 1] - 1e-9 <= midpoint <= values[cut] + 1e-9
    assert values[cut - 1] < values[cut]


def test_kmeans_restarts_reach_optimum():
    rng = np.random.default_rng(0)
    batch = SortedRows.of(np.sort(np.abs(rng.standard_cauchy((200, 12)))))
    optimal_cuts = Exact().cut(batch, rng)
    assert (KMeans().cut(batch, rng) != optimal_cuts).any()
    assert_array_equal(KMeans(starts=200).cut(batch, rng), optimal_cuts)


def test_s2m_counts_are_independent_of_batching():
    draws = np.random.default_rng(1).standard_cauchy((30, 20_000))
    batched = vsusp.s2m(draws, [5, 50]).draw_counts
    individual = np.hstack([vsusp.s2m(row[None], [5, 50]).draw_counts for row in draws[::7]])
    assert_array_equal(batched[:, ::7], individual)


@pytest.mark.parametrize(
    ("compute_cuts", "message"),
    [(lambda rows: rows.sizes, "empty"), (lambda rows: rows.sizes / 2, "integers")],
)
def test_invalid_backend_output_raises_plugin_error(compute_cuts, message):
    @attrs.frozen
    class Faulty(Backend):
        def cut(self, rows, rng):
            return compute_cuts(rows)

    with pytest.raises(vsusp.PluginError, match=f"'Faulty'.*{message}"):
        vsusp.s2m([[1, 2, 9]], [0.1], clustering=Faulty())
