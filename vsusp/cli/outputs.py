"""Choose, validate and write the output files of a run."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Self

import attrs

from vsusp._utils.atomic import write_text
from vsusp._utils.yaml_loading import dump_yaml
from vsusp.cli.checkpoints import CheckpointDirectory
from vsusp.cli.findings import RunResults
from vsusp.cli.spec import Spec
from vsusp.errors import OptionError
from vsusp.report import csv_text, write_report, write_tables
from vsusp.report.writing import validate_page_path

RESOLVED_SPEC = "resolved.yaml"
_HEADER = "# The analysis as it was run, with every default. `vsusp run` on this file repeats it.\n"


@attrs.frozen(kw_only=True)
class OutputPaths:
    """The output paths of a run. With none, it writes nothing.

    Attributes:
        directory: For the resolved spec, the tables and the plots.
        report: The HTML report; its tables are written to the same directory.
        fits: The stored fit of each prior, by label.
    """

    directory: Path | None = None
    report: Path | None = None
    fits: Mapping[str, Path] = attrs.field(factory=dict)

    @classmethod
    def from_spec(cls, spec: Spec, directory: Path | None = None) -> Self:
        """Return the paths that ``spec`` requests; ``directory`` overrides ``output.folder``."""
        directory = directory or spec.resolve_path(spec.output.folder)
        return cls(
            directory=directory,
            report=directory / "report.html" if spec.output.report else None,
            fits={label: directory / f"{label}.nc" for label in spec.models if spec.output.save},
        )

    @classmethod
    def from_flags(
        cls, spec: Spec, directory: Path | None, report: Path | None, save: Path | None
    ) -> Self:
        """Return the paths that the flags name. With several priors, ``save`` gains each label."""
        outputs = cls.from_spec(spec, directory) if directory else cls()
        fits = outputs.fits
        if save is not None:
            has_multiple_fits = len(spec.models) > 1
            fits = {
                label: save.parent / f"{save.stem}-{label}{save.suffix}"
                if has_multiple_fits
                else save
                for label in spec.models
            }
        return attrs.evolve(outputs, report=report or outputs.report, fits=fits)

    @property
    def checkpoints(self) -> CheckpointDirectory:
        if self.directory is not None:
            return CheckpointDirectory(self.directory / ".vsusp-checkpoint")
        first = next(iter(self.fits.values()), self.report)
        return CheckpointDirectory(first and first.with_name(f".{first.name}.vsusp-checkpoint"))

    def validate(self, spec: Spec) -> None:
        """Raise `OptionError` if an output would overwrite an input or is not writable."""
        inputs = [*spec.data_files.values(), *spec.test_files.values()]
        inputs += filter(None, [spec.path])
        files = [*self.fits.values()]
        if self.directory is not None and not (spec.source.sha256 and self._is_resolved_spec(spec)):
            files.append(self.directory / RESOLVED_SPEC)
        if self._table_base_path is not None:
            files += list_report_files(self._table_base_path, inputs)
        check_writable(files, inputs)

    def write(self, spec: Spec, results: RunResults) -> list[Path]:
        """Write all outputs, the most expensive to recompute first, and return the main paths."""
        written = []
        for analysis in results.analyses:
            if path := self.fits.get(analysis.name):
                analysis.fit.save(path)
                written.append(path)
        if self.directory is not None and not self._is_resolved_spec(spec):
            write_text(self.directory / RESOLVED_SPEC, format_resolved_spec(spec, self.directory))
            written.append(self.directory / RESOLVED_SPEC)
        analyses, comparison = results.analyses, results.comparison
        if self.report is not None:
            title = spec.settings.title
            written += write_report(self.report, analyses, comparison=comparison, title=title)
        elif self._table_base_path is not None:
            written += write_tables(self._table_base_path, analyses, comparison=comparison)
        if self._table_base_path is not None and results.group_probabilities:
            written.append(
                self._table_base_path.with_name(f"{self._table_base_path.stem}-groups.csv")
            )
            write_text(written[-1], "\ufeff" + csv_text(results.group_probabilities))
        if self.directory is not None and spec.settings.plots:
            written.append(_write_plots(self.directory / "plots", spec, results))
        return written

    @property
    def _table_base_path(self) -> Path | None:
        return self.report or (self.directory and self.directory / "report.html")

    def _is_resolved_spec(self, spec: Spec) -> bool:
        """Whether ``spec`` is this directory's resolved spec, which is then not rewritten."""
        return bool(
            self.directory
            and spec.path
            and _is_same_file(spec.path, self.directory / RESOLVED_SPEC)
        )


def list_report_files(report: Path, inputs: Iterable[Path]) -> list[Path]:
    """List the page, its JSON, and the CSV paths whose names collide with one of ``inputs``."""
    report = validate_page_path(report)
    table_pattern = re.compile(rf"{re.escape(report.stem)}-[a-z]+\.csv", re.IGNORECASE)
    colliding = [
        report.with_name(path.name) for path in inputs if table_pattern.fullmatch(path.name)
    ]
    return [report, report.with_suffix(".json"), *colliding]


def check_writable(files: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Require ``files`` to be writable, and distinct from each other and from ``inputs``."""
    inputs, seen = list(inputs), set()
    for file in files:
        if any(_is_same_file(file, path) for path in inputs):
            raise OptionError(f"Writing {file} would replace an input. Choose another output name.")
        if (real_path := os.path.realpath(file)) in seen:
            raise OptionError(f"Two outputs would both be written to {file}. Rename one.")
        seen.add(real_path)
        if file.is_dir():
            raise OptionError(f"Cannot write {file}: it is a directory.")
        if not file.exists():
            parent = next(parent for parent in file.absolute().parents if parent.exists())
            if not (parent.is_dir() and os.access(parent, os.W_OK)):
                raise OptionError(f"Cannot write {file}: {parent} is not a writable directory.")


def format_resolved_spec(spec: Spec, directory: Path) -> str:
    """Serialise ``spec`` as YAML that reproduces the run from ``directory``."""
    content = spec.to_dict()
    for key in spec.data_files:
        if not os.path.isabs(content["data"][key]):
            data = spec.resolve_path(content["data"][key])
            relative = os.path.relpath(data.parent.resolve() / data.name, directory.resolve())
            content["data"][key] = Path(relative).as_posix()
    content["output"]["folder"] = "."
    content["dask"] = None  # The draws do not depend on the cluster, which may be shut down.
    return _HEADER + dump_yaml(content)


def _write_plots(directory: Path, spec: Spec, results: RunResults) -> Path:
    from vsusp import plots

    plotters = {}
    for analysis in results.analyses:
        fit, name, kinds = analysis.fit, analysis.name, spec.settings.plots
        if not isinstance(kinds, list):
            kinds = ["coefficients", "trace", *({"inclusion"} & fit.offers)]
        for kind in kinds:
            plotters[f"{name}-{kind}"] = partial(plots.plot_fit, fit, kind)
        for label, selection in analysis.answers.items():
            plotters[f"{name}-rule-{label}"] = partial(plots.plot_selection, selection)
    if results.agreement is not None:
        plotters["agreement"] = partial(plots.plot_agreement, results.agreement)
    for method, evaluation in results.performance.items():
        plotters[f"performance-{method}"] = partial(plots.plot_evaluation, evaluation)
    for name, plot in plotters.items():
        path = directory / f"{name}.{spec.output.plot_format}"
        plots.save_plot(path, lambda ax, plot=plot: plot(ax=ax))  # type: ignore[misc]
    return directory


def _is_same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)
