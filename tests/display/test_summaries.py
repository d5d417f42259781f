import unicodedata

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import vsusp
from vsusp._utils.text import (
    escape_control_characters,
    format_common_precision,
    format_number,
    format_percentages,
    format_table,
)


@given(st.text(st.characters()))
def test_escape_removes_control_characters(text):
    assert not {
        unicodedata.category(character) for character in escape_control_characters(text)
    } & {
        "Cc",
        "Cs",
        "Zl",
        "Zp",
    }


@given(st.floats(-1e300, 1e300).filter(lambda value: abs(value) > 1e-300))
def test_format_number_keeps_three_significant_digits(value):
    assert float(format_number(value).replace(",", "")) == pytest.approx(value, rel=5.1e-3, abs=0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([4.2412, -3e-14, 8.421], "4.24 0 8.42"),
        ([10000.012, 10000.01, 10000.02], "10,000.012 10,000.010 10,000.020"),
        ([-2.345e-9, -3e-9, 1e-9], "-2.35e-09 -3e-09 1e-09"),
        ([0.54, -0.001, 1.11], "0.54 0.00 1.11"),
        ([1954, 2001], "1954 2001"),
    ],
)
def test_format_common_precision(values, expected):
    assert format_common_precision(np.array(values)) == expected.split()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.1, 0.3], ["10%", "30%"]),
        ([0.1234, 0.1181], ["12.3%", "11.8%"]),
        ([0.001, 0.004], ["0.1%", "0.4%"]),
        ([0.0, 1.0], ["under 0.1%", "over 99.9%"]),
    ],
)
def test_format_percentages_distinguishes_close_values(values, expected):
    assert format_percentages(values) == expected


def test_format_table_aligns_wide_characters_and_counts_omitted_rows():
    lines = format_table(
        {"name": ["遺伝子", "e\u0301", "z"], "x": [1.5, np.nan, 0]}, max_rows=2
    ).splitlines()
    assert [cell_len(line) for line in lines[:3]] == [12, 12, 12]
    assert lines[2].endswith("n/a") and lines[3] == "… and 1 more"


def test_to_frame_matches_draw_statistics(fit):
    frame, draws = fit.to_frame(interval=0.8), fit.pooled_draws()
    assert tuple(frame.index) == fit.feature_names
    expected = [draws.mean(0), draws.std(0, ddof=1), *np.quantile(draws, [0.1, 0.9], axis=0)]
    np.testing.assert_allclose(frame[["mean", "sd", "lower", "upper"]].T, expected, atol=1e-12)
    assert list(frame.variable).count("site") == 2
    np.testing.assert_array_equal(frame.inclusion_probability, fit.select().inclusion_probability)


def test_summary_sorts_by_evidence(fit):
    lines = fit.summary(interval=0.5).splitlines()
    assert lines[3].split()[:6] == ["variable", "inclusion", "mean", "sd", "25%", "75%"]
    assert [line.split()[0] for line in lines[4:6]] == ["a", "b"]
    assert lines[4].split()[4] == format_number(fit.to_frame(0.5).lower["a"])


def test_wide_fit_summary_is_truncated(wide_fit):
    lines = wide_fit.summary().splitlines()
    assert len(lines) < 35 and max(map(len, lines)) <= 120
    assert [line.split()[0] for line in lines[4:6]] == ["x4322", "x78"]
    assert "4,980 more" in wide_fit.summary() and "4,980 more" in wide_fit._repr_html_()


@pytest.mark.parametrize("options", [{"interval": 95}, {"interval": None}, {"most": 0}])
def test_summary_error_names_invalid_option(fit, options):
    with pytest.raises(vsusp.OptionError, match=next(iter(options))):
        fit.summary(**options)


def test_names_escaped_in_text_and_html(unsafe_names_fit):
    selection = unsafe_names_fit.select()
    for text in (
        unsafe_names_fit.summary(),
        repr(selection),
        unsafe_names_fit.diagnostics().summary(most=None),
    ):
        assert "\x1b" not in text and "\u202e" not in text and r"\x1b[2J" in text
    for html in (unsafe_names_fit._repr_html_(), selection._repr_html_()):
        assert "&lt;img src=x" in html
        assert not any(tag in html for tag in ("<img", "<script", "<b>", "<hr>", "<i>"))


def test_empty_selection_repr_and_html(null_fit):
    selection = null_fit.select()
    assert repr(selection) == "<Selection by default, 0 of 8 variables>"
    assert "0 of 8" in selection._repr_html_()


def test_recomputed_convergence_matches_recorded(fit, horseshoe_fit):
    assert fit.converged and not horseshoe_fit.converged
    assert "NOT converged" in horseshoe_fit.summary() and "NOT" not in fit.summary() + repr(fit)
    for original in (fit, horseshoe_fit):
        without_metadata = attrs.evolve(
            original, posterior=attrs.evolve(original.posterior, metadata={})
        )
        assert without_metadata.convergence == original.metadata["convergence"]


def test_summary_from_draws_only():
    fit = vsusp.from_draws(np.arange(6.0).reshape(3, 2))
    assert "cannot be judged" in fit.summary() and "intercept" not in fit.summary()
    assert not fit.converged
    assert list(fit.to_frame()["mean"]) == [2, 3]
