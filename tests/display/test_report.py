import csv
import html
import io
import json
import re
import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vsusp
from vsusp.priors import Horseshoe
from vsusp.report import Analysis, csv_text, write_report

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")


def read_sections(path):
    """Return the text of each section by id, in page order."""
    matches = re.findall(r'<section id="(\w+)">(.*?)</section>', path.read_text("utf-8"), re.S)
    return {
        name: " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
        for name, body in matches
    }


@pytest.fixture
def render_report(tmp_path):
    return lambda fit, *arguments: read_sections(
        fit.report(tmp_path / "report.html", *arguments)[0]
    )


def test_report_section_order_and_content(fit, table, render_report):
    page = render_report(fit)
    order = (
        "answer effects evidence alternatives agreement prediction check convergence data methods"
    )
    assert list(page) == order.split()
    assert page["answer"].startswith("4 of the 8 variables stand out for predicting price.")
    assert re.search(r"a copy \(0\.9\d\)", page["alternatives"])
    assert "They did." in page["convergence"] and "Mitchell" in page["methods"]
    assert f"{table.price.std(ddof=0):.2f} with no variables" in page["prediction"]


def test_effect_example_matches_submodel_prediction(fit, table, render_report):
    answer = render_report(fit)["answer"].replace("−", "-").replace(",", "")
    pattern = r"b ▼ As it goes from (\S+) to (\S+) the predicted price falls from (\S+) to (\S+)\."
    low, high, *stated = map(float, re.search(pattern, answer).groups())
    predicted = [fit.select().predict(table.assign(b=b)).mean.mean() for b in (low, high)]
    np.testing.assert_allclose(stated, predicted, atol=0.06)
    west = float(re.search(r"(\S+) for west", answer)[1])
    expected = fit.select().predict(table.assign(site="west")).mean.mean()
    assert west == pytest.approx(expected, abs=0.06)


def test_methods_mention_background_only_if_present(fit, horseshoe_fit, render_report):
    assert "background of many small effects" in render_report(fit)["methods"]
    assert "background" not in render_report(horseshoe_fit)["methods"]


def test_treatment_listed_first_with_many_forced_variables(quick_fit, render_report):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(150, 33))).add_prefix("c")
    data["dose"] = data.c0 + rng.normal(size=150)
    data["y"] = 2 * data.dose + rng.normal(size=150)
    fit = quick_fit(data, "y", treatment="dose", always=list(data.columns[:30]))
    page, effects = render_report(fit), fit.select().effects()
    assert (effects.role["dose"], effects.role["c0"]) == ("treatment", "adjusted for")
    stated = re.search(r"of the treatment dose , with its 95% interval, is (\S+)", page["answer"])
    assert float(stated[1]) == pytest.approx(effects.estimate["dose"], abs=0.005)
    assert "double selection" in page["methods"] and "c32" in page["evidence"]
    for summary in (fit.summary(), fit.select().summary()):
        assert re.search(r"^treatment .*\ndose ", summary, re.M)


def test_report_explains_marginal_rules_omitting_credible_set(render_report):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1)) + 0.01 * rng.normal(size=(100, 3))
    fit = vsusp.from_draws(np.eye(3)[np.arange(300) % 3], X=X, y=X[:, 0] + rng.normal(size=100))
    answer = render_report(fit, ["credible_sets", "mpm", "fdr"])["answer"]
    assert re.search(r"leave out (x\d)\. That is to be expected of \1, whose evidence is", answer)
    assert re.search(r"x\d or x\d could stand in for it", answer)


def test_zscore_report_states_units_and_omits_row_claims(render_report):
    fit = vsusp.fit_zscores([9.0, 0.5, -1.0], np.eye(3), n=5000, draws=50, random_state=1)
    page = render_report(fit)
    assert "for predicting the response" in page["answer"]
    assert "For z-scores, they are standard deviations" in page["effects"]
    assert "chosen from the response" not in page["methods"]


def test_unconverged_report_is_marked_provisional(horseshoe_fit, render_report):
    page = render_report(horseshoe_fit)
    assert page["answer"].startswith("Treat this answer as provisional.")
    assert "inclusion probability" not in page["evidence"]


def test_report_with_empty_selection(null_fit, render_report):
    assert "No single one of the 8 variables stands out" in render_report(null_fit)["answer"]


def test_report_with_one_variable_and_one_draw(quick_fit, table, render_report):
    page = render_report(quick_fit(table[["a", "price"]], "price", draws=1, chains=1))
    assert "The one variable stands out" in page["answer"] and "n/a" in page["convergence"]


def test_report_omits_direction_for_interaction(quick_fit, table, render_report):
    data = table.assign(price=table.a * (2 + 3 * table.c) + table.f / 10)
    answer = render_report(quick_fit(data, formula="price ~ a * c"))["answer"]
    assert answer.count("part of an interaction") >= 2 and "▲" not in answer


def test_report_flags_uncertain_sign(render_report):
    fit = vsusp.from_draws(np.random.default_rng(0).normal([5, 0.5], 1, size=(2, 200, 2)))
    answer = render_report(fit, {"name": "top", "count": 2})["answer"]
    assert "x1 ▲" in answer and "x2 ▲" not in answer
    assert answer.count("The direction is uncertain") == 1


def test_report_marks_shared_evidence_for_duplicates(quick_fit, table, render_report):
    page = render_report(quick_fit(table.assign(copy=table.a), "price"))
    assert re.search(
        r"(a|copy) could stand in for it.*Very strong evidence, shared", page["answer"]
    )


@pytest.mark.parametrize(
    ("likelihood", "response", "pattern"),
    [
        ("logistic", "sold", r"predicted probability rises from .*\d%.* a coin would"),
        ("negative_binomial", "count", "rises from .* misses count .* Deviance"),
        ("student_t", "price", "predicted price rises .* misses price"),
        ("survival", ("time", "seen"), r"risk of the event by time \S+ falls .* right order"),
    ],
)
def test_report_wording_matches_likelihood(
    quick_fit, table, render_report, likelihood, response, pattern
):
    rng = np.random.default_rng(0)
    data = table[["a", "d"]].assign(
        sold=np.where(table.a + rng.normal(size=120) > 0, "yes", "no"),
        count=rng.poisson(np.exp(1 + table.a / 2)),
        price=table.price,
        time=np.exp(table.a + rng.normal(size=120)),
        seen=rng.random(120) < 0.8,
    )
    fit = quick_fit(data[["a", "d", *np.atleast_1d(response)]], response, likelihood=likelihood)
    page = render_report(fit)
    assert re.search(pattern, f"{page['answer']} {page['prediction']}")
    assert fit.likelihood.description in page["methods"]


def test_report_scores_submodel_on_held_out_rows(quick_fit, table, render_report):
    data = table.assign(train=np.arange(120) < 90)
    fit = quick_fit(data, "price", split="train", always=["d"])
    page, held_out = render_report(fit), table[90:]
    rmse = np.sqrt(np.mean((fit.select().predict(held_out).mean - held_out.price) ** 2))
    assert "Test data, 30 rows" in page["prediction"]
    assert f"default {fit.select().count} {rmse:#.3g}" in page["prediction"]
    assert f"selected variables typically misses price by {rmse:#.3g}" in page["answer"]
    assert "After adjusting for d," in page["answer"]


def test_report_headline_omits_unreliable_loo(quick_fit, fit, render_report):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 200))
    wide_fit = quick_fit(X, X.sum(axis=1), prior="ridge")
    assert (
        "is not known" in render_report(wide_fit)["answer"]
        and "typically" not in render_report(wide_fit)["answer"]
    )
    assert "typically misses" in render_report(fit)["answer"]


def test_report_from_draws_and_summary_statistics(table, render_report):
    draws = np.random.default_rng(0).normal([5, 0, 0], 0.5, size=(2, 100, 3))
    page = render_report(vsusp.from_draws(draws))
    assert "go with a higher predicted response" in page["answer"] and "data" not in page
    X = (table[["a", "d"]] - table[["a", "d"]].mean()).to_numpy()
    y = (table.price - table.price.mean()).to_numpy()
    fit = vsusp.fit_summary(X.T @ X, X.T @ y, y @ y, 120, draws=100, n_jobs=1, random_state=1)
    assert "not assessed" in render_report(fit)["prediction"]


def test_report_describes_plugin_from_docstring(quick_fit, table, render_report):
    @attrs.frozen
    class CustomPrior(Horseshoe):
        """Tails of my own.

        Details.
        """

        name = "mine"

    methods = render_report(quick_fit(table, "price", prior=CustomPrior(), draws=20))["methods"]
    assert "the prior “mine” (Tails of my own)" in methods and "Carvalho" not in methods


def test_multi_fit_report_and_tables(fit, horseshoe_fit, tmp_path):
    analyses = [
        Analysis.of(fit, ["mpm", "fdr"]),
        Analysis.of(horseshoe_fit, "savs", horseshoe_fit.loo()),
    ]
    files = write_report(
        tmp_path / "a.b.html", analyses, comparison=vsusp.compare([fit, horseshoe_fit])
    )
    assert sorted(tmp_path.iterdir()) == sorted(files)
    assert "horseshoe: savs" in read_sections(files[0])["agreement"]
    record = json.loads((tmp_path / "a.b.json").read_text(), parse_constant=pytest.fail)
    assert record["selected"] == list(fit.select("mpm").selected_names)
    stored = pd.read_csv(tmp_path / "a.b-coefficients.csv")
    np.testing.assert_allclose(
        stored["mean"], [*fit.coefficients, *horseshoe_fit.coefficients], 1e-12
    )
    assert stored.inclusion_probability.isna().tolist() == [False] * 9 + [True] * 9


def test_wide_fit_report_size_is_bounded(wide_fit, tmp_path):
    (page,) = wide_fit.report(tmp_path / "wide.html", tables=False)
    assert (
        page.stat().st_size < 60_000 and "4,975 more variables" in read_sections(page)["evidence"]
    )


def test_names_escaped_in_csv_and_verbatim_in_json(unsafe_names_fit, tmp_path):
    _, record, *tables = unsafe_names_fit.report(tmp_path / "report.html")
    assert json.loads(record.read_text())["selected"] == list(
        unsafe_names_fit.select().selected_names
    )
    for path in tables:
        cells = pd.read_csv(path).to_numpy().ravel().tolist()
        texts = [cell for cell in cells if isinstance(cell, str)]
        assert not [text for text in texts if text.startswith(tuple("=@-+"))]
        assert "'=SUM(A1)" in cells or "performance" in path.name


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_csv_preserves_numbers_and_escapes_formulas(text, value):
    written = csv_text({"name": [text], "value": np.array([value])})
    _, (name, number) = csv.reader(io.StringIO(written, newline=""), quoting=csv.QUOTE_NONNUMERIC)
    assert number == value and name in (text, f"'{text}")
    assert not name.lstrip().startswith(tuple("=+-@"))


def test_failed_write_preserves_existing_report(fit, tmp_path, monkeypatch):
    (page := tmp_path / "report.html").write_text("earlier")

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        fit.report(page)
    assert page.read_text() == "earlier" and list(tmp_path.iterdir()) == [page]


def test_report_rejects_invalid_arguments(fit, null_fit, tmp_path):
    with pytest.raises(vsusp.OptionError, match=r"\.html"):
        fit.report(tmp_path / "data.json")
    with pytest.raises(vsusp.OptionError, match="this fit"):
        fit.report(tmp_path / "report.html", null_fit.select())
    with pytest.raises(vsusp.OptionError, match="evaluations"):
        fit.report(tmp_path / "report.html", evaluations="loo")


def test_report_does_not_import_matplotlib():
    code = "import sys, vsusp.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_report_shows_most_frequent_factor_levels(render_report):
    levels = np.repeat(list("abcdefgh"), [1, 1, 2, 30, 20, 20, 20, 20])
    y = 10 * np.unique(levels, return_inverse=True)[1] + np.random.default_rng(0).normal(size=114)
    fit = vsusp.fit(pd.DataFrame({"roof": levels, "y": y}), "y", draws=200, random_state=0)
    matches = re.findall(r"([\d.]+) for ([a-h])\b", render_report(fit)["answer"])
    assert [level for _, level in matches] == list("defgh")
    assert [float(value) for value, _ in matches] == pytest.approx([30, 40, 50, 60, 70], abs=1)
