import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import vsusp
from vsusp.cli import main
from vsusp.data.summary_statistics.associations import design_from_zscores
from vsusp.data.summary_statistics.cross_products import design_from_summary

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
N, FIT_OPTIONS = 100_000, {"random_state": 1, "n_jobs": 1}


def simulate_ar1_predictors(n, p, rng):
    X = rng.normal(size=(n, p))
    for column in range(1, p):
        X[:, column] = 0.95 * X[:, column - 1] + 0.31 * X[:, column]
    return X


def simulate_region(p=120, panel_size=None, seed=0):
    """Simulate z-scores with effects at x31 and x91; LD is in-sample if `panel_size` is None."""
    rng = np.random.default_rng(seed)
    study = simulate_ar1_predictors(1500, p, rng)
    study = (study - study.mean(axis=0)) / study.std(axis=0) / np.sqrt(1500)
    z = study.T @ (study[:, [30, 90]] @ [14, -10] + rng.normal(size=1500))
    return z, np.corrcoef(
        (study if panel_size is None else simulate_ar1_predictors(panel_size, p, rng)).T
    )


def label_credible_sets(fit):
    sets = fit.select("credible_sets").sets
    return sorted(
        " ".join({"x31", "x91"} & set(credible_set.names)) or "false" for credible_set in sets
    )


@pytest.mark.parametrize("p", [120, 700])
@pytest.mark.parametrize("panel_size", [None, 400])
def test_credible_sets_are_recovered_and_allele_flip_is_noted(p, panel_size):
    z, ld = simulate_region(p, panel_size)
    z[33] *= -1
    fit = vsusp.fit_zscores(z.round(2), ld.round(4), n=N, **FIT_OPTIONS)
    assert fit.converged and label_credible_sets(fit) == ["x31", "x91"]
    assert fit.notes[0].startswith("The alleles of 'x34' look flipped")


def test_panel_ld_error_downweights_lead_variant_least(compute_cross_products):
    z, ld = simulate_region(panel_size=60)
    design = design_from_zscores(z, ld, N)
    assert "does not quite match" in design.notes[-1]
    products = compute_cross_products(design)
    scores = products[-1, [30, 90]] / np.sqrt(products.diagonal()[[30, 90]])
    assert abs(scores[0] / z[30]) > 1.1 * abs(scores[1] / z[90])


def test_near_singular_ld_flags_no_variant():
    z, ld = simulate_region()
    indices = np.append(np.arange(120), 30)
    z = z[indices] + 0.05 * (np.arange(121) == 120)
    assert design_from_zscores(z, ld[np.ix_(indices, indices)], N).notes == ()


def test_nonnegative_ar1_ld_is_accepted():
    ld = 0.9 ** np.abs(np.subtract.outer(np.arange(120), np.arange(120)))
    z = np.random.default_rng(0).multivariate_normal(12 * ld[30], ld)
    assert label_credible_sets(vsusp.fit_zscores(z, ld, N, **FIT_OPTIONS)) == ["x31"]


def test_outlier_zscore_is_ignored():
    z, ld = simulate_region()
    z[60] += 7
    fit = vsusp.fit_zscores(z, ld, n=N, **FIT_OPTIONS)
    assert label_credible_sets(fit) == ["x31", "x91"] and "association of 'x61'" in fit.notes[0]


def test_in_sample_ld_reproduces_cross_products(compute_cross_products):
    rng = np.random.default_rng(0)
    X = simulate_ar1_predictors(2000, 30, rng) * rng.uniform(0.2, 3, 30)
    y = 0.3 * X[:, 5] + 4 * rng.normal(size=2000)
    X, y = X - X.mean(axis=0), y - y.mean()
    sum_squares = (X**2).sum(axis=0)
    effects = X.T @ y / sum_squares
    se = np.sqrt((y @ y - effects**2 * sum_squares) / 1998 / sum_squares)
    design = design_from_zscores(effects, np.corrcoef(X.T), 2000, se)
    Xy = np.column_stack([X, y]) / y.std()
    assert compute_cross_products(design) == pytest.approx(Xy.T @ Xy, rel=1e-4, abs=1e-3)
    assert design.notes == ()


@pytest.mark.parametrize("panel_size", [None, 100])
def test_mismatched_summary_statistics_are_corrected(panel_size):
    z, ld = simulate_region(panel_size=panel_size)
    z[33] *= 1 if panel_size else -1
    fit = vsusp.fit_summary(N * ld, np.sqrt(N) * z, N, N, prior="spike_slab", **FIT_OPTIONS)
    assert "x31" in label_credible_sets(fit) and "false" not in label_credible_sets(fit)
    assert ("does not quite match" if panel_size else "'x34' look flipped") in " ".join(fit.notes)


@pytest.mark.parametrize("n", [60, 5000])
@pytest.mark.parametrize("scenario", ["opposed", "dense", "exact", "small directions"])
def test_in_sample_summary_statistics_are_unchanged(compute_cross_products, n, scenario):
    rng = np.random.default_rng(n)
    X = simulate_ar1_predictors(n, 100, rng)
    beta = {"opposed": 5 * (np.eye(100)[7] - np.eye(100)[8]), "exact": np.eye(100)[3]}
    beta |= {"dense": rng.normal(size=100), "small directions": np.resize([1, -1], 100)}
    Xy = np.column_stack([X, X @ beta[scenario] + (scenario != "exact") * rng.normal(size=n)])
    gram = np.cov(Xy.T) * (n - 1)
    design = design_from_summary(gram[:-1, :-1], gram[-1, :-1], gram[-1, -1], n)
    assert design.notes == () and compute_cross_products(design) == pytest.approx(
        gram, abs=1e-5 * n
    )


Z, LD = simulate_region()
NAMES = [f"rs{number}" for number in range(1, 121)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Z[1:], LD, N), "119 associations, but the LD matrix has 120"),
        ((np.random.default_rng(0).permutation(Z), LD, N), "same order"),
        ((Z * np.random.default_rng(0).choice([-1, 1], 120), LD, N), "same allele"),
        ((pd.Series(Z, NAMES)[::-1], pd.DataFrame(LD, NAMES, NAMES), N), "1 is 'rs120' in the"),
        ((Z, 2 * LD, N), "diagonal is not 1"),
        ((Z, LD**2, N), "it holds r² or"),
        ((Z, np.abs(LD).round(4), N), "it holds r² or"),
        ((Z, np.triu(LD), N), "not symmetric"),
        ((Z, np.where(LD < 0.6, 0, LD), N), "not positive semi-definite"),
        ((Z, np.where(LD < 0, np.nan, LD), N), "has nan between"),
        ((np.append(np.nan, Z[1:]), LD, N), "no usable association for 'x1'"),
        ((pd.DataFrame({"p": Z}), LD, N), "a column named z"),
        ((Z, LD), "number of people"),
    ],
)
def test_invalid_zscore_input_error_names_cause(arguments, message):
    with pytest.raises(vsusp.VsuspError, match=message):
        vsusp.fit_zscores(*arguments)


@pytest.mark.parametrize("missing_index", [0, 50, 119])
@pytest.mark.parametrize("labels", [NAMES, None])
def test_ld_file_error_names_variant_with_missing_ld(tmp_path, missing_index, labels):
    ld = pd.DataFrame(LD.copy(), labels, labels)
    ld.iloc[missing_index] = ld.iloc[:, missing_index] = np.nan
    ld.to_csv(tmp_path / "ld.txt", sep=" ", na_rep="nan", index=bool(labels), header=bool(labels))
    with pytest.raises(vsusp.DataError, match=f"diagonal is not 1 at '[a-z]+{missing_index + 1}'"):
        vsusp.fit_zscores(Z, tmp_path / "ld.txt", N)


def test_ld_file_formats(compute_cross_products, tmp_path):
    table = pd.DataFrame(LD, NAMES, NAMES).to_csv(sep=";", decimal=",")
    (tmp_path / "ld.csv").write_text(f"Région 1\n\n{table}\nFrom a panel\n", "utf-16")
    np.savetxt(tmp_path / "ld.gz", LD)
    expected = compute_cross_products(design_from_zscores(Z, LD, N))
    for name in ("ld.csv", "ld.gz"):
        assert compute_cross_products(design_from_zscores(Z, tmp_path / name, N)) == pytest.approx(
            expected
        )
    (tmp_path / "pairs.ld").write_text(" SNP_A SNP_B R2\n rs1 rs2 0.81\n rs1 rs3 0.64\n")
    with pytest.raises(vsusp.DataError, match="lists pairs"):
        design_from_zscores(Z, tmp_path / "pairs.ld", N)


def test_zscore_files_via_cli_and_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    effects = 0.01 * Z * np.where(np.arange(120) == 33, -1, 1)
    table = pd.DataFrame({"CHR": 1, "SNP": NAMES, "BETA": effects, "SE": 0.01})
    table.to_csv("region.tsv", sep="\t", index=False)
    np.savetxt("panel.ld", LD, "%.4f")

    def run_cli(command, exit_code=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == exit_code, result.stderr
        return result

    command = "fit region.tsv --ld panel.ld --seed 1 --n-jobs 1 --json"
    output = json.loads(run_cli(f"{command} --n {N} -o out").stdout)
    assert output["selected"] == ["rs31", "rs91"]
    assert "look flipped" in (tmp_path / "out" / "report.html").read_text()
    (spec,), (fit_path,) = (tmp_path / "out").glob("*.yaml"), (tmp_path / "out").glob("*.nc")
    assert json.loads(run_cli(f"run {spec} -o again --json").stdout)["fits"] == output["fits"]
    expected = vsusp.fit_zscores("region.tsv", "panel.ld", N, **FIT_OPTIONS)
    assert np.array_equal(vsusp.load(fit_path).coefficients, expected.coefficients)
    np.savetxt("panel.ld", LD, "%.3f")
    assert "panel.ld has changed" in run_cli(f"run {spec} -o third", 1).stderr
    assert "the sample size" in run_cli(command, 1).stderr
    assert "does not apply" in run_cli(f"{command} --n {N} --exclude rs1", 1).stderr
