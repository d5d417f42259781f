"""Random effects whose covariance between rows is a kinship matrix."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import vsusp
from vsusp.cli import main
from vsusp.data.files.square_matrices import read_square_matrix

IDS = [f"a{number}" for number in range(120)]
K = np.kron(np.eye(20), np.full((6, 6), 0.8)) + 0.2 * np.eye(120)
LABELED_K = pd.DataFrame(K, IDS, IDS)


@pytest.fixture(scope="module")
def animal_data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=["x", "v", "w"])
    genetic_effects = 2 * np.linalg.cholesky(K) @ rng.normal(size=120)
    return table.assign(y=table.x + genetic_effects + 0.7 * rng.normal(size=120))


@pytest.fixture(scope="module")
def kinship_fit(animal_data, fit_model):
    return fit_model(animal_data, "y", kinship=K)


def test_block_kinship_matches_random_intercept(clinic_data, clinic_fit, fit_model):
    same_clinic = (clinic_data.clinic.to_numpy()[:, None] == clinic_data.clinic.to_numpy()).astype(
        float
    )
    fit = fit_model(clinic_data, "y", exclude="clinic", kinship=7 * same_clinic)
    sds = [
        np.median(*(component.sd for component in model.posterior.components.values()))
        for model in (fit, clinic_fit)
    ]
    assert sds[0] == pytest.approx(sds[1], rel=0.03)
    np.testing.assert_allclose(fit.predict().mean, clinic_fit.predict().mean, atol=0.05)


def test_kinship_labels_matched_in_any_order(animal_data, kinship_fit, fit_model):
    order = np.random.default_rng(0).permutation(120)
    shuffled, expected = LABELED_K.iloc[order, order[::-1]], kinship_fit.predict().mean
    for table in (animal_data.assign(id=IDS), animal_data.set_axis(IDS)):
        fit = fit_model(table, "y", kinship=shuffled)
        assert fit.variable_names == ("x", "v", "w")
        np.testing.assert_allclose(fit.predict(table[::-1]).mean[::-1], expected, atol=0.15)


def test_relatives_predicted_by_conditional_mean(animal_data, fit_model):
    train = np.arange(120) % 6 > 0
    fit = fit_model(animal_data[train], "y", kinship=K[np.ix_(train, train)])
    effects, K_cross = fit.group_effects()["mean"].to_numpy(), K[np.ix_(~train, train)]
    unrelated = fit.predict(animal_data[~train])
    conditional = fit.predict(animal_data[~train], kinship=K_cross)
    expected = K_cross @ np.linalg.solve(K[np.ix_(train, train)], effects)
    np.testing.assert_allclose(conditional.mean - unrelated.mean, expected, atol=1e-6)
    assert (conditional.upper - conditional.lower < 0.7 * (unrelated.upper - unrelated.lower)).all()
    assert (
        fit.evaluate(animal_data[~train], kinship=K_cross).elpd
        > fit.evaluate(animal_data[~train]).elpd
    )

    table = animal_data.assign(id=IDS)
    for matrix, supplied in [(LABELED_K, None), (LABELED_K.loc[train, train], LABELED_K)]:
        by_label = fit_model(table[train], "y", kinship=matrix).predict(
            table[~train], kinship=supplied
        )
        np.testing.assert_allclose(by_label.mean, conditional.mean, atol=0.15)


def test_kinship_improves_held_out_predictions(animal_data, kinship_fit, fit_model):
    assert kinship_fit.cross_validate(folds=4).scores["rmse"] < 1.5
    assert (
        fit_model(animal_data, "y", kinship=K, split=np.arange(120) % 3 > 0)
        .evaluate()
        .scores["rmse"]
        < 1.5
    )
    assert fit_model(animal_data, "y").loo().scores["rmse"] > 1.7


def test_kinship_fit_save_load_round_trip(animal_data, kinship_fit, tmp_path):
    kinship_fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    first, second = (fit.predict(animal_data[:9], kinship=K[:9]) for fit in (kinship_fit, loaded))
    np.testing.assert_array_equal(first.upper, second.upper)
    assert loaded.cross_validate(folds=2).elpd == pytest.approx(
        kinship_fit.cross_validate(folds=2).elpd
    )


def make_modified_kinship(row, column, value, symmetric=True):
    matrix = K.copy()
    matrix[row, column] = value
    matrix[column, row] = value if symmetric else matrix[column, row]
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (K[:100, :100], "has 100 rows, but the data have 120"),
        (K[:, :100], "must be square"),
        (K[0], "rows and columns"),
        (make_modified_kinship(0, 9, 2), "not positive semi-definite"),
        (1 - K, "not a distance"),
        (make_modified_kinship(0, 9, 0.3, symmetric=False), "not symmetric: row 1, column 10"),
        (make_modified_kinship(2, 4, np.nan), "missing or infinite value in row 3, column 5"),
        (np.ones((120, 120)), "same value everywhere"),
        (np.eye(120), "not identifiable from the noise"),
        (LABELED_K.iloc[1:, 1:], "lacks 'a0'"),
        (LABELED_K.rename(index={"a1": "a0"}), "'a0' more than once"),
        (LABELED_K.add_prefix("b").add_prefix("b", axis=0), "kinship_id"),
        (np.broadcast_to(0.0, (20_000, 20_000)), "the limit"),
        ("absent.csv", "Cannot read 'absent.csv'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_kinship_matrix_rejected(animal_data, fit_model, matrix, message):
    with pytest.raises(vsusp.DataError, match=message):
        fit_model(animal_data.assign(id=IDS), "y", kinship=matrix)


def test_rounded_singular_kinship_accepted(animal_data, fit_model):
    markers = np.random.default_rng(0).normal(size=(120, 30))
    assert fit_model(animal_data, "y", kinship=np.round(markers @ markers.T / 30, 2)).converged


@pytest.mark.parametrize("labels", [list("abc"), ["007", "1.10", "3"]])
@pytest.mark.parametrize(
    "csv_options",
    [
        {},
        {"index": False},
        {"sep": " ", "index_label": False},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "index_label": "id"},
        {"sep": "\t", "index": False, "header": False},
    ],
)
def test_kinship_file_read_with_or_without_labels(tmp_path, labels, csv_options):
    pd.DataFrame(K[:3, :3], labels, labels).to_csv(tmp_path / "k.txt", **csv_options)
    actual = read_square_matrix(tmp_path / "k.txt", "kinship")
    np.testing.assert_allclose(actual, K[:3, :3])
    assert "header" in csv_options or actual.index.tolist() == actual.columns.tolist() == labels


def test_cli_reads_kinship_file(animal_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    animal_data.assign(id=range(1, 121)).to_csv("data.csv", index=False)
    pd.DataFrame(K, range(1, 121), range(1, 121)).to_csv("k.csv")
    command = "fit data.csv -r y --kinship k.csv --kinship-id id --seed 0 --n-jobs 1 -o out"
    stdout = CliRunner().invoke(main, command, catch_exceptions=False).stdout
    assert "Selected: x\n" in stdout
    assert "Random effects of kinship" in stdout
    (spec,), (fit_path,) = tmp_path.glob("out/*.yaml"), tmp_path.glob("out/*.nc")
    assert CliRunner().invoke(main, ["run", str(spec), "--check"]).exit_code == 0
    CliRunner().invoke(
        main, ["predict", str(fit_path), "data.csv", "--kinship", "k.csv", "-o", "p.csv"]
    )
    assert np.corrcoef(pd.read_csv("p.csv")["mean"], animal_data.y)[0, 1] > 0.9
