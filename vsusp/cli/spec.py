"""The schema of a YAML analysis spec, with the validation that needs no data.

The keys of ``data``, ``model``, ``sampling`` and each plugin are the fields of their own classes,
so a new option or plugin needs no change here.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import attrs

from vsusp import registry
from vsusp._utils.json_values import to_jsonable
from vsusp._utils.yaml_loading import Document, KeyPath, SpecError, coerce_scalars
from vsusp.cli.flags import get_flag_fields
from vsusp.data.options.data_options import ROLES, TABLE_OPTIONS, DataOptions
from vsusp.data.summary_statistics.associations import build_default_prior
from vsusp.errors import OptionError, VsuspError, suggest_name
from vsusp.likelihoods.base import Likelihood
from vsusp.model.model import Model, Sampling
from vsusp.options import (
    at_least,
    build_from_options,
    flag,
    get_option_names,
    make_validator,
    one_of,
    positive,
)
from vsusp.priors.spike_slab import DEFAULT_PRIOR
from vsusp.selectors.base import Selector

_validate_text = make_validator(lambda value: isinstance(value, str) and "\0" not in value, "text")


def _is_name_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


@attrs.frozen(kw_only=True)
class DataSource:
    """The input files and their expected hashes. With ``ld``, ``file`` has summary statistics."""

    file: str = attrs.field(validator=_validate_text)
    response: str | list[str] | None = attrs.field(
        default=None,
        validator=make_validator(
            lambda value: isinstance(value, str) or (_is_name_list(value) and len(value) in (1, 2)),
            "a column's name, or a pair of names",
        ),
    )
    ld: str | None = attrs.field(default=None, validator=_validate_text)
    n: int | None = attrs.field(default=None, validator=at_least(2))
    sha256: str | None = attrs.field(default=None, validator=_validate_text)
    ld_sha256: str | None = attrs.field(default=None, validator=_validate_text)
    kinship_sha256: str | None = attrs.field(default=None, validator=_validate_text)
    annotations_sha256: str | None = attrs.field(default=None, validator=_validate_text)


@attrs.frozen(kw_only=True)
class OutputOptions:
    """The ``output`` section."""

    folder: str = attrs.field(default="output", validator=_validate_text)
    report: bool = attrs.field(default=True, validator=flag)
    save: bool = attrs.field(default=True, validator=flag)
    plot_format: str = attrs.field(default="png", validator=one_of("png", "pdf", "svg"))


@attrs.frozen(kw_only=True)
class Settings:
    """The top-level keys that are not sections."""

    title: str | None = attrs.field(default=None, validator=_validate_text)
    seed: int | None = attrs.field(default=None, validator=at_least(0))
    cross_validation: int | None = attrs.field(default=None, validator=at_least(2))
    loo: bool = attrs.field(default=False, validator=flag)
    group_threshold: float | None = attrs.field(default=None, validator=positive)
    plots: bool | list[str] = attrs.field(
        default=False,
        validator=make_validator(
            lambda value: isinstance(value, bool) or _is_name_list(value), "true, false or a list"
        ),
    )
    dask: str | None = attrs.field(default=None, validator=_validate_text)


_SECTIONS = (
    "data", "likelihood", "priors", "components", "model", "sampling", "selectors", "groups",
    "output", "versions",
)  # fmt: skip
_MODEL_KEYS = [field.alias for field in get_flag_fields(Model)]
_SAMPLING_KEYS = [field.alias for field in get_flag_fields(Sampling)]
_DATA_KEYS = [*get_option_names(DataSource), *get_option_names(DataOptions)]
# The full path of each key, suggested when a valid key is in the wrong section.
_KEY_PATHS = {
    **{key: key for key in [*_SECTIONS, *get_option_names(Settings)]},
    **{key: f"data.{key}" for key in _DATA_KEYS},
    **{key: f"model.{key}" for key in _MODEL_KEYS},
    **{key: f"sampling.{key}" for key in _SAMPLING_KEYS if key != "sampler"},
    **{key: f"output.{key}" for key in get_option_names(OutputOptions)},
    "random_state": "seed",
}


@attrs.frozen(kw_only=True)
class Spec:
    """A validated analysis spec.

    Attributes:
        models: One model for each prior, by label. The first is the primary model.
        selectors: The rules, by label. Each is applied to every model; the first is primary.
        groups: Named sets of variables whose joint inclusion probabilities are requested.
        versions: The package versions of an earlier run.
        path: The spec's file. Other paths are relative to its directory.
        document: The parsed YAML, for the line numbers of keys.
    """

    source: DataSource
    data: DataOptions
    models: Mapping[str, Model]
    sampling: Sampling
    selectors: Mapping[str, Selector]
    groups: Mapping[str, list[str]]
    settings: Settings
    output: OutputOptions
    versions: Mapping[str, str]
    path: Path | None = None
    document: Document | None = attrs.field(default=None, eq=False)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read a YAML file, without executing any of it as code."""
        document = Document.from_file(path)
        with attach_source_line(Path(path), document):
            return attrs.evolve(cls.from_dict(document.content), path=Path(path), document=document)

    @classmethod
    def from_dict(cls, content: Any) -> Self:
        """Validate and build a spec from nested mappings and lists."""
        root = _parse_section(content, (), [*_SECTIONS, *get_option_names(Settings)])
        data = _parse_section(root.get("data"), ("data",), _DATA_KEYS)
        if "file" not in data:
            raise SpecError(("data", "file"), "Name the table to read, as in 'file: table.csv'.")
        for role in ROLES:
            if not isinstance(name := data.get(role), str | None):
                raise SpecError(("data", role), f"{role} must be the name of a column.")
            data[role] = name and str(name)
        for key in TABLE_OPTIONS:
            if not isinstance(data.get(key, ""), str):
                raise SpecError(("data", key), f"{key} must be the name of a file.")
        likelihood = build_plugin("likelihood", root.get("likelihood", "auto"), ("likelihood",))
        model = _parse_section(root.get("model"), ("model",), _MODEL_KEYS)
        if root.get("components"):
            model["components"] = tuple(build_plugins("component", root["components"]).values())
        sampling = _parse_section(root.get("sampling"), ("sampling",), _SAMPLING_KEYS)
        output = _parse_section(root.get("output"), ("output",), get_option_names(OutputOptions))
        source = build_from_section(DataSource, data, ("data",))
        priors = root.get("priors", _choose_association_prior(source, data) or [DEFAULT_PRIOR])
        spec = cls(
            source=source,
            data=build_from_section(DataOptions, data, ("data",)),
            models={
                label: build_from_section(
                    Model, model | {"prior": prior, "likelihood": likelihood}, ("model",)
                )
                for label, prior in build_plugins("prior", priors).items()
            },
            sampling=build_from_section(Sampling, sampling, ("sampling",)),
            selectors=build_plugins("selector", root.get("selectors", "default")),
            groups=_parse_groups(root.get("groups")),
            settings=build_from_section(Settings, root, ()),
            output=build_from_section(OutputOptions, output, ("output",)),
            versions={
                k: str(v) for k, v in _parse_section(root.get("versions"), ("versions",)).items()
            },
        )
        if source.response is None and spec.data.formula is None and source.ld is None:
            raise SpecError(("data", "response"), "Name the response's column, or give a formula.")
        return spec

    @property
    def likelihood(self) -> Likelihood:
        return next(iter(self.models.values())).likelihood

    def resolve_path(self, path: str) -> Path:
        """Resolve ``path`` relative to the spec's directory, expanding ``~``."""
        return (self.path.parent if self.path else Path()) / os.path.expanduser(path)

    @property
    def auxiliary_files(self) -> dict[str, Path]:
        """The paths of the file-valued `DataOptions` that are set, by option name."""
        paths = {key: getattr(self.data, key) for key in TABLE_OPTIONS}
        return {key: self.resolve_path(path) for key, path in paths.items() if path is not None}

    @property
    def ld_file(self) -> Path | None:
        return None if self.source.ld is None else self.resolve_path(self.source.ld)

    @property
    def data_files(self) -> dict[str, Path]:
        """Every path in the ``data`` section, by key."""
        paths = {
            "file": self.resolve_path(self.source.file),
            "ld": self.ld_file,
            **self.auxiliary_files,
        }
        return {key: path for key, path in paths.items() if path is not None}

    @property
    def test_files(self) -> dict[str, Path]:
        """The path in each rule's ``test`` option, by the rule's label."""
        paths = {label: getattr(rule, "test", None) for label, rule in self.selectors.items()}
        return {
            label: self.resolve_path(test) for label, test in paths.items() if isinstance(test, str)
        }

    def to_dict(self) -> dict[str, Any]:
        """Serialise every key, including defaults; the inverse of `from_dict`."""
        model, sampling = to_jsonable(next(iter(self.models.values()))), to_jsonable(self.sampling)
        priors = {label: model.prior for label, model in self.models.items()}
        return {
            "data": to_jsonable(self.source) | to_jsonable(self.data),
            "likelihood": model["likelihood"],
            "priors": _serialize_plugins(priors),
            "components": model["components"],
            "model": {key: model[key] for key in _MODEL_KEYS},
            "sampling": {key: sampling[key] for key in _SAMPLING_KEYS},
            "selectors": _serialize_plugins(self.selectors),
            "groups": to_jsonable(self.groups),
            **to_jsonable(self.settings),
            "output": to_jsonable(self.output),
            "versions": dict(self.versions),
        }


@contextmanager
def attach_source_line(path: Path | None, document: Document | None) -> Iterator[None]:
    """Prefix a `SpecError` with the spec's ``path`` and the line number of the invalid key."""
    try:
        yield
    except SpecError as error:
        if document is None:
            raise
        line = document.find_line(error.path)
        raise OptionError(f"{path}{f', line {line}' if line else ''}: {error}") from None


@contextmanager
def attach_key_path(path: KeyPath, keys: Collection[str] = ()) -> Iterator[None]:
    """Re-raise an error as a `SpecError` at ``path``, plus its ``option`` if in ``keys``."""
    try:
        yield
    except SpecError:
        raise
    except (VsuspError, TypeError, ValueError) as error:  # The last two come from plugins.
        option = getattr(error, "option", "")
        raise SpecError((*path, option) if option in keys else path, str(error), error) from error


def build_plugin(kind: registry.Kind, choice: Any, path: KeyPath) -> Any:
    """Build a plugin from its name, or from a mapping of ``name`` and its options."""
    options = {"name": choice} if isinstance(choice, str) else choice
    if not (isinstance(options, dict) and isinstance(options.get("name"), str)):
        raise SpecError(path, f"Give a {kind}'s name, or a mapping of 'name' and its options.")
    with attach_key_path(path):
        cls = registry.get_registry().find_class(kind, str(options["name"]))
    _parse_section(options, path, [*get_option_names(cls), "name"])
    # Nulls are passed on: they can mean "estimate this".
    return build_from_section(cls, options, path)


def build_plugins(kind: registry.Kind, choices: Any) -> dict[str, Any]:
    """Build plugins by label. Labels are valid file names, and case-insensitively unique."""
    key, by_label = f"{kind}s", dict[str, Any]()
    if choices == []:
        raise SpecError((key,), f"List at least one {kind}, or leave the key out.")
    for index, choice in enumerate(choices if isinstance(choices, list) else [choices]):
        path, label = (key, index), None
        if isinstance(choice, dict):
            choice = dict(choice)
            label = choice.pop("label", None)
        instance = build_plugin(kind, choice, path)
        used_labels = {name.casefold() for name in by_label}
        if label is None:
            name = re.sub(r"\W", "_", registry.get_plugin_name(instance))
            candidates = (name, *(f"{name}_{number}" for number in range(2, len(used_labels) + 2)))
            label = next(name for name in candidates if name.casefold() not in used_labels)
        if not (isinstance(label, str) and re.fullmatch(r"\w[\w.-]{0,49}", label)):
            raise SpecError((*path, "label"), "Use up to 50 letters, digits, '_', '.' and '-'.")
        if label.casefold() in used_labels:
            raise SpecError((*path, "label"), f"Another {kind} is also labelled {label!r}.")
        by_label[str(label)] = instance
    return by_label


def _parse_section(
    content: Any, path: KeyPath, valid_keys: Collection[str] | None = None
) -> dict[str, Any]:
    """Validate a section's keys against ``valid_keys``, and return its non-null entries."""
    if not isinstance(content, Mapping | None):
        example = f", such as '{next(iter(valid_keys))}: …'" if valid_keys else ""
        raise SpecError(path, f"Expected keys with values{example}, not {repr(content)[:60]}.")
    for key in content or ():
        if valid_keys is not None and key not in valid_keys:
            hint = (
                f"Did you mean {_KEY_PATHS[key]!r}?"
                if key in _KEY_PATHS
                else suggest_name(key, valid_keys)
            )
            raise SpecError((*path, key), f"Unknown option {key!r}. {hint}")
    return {key: value for key, value in (content or {}).items() if value is not None}


def build_from_section(cls: type, content: Mapping[str, Any], path: KeyPath) -> Any:
    """Instantiate the attrs class ``cls`` from the entries of ``content`` that are its fields."""
    options = {}
    with suppress(NameError, TypeError, ValueError):  # A plugin's annotations may be strings.
        attrs.resolve_types(cls)
    for field in attrs.fields(cls) if attrs.has(cls) else ():
        if field.init and field.alias in content:
            value, key_path = content[field.alias], (*path, field.alias)
            if _is_nested_options(field.default):
                nested_class = type(field.default)
                value = build_from_section(
                    nested_class,
                    _parse_section(value, key_path, get_option_names(nested_class)),
                    key_path,
                )
            options[field.alias] = coerce_scalars(value, field.type)
    try:
        return build_from_options(cls, options, repr(registry.get_plugin_name(cls)))
    except (VsuspError, TypeError, ValueError) as error:
        option = getattr(error, "option", None) or _find_invalid_option(cls, options)
        raise SpecError((*path, option) if option else path, str(error)) from error


def _find_invalid_option(cls: type, options: Mapping[str, Any]) -> str | None:
    """Find the option whose removal lets ``cls`` build, when a validator's error names none."""
    for name in options:
        with suppress(VsuspError, TypeError, ValueError):
            cls(**{key: value for key, value in options.items() if key != name})
            return name
    return None


def _is_nested_options(default: Any) -> bool:
    """Whether ``default`` is a nested attrs class that is not a plugin, such as `NoisePrior`."""
    plugin_classes = tuple(map(registry.get_base_class, registry.KINDS))
    return attrs.has(type(default)) and not isinstance(default, plugin_classes)


def _choose_association_prior(source: DataSource, data: Mapping[str, Any]) -> dict[str, Any] | None:
    if (source.ld is None) != (source.n is None):
        message = "Summary statistics need both ld, the LD matrix, and n, the sample size."
        raise SpecError(("data", "ld" if source.ld is None else "n"), message)
    return None if source.n is None else build_default_prior(source.n, "annotations" in data)


def _parse_groups(content: Any) -> dict[str, list[str]]:
    groups = _parse_section(content, ("groups",))
    for name, members in groups.items():
        if not (_is_name_list(members) and members):
            raise SpecError(("groups", name), "A group is a list of variables, such as [a, b].")
    return {name: [str(member) for member in members] for name, members in groups.items()}


def _serialize_plugins(by_label: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [to_jsonable(instance) | {"label": label} for label, instance in by_label.items()]
