"""Value labels, status columns, ordinal labels and times of day."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import vsusp
from vsusp import DataError
from vsusp.data.design.build import DataOptions, build_design
from vsusp.data.files import read_table
from vsusp.registry import resolve_plugin
from vsusp.sklearn import VsuspClassifier

ROW_COUNT = 200
NONRESPONSE = {97: "Refused", 98: "Don't know"}
REGIONS = {1: "north", 2: "east", 3: "south"}
HEALTH = {1: "poor", 2: "fair", 3: "good", 4: "excellent"}
SHORT_FIT = {"draws": 200, "chains": 2, "n_jobs": 1, "random_state": 1}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(ROW_COUNT)
    return pd.DataFrame({"x": x, "y": x + rng.standard_normal(ROW_COUNT)})


@pytest.fixture(params=[".dta", ".sav"])
def write_file(request, tmp_path):
    writer = pyreadstat.write_dta if request.param == ".dta" else pyreadstat.write_sav

    def write_labelled(frame, **labels):
        path = tmp_path / f"data{request.param}"
        writer(frame, path, variable_value_labels=labels)
        return path

    return write_labelled


def repeat_values(values):
    return np.resize(values, ROW_COUNT)


def make_design(data, response="y", **options):
    return build_design(data, response, DataOptions(**options))


def prepare_outcome(data, response, name="auto", **options):
    design = make_design(data, response)
    return resolve_plugin("likelihood", name, **options).resolve(design).prepare(design.outcome)


def add_status(frame, name, values):
    return frame.assign(y=np.exp(frame.y), **{name: repeat_values(values)})


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (range(18, 96), NONRESPONSE),
        (range(50, 97), {97: "Verweigert", 98: "Weiß nicht"}),
        (range(11), {-1: "keine Angabe", -2: "trifft nicht zu"}),
        (range(1, 6), {8: "ne sait pas", 9: "sans réponse"}),
    ],
)
def test_missing_codes_raise_until_listed(frame, write_file, values, labels, as_frame, by_label):
    frame["score"] = repeat_values([*labels, *values])
    path = write_file(frame, score=labels)
    data = read_table(path) if as_frame else path
    with pytest.raises(DataError, match=r"'score' has .*missing_values") as raised:
        make_design(data)
    assert all(text in str(raised.value) for text in labels.values())
    missing_values = {"score": list(labels.values() if by_label else labels)}
    design = make_design(data, missing_values=missing_values, missing="drop")
    np.testing.assert_array_equal(design.X, frame[~frame.score.isin(labels)][["x", "score"]])
    np.testing.assert_array_equal(
        make_design(data, missing_values={"score": []}).X[:, 1], frame.score
    )
    assert make_design(data, exclude="score").variables.names == ("x",)


def test_missing_codes_raise_in_response_and_new_rows(frame, write_file):
    frame["age"] = repeat_values(range(18, 96))
    encoder = make_design(write_file(frame, age=NONRESPONSE)).encoder
    frame.loc[0, "age"] = 97
    for rows in frame, frame[:1]:
        with pytest.raises(DataError, match=r"97 \('Refused'\)"):
            encoder.encode(write_file(rows, age=NONRESPONSE))
    with pytest.raises(DataError, match=r"97 \('Refused'\)"):
        make_design(write_file(frame, age=NONRESPONSE), "age")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (range(1, 8), {1: "low", 4: "neutral", 7: "high"}),
        (range(-3, 4), {-3: "against", 3: "for"}),
        (range(60, 100), {99: "99 or over"}),
    ],
)
def test_labelled_scale_points_are_numbers(frame, write_file, values, labels):
    frame["score"] = repeat_values(values)
    design = make_design(write_file(frame, score=labels))
    np.testing.assert_array_equal(design.X[:, 1], frame.score)
    labelled_rows = frame[frame.score.isin(labels)]
    encoded = design.encoder.encode(write_file(labelled_rows, score=labels))
    np.testing.assert_array_equal(encoded[:, 1], labelled_rows.score)


def test_spss_measure_and_user_missing_values(frame, tmp_path):
    frame["region"], frame["health"] = repeat_values(range(1, 8)), repeat_values([4, 2, 9, 1, 3])
    frame["count"] = repeat_values([0, 8, 9])
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "data.sav",
        variable_value_labels={"region": REGIONS, "health": HEALTH, "count": {8: "a", 9: "b"}},
        variable_measure={"region": "nominal", "health": "ordinal"},
        missing_ranges={"health": [9], "count": [{"lo": 8, "hi": 9}]},
    )
    table = read_table(path)
    assert table.region.cat.categories.tolist() == [*REGIONS.values(), "4", "5", "6", "7"]
    assert (table["count"].dtype, table["count"].max()) == (float, 0)
    outcome = prepare_outcome(table.drop(columns="count"), "health")
    assert outcome.labels == tuple(HEALTH.values())
    np.testing.assert_array_equal(outcome.y, frame.health[frame.health < 9] - 1)


def test_unlabelled_code_is_level(frame, write_file):
    frame["region"] = repeat_values([1, 2, 3])
    frame.loc[5, "region"] = 7
    design = make_design(write_file(frame, region=REGIONS))
    assert design.encoder.levels["region"] == ("north", "east", "south", "7")
    for rows in slice(3, 6), slice(5, 6), slice(1, 2):
        encoded = design.encoder.encode(write_file(frame[rows], region=REGIONS))
        np.testing.assert_array_equal(encoded, design.X[rows])


@pytest.mark.parametrize("new_codes", [[7], [5, 6, 7, 8]])
def test_unlabelled_code_in_new_rows_does_not_affect_other_rows(frame, write_file, new_codes):
    frame["region"] = repeat_values([1, 2, 3])
    design = make_design(write_file(frame, region=REGIONS))
    new_rows = frame[: 3 + len(new_codes)].assign(region=[1, 2, 3, *new_codes])
    with pytest.warns(vsusp.VsuspWarning, match=f"has '{new_codes[0]}'"):
        encoded = design.encoder.encode(write_file(new_rows, region=REGIONS))
    np.testing.assert_array_equal(encoded[:3], design.X[:3])


def test_factor_trained_on_codes_accepts_labelled_rows(frame, write_file):
    frame["region"] = repeat_values([1, 2, 3])
    design = make_design(frame, factors="region")
    encoded = design.encoder.encode(write_file(frame, region=REGIONS))
    np.testing.assert_array_equal(encoded, design.X)


def test_codes_order_ordinal_response(frame, write_file):
    frame["y"] = repeat_values([3, 1, 4, 2])
    path = write_file(frame, y=HEALTH)
    for options in {}, {"levels": [1, 2, 3, 4]}:
        outcome = prepare_outcome(path, "y", "ordinal", **options)
        assert outcome.labels == tuple(HEALTH.values())
        np.testing.assert_array_equal(outcome.y, frame.y - 1)
    with pytest.raises(DataError, match="codes give their order, name the likelihood 'ordinal'"):
        prepare_outcome(path, "y")
    frame.loc[0, "y"] = 97
    with pytest.raises(DataError, match=r"97 \('Refused'\).*missing_values"):
        prepare_outcome(write_file(frame, y=HEALTH | NONRESPONSE), "y", "ordinal")


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_code_one_is_binary_event(frame, write_file, tmp_path):
    frame["y"] = (frame.y > 0).astype(int)
    path = write_file(frame, y={0: "dead", 1: "alive"})
    expected = vsusp.fit(frame, "y", **SHORT_FIT).coefficients
    vsusp.fit(path, "y", **SHORT_FIT).save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.coefficients, expected)
    assert loaded.likelihood.event == "alive"
    table = read_table(path)
    np.testing.assert_array_equal(prepare_outcome(table, "y", event=0).y, 1 - frame.y)
    classifier = VsuspClassifier(**SHORT_FIT).fit(table[["x"]], table.y)
    assert classifier.event_ == "alive"


@pytest.mark.parametrize(
    ("labels", "options", "event_code"),
    [
        ({0: "in remission", 1: "relapsed"}, {}, 1),
        ({0: "lebt", 1: "verstorben"}, {}, 1),
        ({0: "died", 1: "Censored"}, {}, 0),
        ({1: "alive", 2: "dead"}, {}, 2),
        ({0: "alive", 1: "transplant", 2: "dead"}, {"event": 2}, 2),
        ({0: "dead", 1: "alive"}, {"event": "dead"}, 0),
    ],
)
def test_labelled_status_determines_event(frame, write_file, labels, options, event_code):
    frame = add_status(frame, "status", list(labels))
    outcome = prepare_outcome(write_file(frame, status=labels), ("y", "status"), **options)
    np.testing.assert_array_equal(outcome.y[:, 1], frame.status == event_code)


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_labelled_status_survives_storage(frame, write_file, tmp_path):
    frame = add_status(frame, "status", [0, 1, 1])
    path = write_file(frame, status={0: "well", 1: "relapsed"})
    vsusp.fit(path, ("y", "status"), **SHORT_FIT).save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert loaded.likelihood.event == "relapsed"
    expected = vsusp.fit(frame, ("y", "status"), **SHORT_FIT).coefficients
    np.testing.assert_allclose(loaded.coefficients, expected)


def test_formula_response_compares_codes(frame, write_file):
    frame = add_status(frame, "status", [1, 2])
    path = write_file(frame, status={1: "well", 2: "relapsed"})
    design = make_design(path, None, formula="Surv(y, status == 2) ~ x")
    np.testing.assert_array_equal(design.outcome.y[:, 1], frame.status == 2)


def test_classifier_accepts_missing_values_by_code(frame, write_file):
    frame["y"] = repeat_values([0, 1, 97])
    table = read_table(write_file(frame, y={0: "no", 1: "yes"} | NONRESPONSE))
    classifier = VsuspClassifier(missing_values={"y": [97]})
    np.testing.assert_array_equal(classifier._find_observed(table.y), frame.y < 97)


def test_status_labels_contradicting_codes_raise(frame, write_file):
    path = write_file(add_status(frame, "status", [0, 1]), status={0: "dead", 1: "alive"})
    with pytest.raises(DataError, match=r"1 \('alive'\).*`event`"):
        prepare_outcome(path, ("y", "status"))


@pytest.mark.parametrize("likelihood", ["auto", "cox", "survival"])
@pytest.mark.parametrize("name", ["CNSR", "censored", "os_cens", "isCensored", "Censored (1=yes)"])
@pytest.mark.parametrize("values", [[0, 0, 1], [False, False, True], ["no", "no", "yes"]])
def test_censoring_indicator_requires_event(frame, name, values, likelihood):
    frame = add_status(frame, name, values)
    with pytest.raises(DataError, match=r"marks censored times.*`event`"):
        prepare_outcome(frame, ("y", name), likelihood)
    outcome = prepare_outcome(frame, ("y", name), likelihood, event=0)
    np.testing.assert_array_equal(outcome.y[:, 1], frame[name] == values[0])


@pytest.mark.parametrize("status", ["CNSR == 0", "1 - CNSR", "uncensored", "not_censored"])
def test_negated_censoring_indicator_is_event(frame, status):
    frame = add_status(frame, "CNSR", [0, 0, 1])
    frame["uncensored"] = frame["not_censored"] = 1 - frame.CNSR
    design = make_design(frame, None, formula=f"Surv(y, {status}) ~ x")
    outcome = resolve_plugin("likelihood", "auto").resolve(design).prepare(design.outcome)
    np.testing.assert_array_equal(outcome.y[:, 1], frame.uncensored)


@pytest.mark.parametrize(
    "levels",
    [
        ["1 day", "3 days", "2 weeks"],
        ["3 hours", "1 week", "2 months"],
        ["2 per month", "1 per week", "3 per week"],
        ["1 Tag", "3 Tage", "2 Wochen"],
        ["10", "20", "1 year"],
    ],
)
def test_ordinal_labels_in_mixed_units_require_levels(frame, levels):
    frame["y"] = repeat_values(levels)
    with pytest.raises(DataError, match="`levels`"):
        prepare_outcome(frame, "y", "ordinal")
    outcome = prepare_outcome(frame, "y", "ordinal", levels=levels)
    np.testing.assert_array_equal(outcome.y, repeat_values([0, 1, 2]))


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "2 days", "10+ days"],
        ["1 never", "2 monthly", "3 daily"],
        ["1st", "2nd", "3rd", "4th", "5th"],
    ],
)
def test_ordinal_ranks_and_quantities_in_one_unit_are_ordered(frame, levels):
    frame["y"] = pd.Categorical(repeat_values(levels), levels[::-1])
    assert prepare_outcome(frame, "y", "ordinal").labels == tuple(levels)


@pytest.mark.parametrize("pattern", ["{:02}:{:02}", "{}:{:02}", "{}:{:02} PM"])
def test_hours_and_minutes_are_times(frame, pattern):
    frame["arrival"] = repeat_values([pattern.format(1 + k % 12, k) for k in range(60)])
    frame["dilution"] = repeat_values(["1:10", "1:20", "1:40"])
    design = make_design(frame)
    assert design.variables.names == ("x", "dilution")
    assert any("'arrival': dates or times" in note for note in design.notes)
