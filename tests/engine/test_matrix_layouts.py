"""Invariance of the draws to the dtype, memory layout and units of X, and peak memory use."""

import gc
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import vsusp

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
SHORT_RUN = {"draws": 40, "burnin": 20, "chains": 1, "random_state": 1}


def simulate_genotypes(n, p):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.25, (n, p)).astype(np.int8)
    return X, X[:, :3] @ [2.0, -2, 2] + rng.standard_normal(n)


def to_memmap(X, directory):
    np.save(directory / "X.npy", X)
    return np.load(directory / "X.npy", mmap_mode="r")


LAYOUTS = {
    "int8": lambda X, _: X,
    "uint8": lambda X, _: X.astype(np.uint8),
    "int64": lambda X, _: X.astype(np.int64),
    "float32": lambda X, _: X.astype(np.float32),
    "column-major": lambda X, _: np.asfortranarray(X, float),
    "strided": lambda X, _: np.repeat(X, 2, axis=1).astype(float)[:, ::2],
    "csr": lambda X, _: sparse.csr_matrix(X),
    "csc": lambda X, _: sparse.csc_array(X.astype(np.float32)),
    "memory-mapped": to_memmap,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_draws_invariant_to_matrix_layout(layout, tmp_path):
    X, y = simulate_genotypes(40, 2600)  # too wide for a Gram matrix, so the sweep reads X itself
    expected = vsusp.fit(X.astype(float), y, prior="horseshoe", **SHORT_RUN)
    fit = vsusp.fit(LAYOUTS[layout](X, tmp_path), y, prior="horseshoe", **SHORT_RUN)
    np.testing.assert_allclose(fit.coefficient_draws, expected.coefficient_draws, atol=1e-6)


@pytest.mark.parametrize(("prior", "free_bytes"), [("spike_slab", 1e12), ("horseshoe", 1e8)])
def test_large_row_major_matrix_not_copied(prior, free_bytes, monkeypatch):
    monkeypatch.setattr("vsusp.engine.problem.columns.get_available_memory", lambda: free_bytes)
    X, y = simulate_genotypes(600, 57_000)
    X_input, options = X.astype(float), {**SHORT_RUN, "prior": prior}
    expected = vsusp.fit(X, y, **options)
    tracemalloc.start()
    fit = vsusp.fit(X_input, y, **options)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X_input.nbytes / 2
    np.testing.assert_allclose(fit.coefficients, expected.coefficients, atol=1e-6)


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "scale"), [(bool, 1), (np.int32, 1000), (np.int64, 10**8), (float, np.pi)]
)
def test_uncopied_matrix_preserves_values(dtype, scale, order, prior, monkeypatch):
    X, y = simulate_genotypes(60, 2600)
    X = np.array(X * np.array(scale), dtype, order=order)
    expected = vsusp.fit(X, y, prior=prior, **SHORT_RUN)
    monkeypatch.setattr("vsusp.engine.problem.columns.MAX_COPY_BYTES", 0)
    fit = vsusp.fit(X, y, prior=prior, **SHORT_RUN)
    np.testing.assert_allclose(fit.coefficients * scale, expected.coefficients * scale, atol=1e-3)


@pytest.mark.parametrize("layout", ["int8", "csr"])
def test_wide_data_not_densified(layout):
    X, y = simulate_genotypes(500, 60_000)
    X_input = sparse.csc_array(X * (np.arange(500) % 8 == 0)[:, None]) if layout == "csr" else X
    vsusp.fit(
        *simulate_genotypes(20, 30), **SHORT_RUN
    ).select()  # exclude lazy imports from the peak
    tracemalloc.start()
    fit = vsusp.fit(X_input, y, prior="spike_slab", **SHORT_RUN)
    fit.select(), fit.summary(), fit.predict()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.draws.is_sparse
    assert peak_bytes < 0.75 * 8 * X.size


def test_sweeps_do_not_leak_memory():
    X, y = simulate_genotypes(60, 400)
    options = {**SHORT_RUN, "draws": 500, "n_jobs": 1}
    vsusp.fit(X, y, **options)
    tracemalloc.start()
    vsusp.fit(X, y, **options)
    gc.collect()
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained_bytes < 1e6


def test_background_omitted_for_large_sparse_data():
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 15_000), density=2e-4, rng=rng, format="csc")
    with pytest.warns(vsusp.VsuspWarning) as records:
        fit = vsusp.fit(X, rng.standard_normal(20_000), **SHORT_RUN)
    assert any("no background" in str(record.message) for record in records)
    assert not fit.posterior.components


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
@pytest.mark.parametrize("p", [8, 60])
def test_draws_equivariant_under_affine_transform(prior, p):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((80, p))
    y = X[:, :3] @ [2, -1.5, 1] + rng.standard_normal(80)
    scales = 10.0 ** rng.integers(-6, 7, p)
    options = {"prior": prior, "draws": 500, "random_state": 1}
    original = vsusp.fit(X, y, **options)
    transformed = vsusp.fit((X + 100) * scales, 1000 * y - 5, **options)
    np.testing.assert_allclose(
        transformed.coefficient_draws * scales / 1000, original.coefficient_draws, atol=1e-6
    )


def test_active_set_grows_beyond_initial_capacity():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((400, 300))
    y = X[:, :150] @ np.ones(150) + rng.standard_normal(400)
    fit = vsusp.fit(X, y, **{**SHORT_RUN, "burnin": 100})
    assert (fit.draws.nonzero_share[:150] == 1).all()
    assert np.sqrt(fit.sigma2_draws.mean()) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_duplicate_columns_without_noise_give_finite_draws(prior):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((30, 40))
    X[:, 1:5] = X[:, :1]
    fit = vsusp.fit(X, 2 * X[:, 0] - X[:, 9], prior=prior, draws=500, random_state=1)
    np.testing.assert_allclose(fit.coefficient_draws[..., :5].sum(axis=-1), 2, atol=0.01)
    np.testing.assert_allclose(fit.coefficient_draws[..., 9], -1, atol=0.01)


def test_collinear_always_columns_rejected(correlated_data):
    X, y = correlated_data
    X[:, 1] = 2 * X[:, 0]
    with pytest.raises(vsusp.DataError, match=r"'x1', 'x2'.*collinear"):
        vsusp.fit(X, y, always=["x1", "x2"])
