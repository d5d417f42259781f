"""`from_draws`: importing posterior draws from external samplers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import stats
from scipy.special import log_expit

import vsusp

rng = np.random.default_rng(0)
NAMES = [f"v{j}" for j in range(11)]
TRUE_BETA = np.r_[2.0, -1.5, np.zeros(9)]
X = pd.DataFrame(rng.normal(size=(50, 11)), columns=NAMES)
Y = 5 + X.to_numpy() @ TRUE_BETA + rng.normal(size=50)
BETA = TRUE_BETA + 0.03 * rng.normal(size=(2, 20, 11))
ALPHA, SIGMA = rng.normal(5, 0.1, (2, 20)), rng.uniform(0.9, 1.1, (2, 20))


def make_dataset():
    axes = ("chain", "draw")
    return xr.Dataset(
        {"beta": ((*axes, "k"), BETA), "z": ((*axes, "k"), -BETA), "intercept": (axes, ALPHA),
         "sigma": (axes, SIGMA)},
        coords={"k": NAMES},
    )  # fmt: skip


def make_frame(columns):
    table = pd.DataFrame(BETA.reshape(40, 11), columns=columns)
    table = table.assign(intercept=ALPHA.ravel(), sigma=SIGMA.ravel(), chain=np.repeat([1, 2], 20))
    return table.iloc[np.argsort(np.tile(np.arange(20), 2), kind="stable"), ::-1]


def make_cmdstan_csv(chain, warmup=0):
    header = ["lp__", "accept_stat__", *(f"beta.{j + 1}" for j in range(11)), "intercept", "sigma"]
    rows = np.c_[np.zeros((20, 2)), BETA[chain], ALPHA[chain], SIGMA[chain]].tolist()
    lines = [
        "# method = sample (Default)", f"#     save_warmup = {int(warmup > 0)}",
        "#       engaged = 1 (Default)", ",".join(header), *[",".join("9" * 15)] * warmup,
        "# Adaptation terminated", "# 1, 1, 1", *(",".join(map(repr, row)) for row in rows),
        "# ", "#  Elapsed Time: 0.01 seconds (Warm-up)", "",
    ]  # fmt: skip
    return "\n".join(lines)


def assert_matches_source_draws(fit):
    np.testing.assert_array_equal(fit.coefficient_draws, BETA)
    np.testing.assert_array_equal(fit.intercept_draws, ALPHA)
    np.testing.assert_array_equal(fit.sigma2_draws, SIGMA**2)
    assert fit.feature_names == tuple(NAMES)


SOURCES = {
    "dataset": make_dataset,
    "other axis order": lambda: make_dataset().transpose("k", "draw", "chain"),
    "other name order": lambda: make_dataset().isel(k=slice(None, None, -1)),
    "data tree": lambda: xr.DataTree.from_dict({"posterior": make_dataset()}),
    "inference data": lambda: SimpleNamespace(posterior=make_dataset()),
    "named columns": lambda: make_frame(NAMES),
    "indexed columns": lambda: make_frame([f"beta[{j}]" for j in range(11)]),
    "polars": lambda: pl.from_pandas(make_frame(NAMES)),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_source_formats_give_identical_fit(source):
    assert_matches_source_draws(vsusp.from_draws(source(), X=X, y=Y))


def test_from_draws_accepts_arrays():
    assert_matches_source_draws(
        vsusp.from_draws(BETA, X=X, y=Y, intercept=ALPHA, sigma=SIGMA.ravel())
    )
    pooled = vsusp.from_draws(BETA[0])
    assert pooled.coefficient_draws.shape == (1, 20, 11) and pooled.feature_names[0] == "x1"


def test_unnamed_predictors_take_names_from_draws():
    assert_matches_source_draws(vsusp.from_draws(make_dataset(), X=X.to_numpy(), y=Y))


@pytest.mark.parametrize("warmup", [0, 3])
def test_from_draws_reads_cmdstan_files(tmp_path, warmup):
    paths = [tmp_path / f"chain-{chain}.csv" for chain in (0, 1)]
    for chain, path in enumerate(paths):
        path.write_text(make_cmdstan_csv(chain, warmup), encoding="utf-8-sig", newline="\r\n")
    assert_matches_source_draws(vsusp.from_draws(paths, X=X, y=Y))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[: len(text) // 2], r"Line \d+ of .* values for 15 columns"),
        (lambda text: text[: text.rindex("\n# \n") - 3], "not a whole draw"),
        (lambda text: text.replace("\n0.0,", "\n#N/A,", 1), "Line 9 .* not a number"),
        (lambda text: text.replace(",", ";"), "not a CmdStan CSV"),
        (lambda text: "", "not a CmdStan CSV"),
        (lambda text: text.replace("= sample", "= optimize"), "an optimum"),
        (lambda text: text[: text.index("# Adaptation")], "no draws after warm-up"),
        (lambda text: text.replace("\n0.0,", "\nword,"), "not a number"),
        (lambda text: text.replace("beta.2", "beta.1"), "more than one column called 'beta.1'"),
    ],
)
def test_from_draws_rejects_malformed_cmdstan_files(tmp_path, corrupt, message):
    (tmp_path / "chain.csv").write_text(corrupt(make_cmdstan_csv(0, warmup=2)))
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.from_draws(tmp_path / "chain.csv")


def test_incomplete_cmdstan_run_warns(tmp_path):
    (path := tmp_path / "chain.csv").write_text(
        "# num_samples = 100\n# thin = 2\n" + make_cmdstan_csv(0)
    )
    with pytest.warns(vsusp.VsuspWarning, match="has 20 draws, but its run was set to make 50"):
        vsusp.from_draws(path)


def test_pathfinder_draws_are_marked_approximate(tmp_path):
    text = make_cmdstan_csv(0).replace("= sample", "= pathfinder")
    (path := tmp_path / "paths.csv").write_text(text.replace("accept_stat__", "lp_approx__"))
    with pytest.warns(vsusp.VsuspWarning, match="Pathfinder approximation"):
        vsusp.from_draws(path, X=X, y=Y).save(tmp_path / "fit.nc")
    fit = vsusp.load(tmp_path / "fit.nc")
    assert not fit.converged and "a Pathfinder approximation" in fit.summary()
    fit.report(tmp_path / "report.html")
    assert "Pathfinder approximation" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rule", ["s2m", "savs", "default"])
def test_rules_select_from_external_draws(rule):
    selection = vsusp.from_draws(BETA, X=X, y=Y).select(rule)
    assert selection.selected_names == ("v0", "v1")
    assert np.std(selection.predict(X).mean - Y) < 1.3


def test_savs_requires_only_predictors():
    assert vsusp.from_draws(BETA, X=X).select("savs", penalty=1).selected_names == ("v0", "v1")


def test_missing_intercept_and_variance_match_closed_form():
    weights = np.linspace(0.5, 4, 6)
    fit = vsusp.from_draws(np.tile(TRUE_BETA, (3000, 1)), X=X[:6], y=Y[:6], weights=weights)
    residuals = (Y - X.to_numpy() @ TRUE_BETA)[:6]
    center = np.average(residuals, weights=weights)
    residual_ss = weights @ (residuals - center) ** 2
    sigma2_posterior = stats.invgamma(5 / 2, scale=residual_ss / 2)
    intercept = stats.t(5, center, np.sqrt(residual_ss / 5 / weights.sum()))
    assert stats.kstest(fit.sigma2_draws[0], sigma2_posterior.cdf).pvalue > 0.001
    assert stats.kstest(fit.intercept_draws[0], intercept.cdf).pvalue > 0.001
    wrong_df_posterior = stats.invgamma(6 / 2, scale=residual_ss / 2)
    assert stats.kstest(fit.sigma2_draws[0], wrong_df_posterior.cdf).pvalue < 0.001


def test_missing_logistic_intercept_matches_quadrature():
    events, linear = Y > 6, X.to_numpy() @ TRUE_BETA
    fit = vsusp.from_draws(np.tile(TRUE_BETA, (400, 1)), X=X, y=events, likelihood="logistic")
    grid = np.linspace(-6, 4, 2001)
    density = np.exp(log_expit(np.where(events, 1, -1) * (grid[:, None] + linear)).sum(axis=1))
    cumulative = np.cumsum(density) / density.sum()
    test = stats.kstest(fit.intercept_draws[0], lambda value: np.interp(value, grid, cumulative))
    assert test.pvalue > 0.001


def test_column_of_ones_becomes_intercept():
    draws = np.concatenate([ALPHA[..., None], BETA], axis=2)
    with pytest.warns(vsusp.VsuspWarning, match="constant"):
        fit = vsusp.from_draws(draws, X=np.c_[np.ones(50), X], y=Y)
    np.testing.assert_allclose(fit.intercept_draws, ALPHA)
    assert fit.coefficients[0] == 0


def test_predictor_scale_mismatch_warns():
    with pytest.warns(vsusp.VsuspWarning, match="as they were fitted"):
        vsusp.from_draws(BETA, X=10 * X, y=Y)


@pytest.mark.parametrize(
    ("draws", "options", "message"),
    [
        (TRUE_BETA, {}, "must have axes"),
        (BETA[:, :0], {}, "at least one"),
        ([["a", "b"]], {}, "real numbers"),
        (np.where(BETA > 2, np.nan, BETA), {}, "Coefficient 1 is missing"),
        (BETA, {"X": X[NAMES[:3]], "y": Y}, "11 coefficients, but there are 3"),
        (BETA, {"y": Y}, "without X"),
        (BETA, {"sigma": SIGMA.T}, "2 chains of 20 draws"),
        (BETA, {"sigma": -SIGMA}, "positive"),
        (BETA, {"sigma": 1, "sigma2": 1}, "not both"),
        (BETA, {"X": X, "y": Y, "wieghts": Y}, "Did you mean 'weights'"),
        (BETA, {"feature_names": ["a"] * 11}, "More than one predictor is called 'a'"),
        (make_dataset(), {"coefficients": "betas"}, "Did you mean 'beta'"),
        (make_dataset().rename(beta="b"), {}, "Say which draws"),
        (make_dataset(), {"X": X.rename(columns={"v3": "age"}), "y": Y}, "X has 'age'"),
        (make_frame(NAMES)[1:], {}, "different lengths"),
    ],
)
def test_from_draws_rejects_invalid_input(draws, options, message):
    with pytest.raises(vsusp.VsuspError, match=message):
        vsusp.from_draws(draws, **options)


def test_missing_poisson_intercept_matches_closed_form():
    """Given β, e^α is gamma distributed, with the total count as its shape."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = rng.poisson(np.exp(X[:, 0]))
    draws = rng.normal([1, 0], 0.05, (1500, 2))
    fit = vsusp.from_draws(draws, X=X, y=y, likelihood="poisson")
    totals = np.exp(fit.intercept_draws.ravel()) * np.exp(draws @ X.T).sum(axis=1)
    assert totals.mean() == pytest.approx(y.sum(), rel=0.015)
    assert totals.var() == pytest.approx(y.sum(), rel=0.15)
