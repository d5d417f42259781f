"""The import graph is acyclic and follows the layers in docs/architecture.md."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import vsusp

# A module belongs to the layer of its longest prefix, and imports only from that or earlier ones.
LAYERS = [
    *("__init__", "errors", "arrays", "options", "registry", "_utils", "linalg"),
    *("data", "data.tables", "data.options", "data.files", "data.columns", "data.checks"),
    *("data.terms", "data.grouping", "data.missing", "data.encoding", "data.design"),
    "data.summary_statistics",
    *("priors", "likelihoods", "components", "backends", "model", "posterior"),
    *("engine", "engine.kernels", "engine.problem", "engine.state", "engine.regression"),
    *("engine.samplers", "engine.moves", "engine.schemes", "engine.adaptation", "engine.run"),
    "imputation",
    *("results", "results.fit", "results.prediction", "results.projection", "results.effects"),
    "results.assessment",
    *("presentation", "plots", "selectors", "evaluation", "report", "storage", "api"),
    *("builtin", "reference", "sklearn", "study", "cli", "__main__", "testing"),
]

ROOT = Path(vsusp.__file__).parent
SOURCES = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.rglob("*.py")}


def find_imports(source):
    """Yield the vsusp modules that ``source`` imports, including local and type-only imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "Imports are absolute."
            for alias in node.names:
                package, *parts = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(
                    "."
                )
                if package == "vsusp":
                    candidates = parts, [*parts, "__init__"], parts[:-1], [*parts[:-1], "__init__"]
                    yield next(name for name in map(".".join, candidates) if name in SOURCES)


@pytest.fixture(scope="module")
def import_graph():
    return {module: set(find_imports(path.read_bytes())) for module, path in SOURCES.items()}


def get_layer_index(module):
    return LAYERS.index(
        max((prefix for prefix in LAYERS if f"{module}.".startswith(f"{prefix}.")), key=len)
    )


def find_layer_violations(import_graph):
    return [
        (importer, dependency)
        for importer in import_graph
        for dependency in import_graph[importer]
        if get_layer_index(dependency) > get_layer_index(importer)
    ]


def test_imports_respect_layer_order(import_graph):
    assert find_layer_violations(import_graph) == []


def test_import_graph_is_acyclic(import_graph):
    assert set(TopologicalSorter(import_graph).static_order()) == set(SOURCES)


@pytest.mark.parametrize(
    "source",
    [
        "class Fit:\n    def f():\n        from vsusp.api import fit",
        "if TYPE_CHECKING:\n    from vsusp.api.fit import Fit",
        "import vsusp.api.fit",
    ],
)
def test_import_checks_detect_planted_violation(import_graph, source):
    cyclic_graph = {**import_graph, "results.fit.fit_data": set(find_imports(source))}
    assert find_layer_violations(cyclic_graph) == [("results.fit.fit_data", "api.fit")]
    with pytest.raises(CycleError):
        TopologicalSorter(cyclic_graph).prepare()
