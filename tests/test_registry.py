"""Plugin discovery through entry points, and isolation of plugins that fail to load."""

import sys
from importlib.metadata import distributions

import pytest

import vsusp
from vsusp.errors import OptionError
from vsusp.priors import Horseshoe
from vsusp.registry import Registry, resolve_plugin

PLUGIN_TEMPLATE = """
import vsusp

class Mine(vsusp.priors.Horseshoe):
    name = {name!r}

@vsusp.hookimpl
def vsusp_priors():
    return [Mine]
"""
FAULTY_SOURCES = {
    "on_import": "raise RuntimeError('no luck')",
    "exits": "raise SystemExit('no luck')",
    "in_hook": "import vsusp\n@vsusp.hookimpl\ndef vsusp_priors(): raise ValueError('no luck')",
    "misspelt_hook": "import vsusp\n@vsusp.hookimpl\ndef vsusp_prior(): return []",
    "not_a_prior": "import vsusp\n@vsusp.hookimpl\ndef vsusp_priors(): return [int]",
}


@pytest.fixture
def install_plugins(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def install_plugins(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
            (dist_info := tmp_path / f"{name}-1.dist-info").mkdir()
            (dist_info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
            (dist_info / "entry_points.txt").write_text(f"[vsusp]\nplugin = {name}\n")
            monkeypatch.delitem(sys.modules, name, raising=False)
        installed = distributions(path=[str(tmp_path)])
        return Registry(
            entry_point for distribution in installed for entry_point in distribution.entry_points
        )

    return install_plugins


@pytest.mark.parametrize("fault", FAULTY_SOURCES)
def test_registry_reports_faulty_plugin_and_loads_others(install_plugins, fault):
    registry = install_plugins(
        bad_plugin=FAULTY_SOURCES[fault], good_plugin=PLUGIN_TEMPLATE.format(name="mine")
    )
    assert registry.find_class("prior", "mine").__name__ == "Mine"
    assert registry.find_class("prior", "horseshoe") is Horseshoe
    assert list(registry.failures) == ["bad_plugin (bad_plugin)"]
    with pytest.raises(vsusp.OptionError, match=r"Unknown prior 'theirs'.*bad_plugin.*failed"):
        registry.find_class("prior", "theirs")


def test_registry_name_conflict_lists_both_providers(install_plugins):
    registry = install_plugins(usurper=PLUGIN_TEMPLATE.format(name="horseshoe"))
    with pytest.raises(vsusp.OptionError, match="both vsusp and usurper"):
        registry.find_class("prior", "horseshoe")
    assert list(registry.find_conflicts()) == [("prior", "horseshoe")]
    assert registry.find_class("prior", "ridge").name == "ridge"


@pytest.mark.parametrize(
    "spec", ["horseshoe", Horseshoe, Horseshoe(global_scale=9), {"name": "horseshoe"}]
)
def test_resolve_accepts_name_class_instance_or_mapping(spec):
    assert resolve_plugin("prior", spec, global_scale=2) == Horseshoe(global_scale=2)


def test_resolve_rejects_wrong_plugin_kind():
    with pytest.raises(vsusp.OptionError, match="must be a name or a Selector"):
        resolve_plugin("selector", Horseshoe())


@pytest.mark.parametrize("rule", ["lasso_cv", "projection", "s2m", "two_means"])
@pytest.mark.parametrize("seed", ["one", -1, 0.5])
def test_selector_construction_rejects_invalid_seed(rule, seed):
    with pytest.raises(OptionError, match="random_state must be a whole number"):
        resolve_plugin("selector", rule, random_state=seed)
