import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import vsusp
from vsusp import plots
from vsusp.plots.canvas import BLUE
from vsusp.selectors import Selection, Selector, rules_for

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")


@pytest.fixture(autouse=True)
def headless_backend():
    matplotlib.use("agg")
    settings = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == settings


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def get_highlighted_labels(ax):
    bars = zip(get_row_labels(ax), ax.patches, strict=True)
    return {name for name, bar in bars if to_hex(bar.get_facecolor()) == BLUE}


def test_coefficient_plot_sorts_by_standardized_magnitude(fit):
    ax = vsusp.plot_coefficients(fit, interval=0.8)
    assert get_row_labels(ax)[:2] == ["a", "b"]
    column = fit.feature_names.index("b")
    draws = fit.pooled_draws()[:, column] * fit.design.X[:, column].std()
    lines, points = ax.collections
    np.testing.assert_allclose(lines.get_segments()[1][:, 0], np.quantile(draws, [0.1, 0.9]))
    assert points.get_offsets()[1, 0] == pytest.approx(draws.mean())
    unstandardized_order = [
        fit.feature_names[index] for index in np.argsort(-np.abs(fit.coefficients))
    ]
    assert (
        get_row_labels(vsusp.plot_coefficients(fit, standardized=False))
        == unstandardized_order
        != get_row_labels(ax)
    )


def test_forced_variable_is_not_highlighted(quick_fit, table):
    selection = quick_fit(table, "price", always="d").select()
    assert "d" not in get_row_labels(selection.plot("inclusion"))
    for kind in ("coefficients", "effects"):
        ax = selection.plot(kind)
        assert to_hex(ax.collections[-1].get_facecolors()[get_row_labels(ax).index("d")]) != BLUE
        assert "adjusted for" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_positions_plot_marks_credible_set_columns():
    rng = np.random.default_rng(0)
    X, draws = rng.normal(size=(50, 6)), np.zeros((100, 6))
    X[:, 4] = X[:, 1] + 0.01 * X[:, 4]
    draws[:70, 1] = draws[70:, 4] = 1
    ax = vsusp.from_draws(draws, X=X).select("credible_sets").plot("positions")
    all_points, set_points = (points.get_offsets() for points in ax.collections)
    assert len(all_points) == 6 and ax.get_legend().get_texts()[0].get_text() == "x2 or 1 more"
    np.testing.assert_allclose(set_points, [[2, 0.7], [5, 0.3]])


def test_wide_fit_plot_shows_top_and_selected_variables(wide_fit):
    ax = vsusp.plot_coefficients(wide_fit, selected=[5], most=10)
    assert (
        get_row_labels(ax)[:2] == ["x4322", "x78"]
        and "x6" in get_row_labels(ax)
        and len(get_row_labels(ax)) == 10
    )
    assert "10 of 5,000" in ax.get_title("left")
    assert get_highlighted_labels(wide_fit.select().plot()) == {"x4322", "x78"}


def test_reference_plots_match_input_values():
    draws = np.array([[0, 3, 0.1], [0, 2, 0], [0.2, 4, 0.1], [0, 3, 0.2]])
    ax = vsusp.plot_inclusion(vsusp.spike_slab(draws))
    assert get_row_labels(ax) == ["x2", "x3", "x1"]
    assert [bar.get_width() for bar in ax.patches] == [1, 0.75, 0.25]
    path = vsusp.s2m(draws + 0.01, [0.001, 0.05, 1])
    ax = vsusp.plot_tuning(path)
    assert ax.get_xscale() == "log"
    np.testing.assert_array_equal(ax.lines[0].get_data(), [path.thresholds, path.counts])


def test_trace_and_autocorrelation_plot_each_chain(fit):
    ax = vsusp.plot_trace(fit, variable="sigma2")
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], fit.sigma2_draws)
    chains = np.array([[1, -1, 1, -1], [2, 2, 2, 2]])[:, :, None]
    alternating, constant = vsusp.plot_autocorrelation(chains).lines
    np.testing.assert_allclose(alternating.get_ydata(), [1, -0.75, 0.5, -0.25])
    assert np.isnan(constant.get_ydata()).all()


@pytest.mark.parametrize("kind", plots.FIT_PLOTS)
def test_fit_plots_render_names_literally(unsafe_names_fit, kind):
    ax = unsafe_names_fit.plot(kind, **({"variable": "$\\bad{$"} if kind == "curve" else {}))
    ax.figure.savefig(io.BytesIO(), dpi=20)  # Parsed as mathtext, $\bad{$ would raise here.
    if kind in ("coefficients", "inclusion", "shrinkage", "agreement"):
        assert {"$x_1$", "$\\bad{$", "größe рост"} <= set(get_row_labels(ax))
        assert ax.get_position().width > 0.4
    assert ax.has_data() == (kind != "calibration"), "A continuous response has no risks."


def test_every_rule_plots_including_empty_selection(fit, null_fit):
    for candidate_fit in (fit, null_fit):
        for rule in rules_for(candidate_fit):
            options = {"projection": {"validate": "posterior"}}.get(rule, {})
            ax = candidate_fit.select(rule, **options).plot()
            assert ax.get_title("left") and (ax.has_data() or ax.texts), rule
            pyplot.close(ax.figure)


@pytest.mark.parametrize("field", ["path", "scores", "nothing"])
def test_plugin_rule_default_plot_follows_selection_fields(fit, field):
    path = {"penalty": [1, 0.01, 0.1], "loss": [3.0, 2, 1], "se": [1, 1, 1], "step": list("$_$")}
    fields = {"path": path, "scores": {"merit": np.arange(8.0)}}

    class CustomSelector(Selector):
        def select(self, fit):
            arguments = {field: fields[field]} if field in fields else {}
            return Selection(fit, [0], settings={"penalty": 0.1}, **arguments)

    ax = fit.select(CustomSelector()).plot()
    if field == "path":
        assert ax.get_xscale() == "log" and ax.get_ylabel() == "Loss"
        assert list(ax.lines[0].get_ydata()) == [2, 1, 3] and ax.lines[1].get_xdata()[0] == 0.1
    elif field == "scores":
        assert get_row_labels(ax)[0] == "copy" and get_highlighted_labels(ax) == {"d"}
    else:
        assert get_row_labels(ax)[0] == "a"


def test_comparison_plot_lists_best_model_first(fit, horseshoe_fit):
    comparison = vsusp.compare({"one": fit, "two": horseshoe_fit})
    ax = comparison.plot()
    assert get_row_labels(ax)[0] == comparison.best
    elpd_difference = -abs(comparison["one"].elpd - comparison["two"].elpd)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], [0, elpd_difference])


def test_supplied_axes_are_used_without_resizing(fit):
    figure, (_, ax) = pyplot.subplots(1, 2, figsize=(9, 2))
    assert vsusp.prior_shrinkage("horseshoe", 100, 8).plot(ax=ax) is ax
    assert fit.plot(ax=ax) is ax and figure.get_figheight() == 2
    assert pyplot.get_fignums() == [figure.number]


def test_save_plot_opens_no_figure(fit, tmp_path):
    plots.save_plot(tmp_path / "plot.pdf", lambda ax: fit.plot(ax=ax))
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF") and not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("tracee", {}, "Did you mean 'trace'"),
        ("trace", {"variable": 99}, "0 to 8"),
        ("trace", {"variable": "sigma"}, "Did you mean 'sigma2'"),
        ("autocorrelation", {"max_lag": -1}, "max_lag"),
        ("coefficients", {"selected": [-1]}, "selected"),
        ("coefficients", {"interval": 2}, "interval"),
        ("inclusion", {}, "spike_slab"),
    ],
)
def test_plot_rejects_invalid_options_before_opening_figure(horseshoe_fit, kind, options, message):
    with pytest.raises(vsusp.OptionError, match=message):
        horseshoe_fit.plot(kind, **options)
    assert not pyplot.get_fignums()
