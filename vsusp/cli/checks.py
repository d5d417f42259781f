"""Validation of a spec against its data files and installed packages, before any sampling."""

import hashlib
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import vsusp
from vsusp import registry
from vsusp._utils.yaml_loading import SpecError
from vsusp.api.fit import Fit
from vsusp.cli.flags import get_flag_fields
from vsusp.cli.outputs import OutputPaths
from vsusp.cli.spec import Spec, attach_key_path, attach_source_line
from vsusp.data.columns.auxiliary import get_label_columns
from vsusp.data.columns.sources import as_table
from vsusp.data.design.build import build_design
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import parse_formula
from vsusp.data.grouping.clusters import get_grouping_columns
from vsusp.data.options.data_options import DataOptions
from vsusp.data.summary_statistics.associations import design_from_zscores
from vsusp.data.tables.table import Table
from vsusp.engine.run.run import Run
from vsusp.errors import OptionError, suggest_name, warn
from vsusp.model.building import prepare_model
from vsusp.model.model import Model
from vsusp.options import get_option_names
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.priors import TwoGroupPrior
from vsusp.results.prediction.folds import prepare_test_design
from vsusp.selectors.apply import find_incompatibility, rules_for

_NUMERICAL_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "pandas")


def validate_spec(spec: Spec, outputs: OutputPaths) -> tuple[Spec, Design]:
    """Return the spec, with data hashes and package versions pinned, and its design."""
    with attach_source_line(spec.path, spec.document):
        outputs.validate(spec)
        spec = _resolve_test_files(spec)
        if outputs.directory is not None:
            spec = _pin_versions(_pin_data_hashes(spec))
        return spec, _build_validated_design(spec)


def _resolve_test_files(spec: Spec) -> Spec:
    """Make the selectors' ``test`` paths absolute."""
    selectors = {
        label: registry.resolve_plugin("selector", spec.selectors[label], test=str(path.absolute()))
        for label, path in spec.test_files.items()
    }
    return attrs.evolve(spec, selectors={**spec.selectors, **selectors})


def _pin_data_hashes(spec: Spec) -> Spec:
    """Record each data file's SHA-256, which must match any hash already in the spec."""
    hashes: dict[str, Any] = {}
    for name, path in spec.data_files.items():
        key = "sha256" if name == "file" else f"{name}_sha256"
        try:
            with path.open("rb") as file:
                hashes[key] = digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise SpecError(("data", name), f"Cannot read {path}: {error.strerror}.") from None
        if getattr(spec.source, key) not in (None, digest):
            remedy = "Remove this key to run on the new data."
            raise SpecError(("data", key), f"{path} has changed: its hash is {digest}. {remedy}")
    return attrs.evolve(spec, source=attrs.evolve(spec.source, **hashes))


def _pin_versions(spec: Spec) -> Spec:
    """Record the versions of the packages that affect the results, and warn of changes."""
    plugins: list[Any] = [spec.likelihood, *spec.selectors.values()]
    plugins += [
        plugin for model in spec.models.values() for plugin in (model.prior, *model.components)
    ]
    providers = [
        entry.provider.split()[0]
        for entry in registry.get_registry().entries
        if entry.cls in map(type, plugins) or entry.kind == "backend"
    ]
    versions = {}
    for name in dict.fromkeys(["vsusp", *_NUMERICAL_PACKAGES, *providers]):
        try:
            versions[name] = vsusp.__version__ if name == "vsusp" else metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    if changed := [
        f"{name} {versions[name]} (was {pinned})"
        for name, pinned in spec.versions.items()
        if versions.get(name, pinned) != pinned
    ]:
        warn(f"The draws may differ from the earlier run's, since this has {', '.join(changed)}.")
    return attrs.evolve(spec, versions=versions)


def _build_validated_design(spec: Spec) -> Design:
    """Build the design, and validate every model, selector, group and plot against it."""
    with attach_key_path(("data",), ["response", "ld", "n", *get_option_names(DataOptions)]):
        design = _read_design(spec)
    for name, members in spec.groups.items():
        with attach_key_path(("groups", name)):
            design.variables.find_indices(members, f"The group {name!r}")
    if (fold_count := spec.settings.cross_validation or 0) > len(design.outcome):
        raise SpecError(
            ("cross_validation",), f"{len(design.outcome):,} rows cannot make {fold_count:,} folds."
        )
    for index, (label, model) in enumerate(spec.models.items()):
        with attach_key_path(("likelihood",), get_option_names(type(model.likelihood))):
            prepared_design, model = prepare_model(design, model)
        with attach_key_path(("priors", index), get_option_names(type(model.prior))):
            Run.from_design(prepared_design, model, spec.sampling)
        _validate_requests(spec, label, make_placeholder_fit(prepared_design, model, spec))
    return design


def _read_design(spec: Spec) -> Design:
    source, path = spec.source, spec.resolve_path(spec.source.file)
    files: dict[str, Any] = spec.auxiliary_files
    if source.ld is not None:
        if source.response or spec.settings.cross_validation or spec.settings.loo:
            raise OptionError(
                "With ld there are no rows: remove response, cross_validation and loo."
            )
        return design_from_zscores(
            path, spec.ld_file, source.n, options=attrs.evolve(spec.data, **files)
        )
    reads = next(iter(spec.models.values())).reads
    table, response, options = read_table_and_options(
        path, source.response, spec.data, get_label_columns(reads)
    )
    return build_design(table, response or None, attrs.evolve(options, **files), reads)


def read_table_and_options(
    path: Path,
    response: str | Sequence[str] | None,
    options: DataOptions,
    text_columns: Sequence[str] = (),
) -> tuple[Table, tuple[str, ...], DataOptions]:
    """Read a table, and return it with the response's column names and ``options``.

    A name such as "a,b" is split at its commas unless it is itself a column.
    """
    formula = parse_formula(options)
    label_names = [
        *options.factors,
        *get_grouping_columns(options, formula.groupings if formula else ()),
    ]
    name_parts = [part.strip() for name in label_names for part in re.split("[,:/]", name)]
    table = as_table(path, options, text_columns=[*label_names, *name_parts, *text_columns])

    def split_names(names: Sequence[str]) -> tuple[str, ...]:
        columns = []
        for name in names:
            parts = [part.strip() for part in name.split(",")]
            is_list = name not in table.index_by_name and any(
                part in table.index_by_name for part in parts
            )
            columns += parts if is_list else [name]
        return tuple(columns)

    keys = [field.name for field in get_flag_fields(DataOptions) if field.default == ()]
    list_options: dict[str, Any] = {key: split_names(getattr(options, key)) for key in keys}
    response = [response] if isinstance(response, str) else response or ()
    return table, split_names(response), attrs.evolve(options, **list_options)


def make_placeholder_fit(design: Design, model: Model, spec: Spec) -> Fit:
    """Make a fit of constant draws with the real fit's ``offers``, to validate selectors on."""
    statistics = ["kappa", *(["inclusion"] if isinstance(model.prior, TwoGroupPrior) else [])]
    posterior = Posterior(
        CoefficientDraws(np.zeros((1, design.n_columns)), 1),
        intercept=np.zeros((1, 1)),
        sigma2=np.ones((1, 1)),
        by_variable={name: np.zeros(len(design.variables)) for name in statistics},
    )
    return Fit(posterior, design.variables, design, model.likelihood, model, spec.sampling)


def _validate_requests(spec: Spec, prior: str, placeholder: Fit) -> None:
    """Raise `SpecError` for a selector, group or plot that the prior does not support."""
    for index, (label, rule) in enumerate(spec.selectors.items()):
        if reason := find_incompatibility(rule, placeholder):
            raise SpecError(
                ("selectors", index),
                f"With the prior {prior!r}, the rule {label!r} {reason} "
                f"Rules that fit this prior: {', '.join(rules_for(placeholder))}.",
            )
        if label in spec.test_files or getattr(rule, "validate", None) == "test":
            with attach_key_path(("selectors", index, "test")):
                prepare_test_design(placeholder, spec.test_files.get(label))
    if (
        spec.groups
        and spec.settings.group_threshold is None
        and "inclusion" not in placeholder.offers
    ):
        raise SpecError(
            ("groups",),
            f"The prior {prior!r} sets no coefficient to zero. Add group_threshold, the smallest "
            "effect that matters in noise standard deviations (such as 0.1).",
        )
    if isinstance(spec.settings.plots, list):
        from vsusp.plots import FIT_PLOTS

        for index, kind in enumerate(spec.settings.plots):
            if kind not in FIT_PLOTS:
                message = f"Unknown plot {kind!r}. {suggest_name(kind, FIT_PLOTS)}"
                raise SpecError(("plots", index), message)
            if kind == "inclusion" and (reason := placeholder.lacking({kind})):
                raise SpecError(("plots", index), f"With the prior {prior!r}, this plot {reason}")
