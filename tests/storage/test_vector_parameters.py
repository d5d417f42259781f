"""Vector-valued likelihood parameters are supported wherever scalar ones are."""

from typing import ClassVar

import attrs
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import vsusp
from vsusp.likelihoods import Fitted, Likelihood

LABELS = ("calm", "usual", "wild")


@attrs.frozen
class ScaleMixtureLikelihood(Likelihood):
    """An equally weighted scale mixture of three normal distributions."""

    name: ClassVar[str] = "mixture"
    has_noise: ClassVar[bool] = False

    def initial(self, outcome, rng):
        return {"scales": np.ones(3), "shift": 0.0}

    def augment(self, outcome, fitted, rng):
        raise NotImplementedError("The draws are made elsewhere.")

    def log_density(self, outcome, fitted):
        scales, shift = fitted.parameters["scales"], fitted.parameters["shift"]
        densities = [
            stats.norm.pdf(outcome.y, fitted.eta + shift, scales[..., [k]]) for k in range(3)
        ]
        return np.log(np.mean(densities, axis=0))

    def simulate(self, fitted, rng):
        component = rng.integers(3, size=fitted.eta.shape)
        scale = np.take_along_axis(fitted.parameters["scales"], component, axis=-1)
        return rng.normal(fitted.eta + fitted.parameters["shift"], scale)

    def average(self, fitted):
        means = {name: draws.mean(axis=0).squeeze() for name, draws in fitted.parameters.items()}
        return Fitted(fitted.eta.mean(axis=0), parameters=means)

    def newton(self, outcome, reference, eta):
        """Same as the default, but an override forces the iterative projection."""
        return reference.eta, outcome.weights


@pytest.fixture(scope="module")
def inputs():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3))
    draws = xr.Dataset(
        {
            "beta": (("chain", "draw", "j"), rng.normal([2, 0, 0], 0.1, (2, 500, 3))),
            "intercept": (("chain", "draw"), rng.normal(0, 0.1, (2, 500))),
            "shift": (("chain", "draw"), rng.normal(0, 0.01, (2, 500))),
            "scales": (("chain", "draw", "k"), rng.lognormal([-1, 0, 1], 0.1, (2, 500, 3))),
        },
        coords={"k": list(LABELS)},
    )
    return {"draws": draws, "X": X, "y": 2 * X[:, 0] + rng.standard_normal(60)}


@pytest.fixture(scope="module")
def fit(inputs):
    return vsusp.from_draws(**inputs, likelihood=ScaleMixtureLikelihood())


def test_vector_entries_have_summary_rows_and_traces(fit, inputs):
    scales = inputs["draws"]["scales"].values
    assert fit.posterior.entries == {"scales": LABELS}
    row = next(line for line in fit.summary().splitlines() if line.startswith("scales[wild]"))
    assert float(row.split()[1]) == pytest.approx(scales[..., 2].mean(), abs=0.01)
    assert {f"scales[{label}]" for label in LABELS} < set(vsusp.diagnostics(fit).feature_names)
    line = fit.plot("trace", variable="scales[usual]").lines[1]
    np.testing.assert_array_equal(line.get_ydata(), scales[1, :, 1])


def test_log_density_uses_per_draw_vector(fit, inputs):
    draws, X, y = inputs["draws"].stack(sample=("chain", "draw")), inputs["X"], inputs["y"]
    eta = X @ draws["beta"].values + draws["intercept"].values + draws["shift"].values
    density = np.mean([stats.norm.pdf(y[:, None], eta, s) for s in draws["scales"].values], (0, 2))
    np.testing.assert_allclose(fit.evaluate(X, y).first.pointwise, np.log(density))
    prediction = fit.predict(include_noise=True, random_state=0)
    assert np.median(prediction.upper - prediction.lower) > 6


def test_submodel_preserves_vector_draws(fit):
    submodel = fit.select("projection", size=1).projected
    assert submodel.posterior.entries == fit.posterior.entries
    full_draws = fit.posterior.likelihood_draws
    for name, draws in submodel.posterior.likelihood_draws.items():
        np.testing.assert_array_equal(draws, full_draws[name][:, ::3], strict=True)
    with pytest.raises(vsusp.OptionError, match="scale or shape"):
        fit.select("lasso_cv")


def test_stored_vector_has_labeled_dimension(fit, tmp_path):
    prior_draws = {"weights": np.arange(2000.0).reshape(2, 500, 2)}
    entries = {**fit.posterior.entries, "weights": ("a", "b")}
    fit = attrs.evolve(
        fit, posterior=attrs.evolve(fit.posterior, prior_draws=prior_draws, entries=entries)
    )
    fit.save(tmp_path / "fit.nc")
    with xr.open_dataset(tmp_path / "fit.nc", group="posterior") as stored:
        last_entry = stored["scales"].sel(scales_entry="wild")
        np.testing.assert_array_equal(last_entry, fit.posterior.likelihood_draws["scales"][..., 2])
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert loaded.posterior.entries == entries
    np.testing.assert_array_equal(loaded.extra["weights"], prior_draws["weights"], strict=True)


def test_constant_vector_is_broadcast_and_length_checked(inputs):
    fixed = vsusp.from_draws(
        **inputs, likelihood=ScaleMixtureLikelihood(), parameters={"scales": [1, 2, 3]}
    )
    assert fixed.posterior.entries == {"scales": ("1", "2", "3")}
    assert (fixed.posterior.likelihood_draws["scales"] == np.tile([1, 2, 3], (2, 500, 1))).all()
    with pytest.raises(vsusp.DataError, match="it has 3 entries"):
        vsusp.from_draws(
            **inputs, likelihood=ScaleMixtureLikelihood(), parameters={"scales": [1, 2]}
        )


def test_vector_shape_is_inferred_without_response(inputs):
    draws_only_fit = vsusp.from_draws(
        inputs["draws"], likelihood=ScaleMixtureLikelihood(), parameters={"scales": "scales"}
    )
    assert draws_only_fit.posterior.likelihood_draws["scales"].shape == (2, 500, 3)


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
@pytest.mark.parametrize("prior", ["spike_slab", "ssvs"])
def test_omega2_equals_fixed_slab_variance(inputs, prior):
    options = {"prior": {"name": prior, "slab_variance": 4.0}, "sampler": "fast", "draws": 20}
    fit = vsusp.fit(inputs["X"], inputs["y"], random_state=0, n_jobs=1, **options)
    assert not fit.extra["included"].all()
    np.testing.assert_allclose(fit.extra["omega2"], np.full((4, 20, 3), 4.0), rtol=1e-6)
