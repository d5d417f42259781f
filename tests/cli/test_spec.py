"""Parsing and validation of a spec, without reading its data."""

import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import vsusp
from vsusp import registry
from vsusp._utils.yaml_loading import Document, dump_yaml
from vsusp.cli.spec import Spec
from vsusp.data.options.data_options import DataOptions
from vsusp.model.model import Sampling
from vsusp.options import get_option_names

DATA = "data: {file: data.csv, response: y}\n"


def parse_spec(text):
    return Spec.from_dict(Document(text).content)


def test_spec_parses_numeric_and_boolean_literals():
    spec = parse_spec(
        DATA + "priors: {name: horseshoe, global_scale: 1e-3}\nsampling: {draws: 2e3, thin: 010}\n"
        "model: {noise: {scale: 1E-2}}\nloo: yes"
    )
    model = spec.models["horseshoe"]
    assert (model.prior.global_scale, model.noise.scale) == (0.001, 0.01)
    assert (spec.sampling.draws, spec.sampling.thin, spec.settings.loo) == (2000, 10, True)


def test_spec_preserves_names_as_strings():
    spec = parse_spec(
        "data: {file: 2024, response: no, weights: 1e3, exclude: [007, 1.10, true, 2024-01-01]}\n"
        "likelihood: {name: logistic, event: yes}"
    )
    assert (spec.source.file, spec.source.response, spec.data.weights) == ("2024", "no", "1e3")
    assert spec.data.exclude == ("007", "1.10", "true", "2024-01-01")
    assert spec.likelihood.event == "yes"


def test_repeated_plugins_get_unique_labels_and_support_merge_keys():
    spec = parse_spec(
        DATA + "priors:\n- &base {name: horseshoe, expected_signals: 2}\n- horseshoe\n"
        "- {<<: *base, label: again}"
    )
    assert list(spec.models) == ["horseshoe", "horseshoe_2", "again"]
    assert spec.models["again"] == spec.models["horseshoe"] != spec.models["horseshoe_2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prior: ridge", r"line 2: prior: .*Did you mean 'priors'"),
        ("draws: 10", "Did you mean 'sampling.draws'"),
        ("sampling: {random_state: 1}", r"sampling\.random_state: .*Did you mean 'seed'"),
        ("sampling:\n  chains: 2\n  drows: 10", r"line 4: sampling\.drows: .*Did you mean 'draws'"),
        ("sampling: {draws: 0.5}", r"sampling\.draws: .*whole number.*0\.5"),
        ("sampling: 4", "sampling: Expected keys with values"),
        ("priors:\n- ridge\n- horshoe", r"line 4: priors\[1\]: .*Did you mean 'horseshoe'"),
        ("priors: [{name: ridge, scal: 1}]", r"priors\[0\]\.scal: .*Did you mean 'scale'"),
        ("priors: [{name: ridge, scale: -1}]", r"priors\[0\]\.scale: .*positive"),
        (
            "priors: [{name: horseshoe, global_scale: 1, expected_signals: 2}]",
            r"priors\[0\].*only one",
        ),
        ("priors: []", "at least one prior"),
        ("priors: [{ridge: {scale: 1}}]", "a mapping of 'name'"),
        ("priors: [{name: ridge, label: ../up}]", r"priors\[0\]\.label"),
        ("priors: [ridge, {name: horseshoe, label: Ridge}]", "also labelled"),
        ("selectors: [{name: s2m, clustering: kmaens}]", r"selectors\[0\].*Did you mean 'kmeans'"),
        ("model: {noise: {shap: 1}}", r"model\.noise\.shap: .*Did you mean 'shape'"),
        ("groups: {g: a}", r"groups\.g: A group is a list"),
        ("seed: 1\nloo: true\nseed: 2", "seed: Given twice, at lines 2 and 4"),
        ("seed: [1", "Not valid YAML at line 2"),
        ("---\nseed: 1", "single document"),
        ("seed: !!python/object/apply:os.getpid []", "Line 2 has the tag"),
        ("seed: &self [*self]", "nested too deeply"),
        pytest.param("seed: " + "[" * 1000, "nested too deeply", id="deep"),
        pytest.param("#" * 2_000_000, "at most 2,000,000 characters", id="long"),
    ],
)
def test_spec_error_reports_location_and_cause(text, message, tmp_path):
    (tmp_path / "spec.yaml").write_text(DATA + text)
    with pytest.raises(vsusp.OptionError, match=rf"spec\.yaml.*{message}"):
        Spec.read(tmp_path / "spec.yaml")


def test_spec_rejects_alias_bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(vsusp.OptionError, match="aliases expand too far"):
        Document("\n".join(["a0: &a0 lol", *levels]))


def test_spec_parses_and_validates_plugin_options(run_subprocess):
    fast_settings = "sampling: {draws: 20, burnin: 20, chains: 1}\noutput: {report: false}\n"
    Path("spec.yaml").write_text(
        DATA + fast_settings + "priors: [{name: mine, tag: 007, width: 1e-2}]"
    )
    run_subprocess("run spec.yaml")
    (prior,) = yaml.safe_load(Path("output/resolved.yaml").read_text())["priors"]
    assert (prior["tag"], prior["width"]) == ("007", 0.01)
    Path("spec.yaml").write_text(DATA + "priors:\n- name: mine\n  tag: b\n  width: -1")
    assert "line 5: priors[0].width: " in run_subprocess("run spec.yaml", status=1).stderr


def test_spec_round_trip_builtin_plugins():
    names = {f"{kind}s": registry.get_registry().list_names(kind) for kind in ("prior", "selector")}
    for likelihood in registry.get_registry().list_names("likelihood"):
        spec = parse_spec(DATA + dump_yaml({**names, "likelihood": likelihood}))
        assert parse_spec(dump_yaml(spec.to_dict())) == spec


@settings(deadline=None, derandomize=True)
@given(st.text() | st.sampled_from(["1e3", "null", "~", "1_0", "<<", "TRUE", "a: b"]))
def test_spec_round_trip_arbitrary_names(name):
    spec = Spec.from_dict(
        {
            "data": {"file": "data.csv", "response": name, "exclude": [name]},
            "likelihood": {"name": "logistic", "event": name},
            "groups": {name: [name]},
        }
    )
    assert parse_spec(dump_yaml(spec.to_dict())) == spec


PLUGINS = registry.get_registry().entries
SPEC_TOKENS = st.sampled_from(
    sorted(
        {*parse_spec(DATA).to_dict(), *get_option_names(DataOptions), *get_option_names(Sampling)}
        | {word for entry in PLUGINS for word in [entry.name, *get_option_names(entry.cls)]}
        | {"name", "label", "file", "response", "noise", "folder"}
    )
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | SPEC_TOKENS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SPEC_TOKENS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_arbitrary_value_round_trips_or_raises_option_error(data):
    content = section = parse_spec(DATA).to_dict()
    entry = data.draw(st.sampled_from([e for e in PLUGINS if e.kind in ("prior", "selector")]))
    content[f"{entry.kind}s"] = [
        {"name": entry.name, **dict.fromkeys(get_option_names(entry.cls)[:1])}
    ]
    key = data.draw(st.sampled_from(list(section)))
    while isinstance(section[key], dict | list) and section[key] and data.draw(st.integers(0, 3)):
        section = section[key]
        key = data.draw(st.sampled_from(list(section) if isinstance(section, dict) else [0]))
    section[key] = data.draw(VALUES)
    try:
        spec = parse_spec(dump_yaml(content))
    except vsusp.OptionError as error:
        assert error.path
    else:
        assert parse_spec(dump_yaml(spec.to_dict())) == spec


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text() | st.text("ab1:-?[]{},&*!|>'\"%@#\\U \n\t<", max_size=30))
def test_arbitrary_text_parses_or_raises_option_error(text):
    with contextlib.suppress(vsusp.OptionError):
        assert parse_spec(DATA + text).source.file == "data.csv"
