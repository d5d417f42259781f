"""The full factorial design of a simulation study, and the data sets that it defines."""

import itertools
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vsusp._utils.yaml_loading import Document, coerce_scalars
from vsusp.errors import OptionError, VsuspError, format_names, suggest_name
from vsusp.options import at_least, build_from_options, is_number, make_validator
from vsusp.study.error_counts import RESERVED_COLUMNS
from vsusp.study.methods import Method, build_method
from vsusp.study.predictors import EmpiricalPredictors
from vsusp.study.scenarios import Scenario, Simulated

MIN_PROXY_CORRELATION = 0.8
"""The default ``match`` unless every scenario is synthetic and correctly specified."""

_validate_mapping = make_validator(
    lambda value: isinstance(value, Mapping), "a mapping of names to values"
)


@contextmanager
def prefix_errors(context: str) -> Iterator[None]:
    """Prefix a `VsuspError` with ``context``, or add it as a note to any other exception."""
    try:
        yield
    except VsuspError as error:
        error.args, error.option, error.advice = (f"{context}: {error}",), None, {}
        raise
    except Exception as error:  # Most likely a bug in the method under study.
        error.add_note(f"{context}, failed.")
        raise


@attrs.frozen(eq=False)
class Case:
    """One replicate of one cell, simulated on demand.

    Its seed depends on its labels, so adding levels or replicates changes no other data set.
    """

    labels: Mapping[str, str]
    scenario: Scenario
    seed: tuple[int, ...]

    @property
    def replicate(self) -> int:
        return self.seed[-1]

    def draw(self) -> Simulated:
        method_seed = int(np.random.default_rng([*self.seed, 1]).integers(2**31))
        return self.scenario.draw(np.random.default_rng(self.seed), method_seed)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Grid:
    """A simulation study: a full factorial design of scenarios, and the methods to compare.

    Attributes:
        seed: Seeds every data set and fit.
        replicates: The number of data sets in each cell.
        scenario: The options of `Scenario` that all cells share.
        factors: For each factor, its levels: a label and the options that it sets. Every
            combination of levels is a cell.
        methods: By label, a mapping of ``rule``, ``told`` and any options of `vsusp.fit`; or a
            function from a `Simulated` to the indices of the columns that it selects.
        sampling: Options of `vsusp.fit` that all methods share, such as ``draws``.
        match: The minimum absolute correlation with a signal for a selected column to be a true
            positive. At 1, only the signal itself is. That is the default unless a cell has your
            own predictors or a misspecified model, which makes it 0.8.
        folder: The base directory of relative paths.
    """

    seed: int = attrs.field(validator=at_least(0))
    replicates: int = attrs.field(validator=at_least(1))
    scenario: Mapping[str, Any] = attrs.field(factory=dict, validator=_validate_mapping)
    factors: Mapping[str, Mapping[str, Any]] = attrs.field(
        factory=dict, validator=_validate_mapping
    )
    methods: Mapping[str, Any] = attrs.field(
        factory=lambda: {"default": {}}, validator=_validate_mapping
    )
    sampling: Mapping[str, Any] = attrs.field(factory=dict, validator=_validate_mapping)
    match: float | None = attrs.field(
        default=None,
        validator=make_validator(
            lambda value: is_number(value) and 0 < value <= 1, "above 0, up to 1"
        ),
    )
    folder: Path = attrs.field(default=Path(), converter=Path)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Grid:
        """Read a grid from a YAML file. Its paths are relative to that file's directory."""
        path, content = Path(path), coerce_scalars(Document.from_file(path).content)
        with prefix_errors(str(path)):
            _validate_mapping.check("A grid", content)
            options = {key: value for key, value in content.items() if value is not None}
            directory = path.parent / str(options.get("folder", ""))
            return build_from_options(cls, options | {"folder": directory}, "a grid")

    def adding(self, methods: Mapping[str, Any]) -> Grid:
        """Return a copy with the same data sets and additional ``methods``."""
        return attrs.evolve(self, methods={**self.methods, **methods})

    @cached_property
    def cells(self) -> dict[tuple[str, ...], Scenario]:
        """The scenario of each combination of levels."""
        for factor, levels in self.factors.items():
            if factor in RESERVED_COLUMNS:
                raise OptionError(f"Rename the factor {factor!r}: the results have such a column.")
            if not isinstance(levels, Mapping) or not levels:
                raise OptionError(
                    f"The factor {factor!r} needs levels, each a label and the options that it "
                    "sets, such as {small: {n: 50}, large: {n: 500}}."
                )
        cells, cache = {}, dict[int, EmpiricalPredictors]()
        for labels in itertools.product(*self.factors.values()):
            with prefix_errors(f"The cell {format_names(labels)}" if labels else "The scenario"):
                options = dict(self.scenario)
                for factor, label in zip(self.factors, labels, strict=True):
                    _validate_mapping.check(
                        f"The level {label!r}", self.factors[factor][label] or {}
                    )
                    options |= self.factors[factor][label] or {}
                if (source := options.get("X")) is not None:
                    if id(source) not in cache:
                        cache[id(source)] = EmpiricalPredictors(self._resolve_source(source))
                    options["X"] = cache[id(source)]
                cells[labels] = build_from_options(Scenario, options, "a scenario")
        return cells

    def _resolve_source(self, source: Any) -> Any:
        if isinstance(source, Mapping) and "file" in source:
            return {**source, "file": self._resolve_source(source["file"])}
        is_path = isinstance(source, str | os.PathLike)
        return self.folder / Path(source).expanduser() if is_path else source

    @property
    def least_correlation(self) -> float:
        """``match``, or its default."""
        return self.match or (
            1 if all(cell.textbook for cell in self.cells.values()) else MIN_PROXY_CORRELATION
        )

    def cases(self) -> Iterator[Case]:
        """Yield every replicate, cell by cell."""
        for levels, scenario in self.cells.items():
            labels = dict(zip(self.factors, levels, strict=True))
            cell = zlib.crc32(repr(levels).encode())
            for replicate in range(self.replicates):
                yield Case(labels, scenario, (self.seed, cell, replicate))

    def checked_methods(self) -> dict[str, Method]:
        """Build and validate the methods, by label."""
        if not self.methods:
            raise OptionError("A study needs a method, such as `default: {}`.")
        available = {name for cell in self.cells.values() for name in cell.known}
        methods = {}
        for label, definition in self.methods.items():
            with prefix_errors(f"The method {label!r}"):
                methods[label] = build_method(definition, self.sampling)
                for name in set(methods[label].known_keys) - available:
                    raise OptionError(
                        f"No cell has {name!r} for told. {suggest_name(name, available)}"
                    )
        return methods
