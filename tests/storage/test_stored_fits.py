"""Save and load round trips of a fit."""

import tracemalloc
from collections.abc import Mapping

import attrs
import numpy as np
import pytest
import xarray as xr
from scipy import sparse

import vsusp
from vsusp import registry
from vsusp.data.columns.variables import Variables
from vsusp.likelihoods import Gaussian
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.priors import Horseshoe

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
FAST_OPTIONS = {"draws": 20, "burnin": 20, "chains": 2, "n_jobs": 1, "random_state": 1}


def assert_deep_equal(expected, actual, path="fit"):
    """Compare every field, so that a field added later cannot be left out of the format."""
    if attrs.has(type(expected)):
        assert type(expected) is type(actual), path
        for field in attrs.fields(type(expected)):
            if field.name != "run":
                name = field.name
                assert_deep_equal(getattr(expected, name), getattr(actual, name), f"{path}.{name}")
    elif isinstance(expected, Mapping):
        assert list(expected) == list(actual), path
        for key in expected:
            assert_deep_equal(expected[key], actual[key], f"{path}[{key!r}]")
    elif sparse.issparse(expected):
        assert expected.format == actual.format, path
        assert_deep_equal(expected.toarray(), actual.toarray(), path)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(expected, actual, err_msg=path, strict=True)
    else:
        assert expected == actual, path


def save_and_load(fit, directory):
    fit.save(directory / "fit.nc")
    return vsusp.load(directory / "fit.nc")


def test_round_trip_preserves_all_fields(unsafe_names_fit, tmp_path):
    assert unsafe_names_fit.draws.is_sparse and unsafe_names_fit.design.held_out is not None
    assert_deep_equal(unsafe_names_fit, save_and_load(unsafe_names_fit, tmp_path))


def test_loaded_fit_reproduces_results(unsafe_names_fit, unsafe_names_table, tmp_path):
    def compute_results(fit):
        return (
            fit.predict(unsafe_names_table.iloc[:5, ::-1]).upper,
            fit.select().coefficients,
            fit.loo().first.pointwise,
            fit.evaluate().first.pointwise,
            fit.refit(np.arange(30)).pooled_draws(),
            fit.summary(),
        )

    loaded = save_and_load(unsafe_names_fit, tmp_path)
    for before, after in zip(
        compute_results(unsafe_names_fit), compute_results(loaded), strict=True
    ):
        np.testing.assert_array_equal(before, after)
    loaded.report(tmp_path / "report.html")
    assert "größe" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int8),
        lambda X: X > 0,
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: sparse.csc_array(X.astype(float)),
    ],
    ids=["int8", "bool", "float32", "sparse"],
)
def test_round_trip_preserves_predictor_dtype_and_format(convert, tmp_path):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 3, (30, 4))
    fit = vsusp.fit(convert(X), X[:, 0] + rng.normal(size=30), prior="ridge", **FAST_OPTIONS)
    assert_deep_equal(fit, save_and_load(fit, tmp_path))


@pytest.mark.parametrize("kind", ["logistic", "survival", "negative_binomial", "local", "summary"])
def test_round_trip_other_fit_kinds(kind, tmp_path):
    rng = np.random.default_rng(2)
    X, noise = rng.normal(size=(30, 3)), rng.normal(size=30)
    if kind == "summary":
        X, y = X - X.mean(axis=0), noise - noise.mean()
        prior = {"name": "spike_slab", "slab_variance": 1.0, "prior_inclusion": {"x1": 0.9}}
        fit = vsusp.fit_summary(X.T @ X, X.T @ y, y @ y, 30, prior=prior, **FAST_OPTIONS)
    elif kind == "local":
        fit = vsusp.fit(X, noise, prior="horseshoe", keep_local=True, **FAST_OPTIONS)
    else:
        y = {
            "logistic": np.where(noise > 0, "sí", "no"),
            "survival": (np.exp(noise), X[:, 0] > -1),
            "negative_binomial": rng.poisson(3, 30),
        }[kind]
        fit = vsusp.fit(X, y, likelihood=kind, **FAST_OPTIONS)
    assert_deep_equal(fit, save_and_load(fit, tmp_path))


def test_round_trip_names_invalid_in_hdf5(tmp_path):
    fit = vsusp.from_draws(np.eye(3), feature_names=["a\0b", "\ud800", ""])
    assert_deep_equal(fit, save_and_load(fit, tmp_path))


def test_round_trip_reserved_parameter_names(tmp_path):
    fit = vsusp.from_draws(np.eye(3))
    prior_draws = {
        name: np.full((1, 3), float(index)) for index, name in enumerate(["beta", "draw", "a/b"])
    }
    fit = attrs.evolve(fit, posterior=attrs.evolve(fit.posterior, prior_draws=prior_draws))
    assert_deep_equal(fit, save_and_load(fit, tmp_path))


def test_xarray_reads_stored_draws(unsafe_names_fit, tmp_path):
    unsafe_names_fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc", engine="netcdf4") as tree:
        beta = tree.posterior["beta"]
        assert beta.dims == ("chain", "draw", "predictor")
        assert tuple(beta["predictor"].values) == unsafe_names_fit.feature_names
        np.testing.assert_array_equal(beta, unsafe_names_fit.coefficient_draws)
        np.testing.assert_array_equal(tree.posterior["intercept"], unsafe_names_fit.intercept_draws)
        np.testing.assert_array_equal(tree.posterior["sigma2"], unsafe_names_fit.sigma2_draws)
        np.testing.assert_array_equal(tree.observed_data["y"], unsafe_names_fit.design.outcome.y)


def test_round_trip_does_not_densify_sparse_draws(tmp_path):
    shape, rng = (4000, 100_000), np.random.default_rng(3)
    rows, columns = rng.integers(0, 4000, 20_000), rng.integers(0, 500, 20_000) * 200
    matrix = sparse.csr_array((rng.normal(size=20_000), (rows, columns)), shape=shape)
    names = Variables.from_columns([f"g{j}" for j in range(shape[1])])
    fit = vsusp.Fit(Posterior(CoefficientDraws(matrix, 4)), names)
    tracemalloc.start()
    loaded = save_and_load(fit, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (loaded.draws.matrix != matrix).nnz == 0
    assert peak < 50e6 and (tmp_path / "fit.nc").stat().st_size < 20e6  # Dense is 3,200 MB.


def test_load_without_installed_plugin(unsafe_names_fit, unsafe_names_table, tmp_path, monkeypatch):
    unsafe_names_fit.save(tmp_path / "first.nc")
    other_entries = [
        entry for entry in registry.get_registry().entries if entry.name != "spike_slab"
    ]
    with monkeypatch.context() as patch:
        patch.setattr(registry.get_registry(), "entries", other_entries)
        loaded = vsusp.load(tmp_path / "first.nc")
        assert loaded.select().selected_names == unsafe_names_fit.select().selected_names
        assert loaded.predict(unsafe_names_table).mean.shape == (60,)
        loaded.report(tmp_path / "report.html")
        with pytest.raises(vsusp.OptionError, match="'spike_slab', which is not available"):
            loaded.refit(np.arange(30))
        loaded.save(tmp_path / "second.nc")
    assert vsusp.load(tmp_path / "second.nc").model == unsafe_names_fit.model


@pytest.mark.parametrize(("kind", "parent"), [("prior", Horseshoe), ("likelihood", Gaussian)])
def test_plugin_subclass_is_not_loaded_as_parent(kind, parent, tmp_path):
    X = np.random.default_rng(4).normal(size=(20, 3))
    fit = vsusp.fit(X[:, 1:], X[:, 0], **{kind: type("Mine", (parent,), {})()}, **FAST_OPTIONS)
    with pytest.raises(vsusp.OptionError, match="not part of an installed plugin"):
        save_and_load(fit, tmp_path).refit(np.arange(10))
