"""The subcommands. Their imports are deferred, to keep start-up fast."""

import atexit
import gc
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

import vsusp
from vsusp._utils.atomic import write_text
from vsusp.cli.console import Command, print_stderr
from vsusp.cli.flags import build_flags, extract_options, parse_plugin_choice
from vsusp.errors import OptionError

if TYPE_CHECKING:
    from vsusp.cli.outputs import OutputPaths
    from vsusp.cli.spec import Spec

_INPUT_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT_PATH = click.Path(path_type=Path)

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
_response_option = click.option(
    "--response", "-r", multiple=True, metavar="NAME",
    help="The response's column. Give it twice for a pair, such as time and event.",
)  # fmt: skip
_rules_option = click.option(
    "--select", "--selector", "-s", "rules", multiple=True, metavar="RULE",
    help="A rule, such as s2m or fdr:level=0.1. Repeat it for several; the first is the answer.",
)  # fmt: skip
_report_option = click.option(
    "--report", type=_OUTPUT_PATH, is_flag=False, flag_value="report.html", metavar="[FILE.html]",
    help="Write an HTML report, with its tables beside it.",
)  # fmt: skip


def _build_data_flags(metadata_key: str | None = None) -> list[click.Option]:
    from vsusp.data.options.data_options import DataOptions

    return build_flags(DataOptions, metadata_key)


def _build_fit_flags() -> list[click.Option]:
    from vsusp.model.model import Model, Sampling

    return [*_build_data_flags(), *build_flags(Model), *build_flags(Sampling)]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(vsusp.__version__, prog_name="vsusp")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Bayesian variable selection with shrinkage priors."""
    # Imports create no cyclic garbage, yet garbage collection during imports and at interpreter
    # exit would take a third of a short run.
    default_threshold = gc.get_threshold()
    gc.set_threshold(200_000)
    click.get_current_context().call_on_close(lambda: gc.set_threshold(*default_threshold))
    atexit.register(gc.freeze)


@main.command(cls=Command)
@click.argument("spec", type=_INPUT_PATH)
@click.option("--output", "-o", type=_OUTPUT_PATH, help="A directory that replaces the spec's.")
@click.option("--check", is_flag=True, help="Check the spec and its data, and stop.")
@_json_option
def run(spec: Path, output: Path | None, check: bool, as_json: bool) -> str:
    """Run the analysis in a YAML spec.

    Run it again to resume after it was stopped.
    """
    from vsusp.cli.checks import validate_spec
    from vsusp.cli.outputs import OutputPaths
    from vsusp.cli.spec import Spec

    parsed = Spec.read(spec)
    outputs = OutputPaths.from_spec(parsed, output)
    if check:
        validate_spec(parsed, outputs)
        return "The spec and its data are ready to run."
    return _run_and_format(parsed, outputs, as_json)


@main.command(cls=Command, lazy_options=_build_fit_flags)
@click.argument("data", type=_INPUT_PATH)
@_response_option
@click.option(
    "--ld", type=_INPUT_PATH,
    help="An LD matrix. DATA then has a row a variant, with a column z, or beta and se.",
)  # fmt: skip
@click.option("--n", metavar="N", help="With --ld, the number of people in the study.")
@click.option(
    "--prior", "-p", "priors", multiple=True, metavar="PRIOR",
    help="A prior, such as horseshoe:expected_signals=5. Repeat it for several.  "
    "[default: spike_slab:adaptive=true]",
)  # fmt: skip
@click.option(
    "--likelihood", "-l", default="auto", show_default=True,
    help="The outcome's distribution; auto follows the response.",
)  # fmt: skip
@_rules_option
@click.option("--seed", metavar="N", help="The seed; the same one gives the same numbers.")
@click.option(
    "--cross-validate", "cross_validation", is_flag=False, flag_value="5", metavar="[FOLDS]",
    help="Score the fit and the rules on held-out folds; 5 unless given.",
)  # fmt: skip
@click.option("--loo", is_flag=True, help="Score the fit by leave-one-out cross-validation.")
@_json_option
@_report_option
@click.option("--save", type=_OUTPUT_PATH, metavar="FILE.nc", help="Store the fit.")
@click.option("--output", "-o", type=_OUTPUT_PATH, help="The directory for all of a run's outputs.")
def fit(
    data: Path,
    response: Sequence[str],
    ld: Path | None,
    priors: Sequence[str],
    likelihood: str,
    rules: Sequence[str],
    as_json: bool,
    report: Path | None,
    save: Path | None,
    output: Path | None,
    **options: Any,
) -> str:
    """Fit a table and select its variables.

    DATA is a CSV, Excel, Parquet, Feather, Stata, SAS, SPSS, PLINK or AnnData file.
    `vsusp plugins` lists the priors, likelihoods and rules, with their options.
    """
    from vsusp.cli.outputs import OutputPaths
    from vsusp.cli.spec import DataSource, Settings, Spec
    from vsusp.data.options.data_options import DataOptions
    from vsusp.model.model import Model, Sampling

    if not response and not options["formula"] and ld is None:
        raise click.UsageError("Name the response's column with --response.")
    source = {"file": str(data), "response": list(response) or None, "ld": ld and str(ld)}
    content = extract_options(Settings, options) | {
        "data": source
        | extract_options(DataSource, options)
        | extract_options(DataOptions, options),
        "likelihood": parse_plugin_choice(likelihood),
        "priors": [parse_plugin_choice(prior) for prior in priors] or None,
        "selectors": [parse_plugin_choice(rule) for rule in rules] or None,
        "model": extract_options(Model, options),
        "sampling": extract_options(Sampling, options),
    }
    spec = Spec.from_dict(content)
    return _run_and_format(spec, OutputPaths.from_flags(spec, output, report, save), as_json)


@main.command(cls=Command, lazy_options=_build_data_flags)
@click.argument("data", type=_INPUT_PATH)
@_response_option
@click.option(
    "--output", "-o", type=_OUTPUT_PATH, help="The spec; by default, named after the data."
)
def init(data: Path, response: Sequence[str], output: Path | None, **options: Any) -> None:
    """Write a commented spec for a table."""
    from vsusp.cli.spec_template import render_spec_template

    output = output or Path(f"{Path(data.name.removesuffix('.gz')).stem}.yaml")
    if output.is_file():
        raise OptionError(f"{output} exists. Remove it, or name another file with --output.")
    write_text(output, render_spec_template(data, output, response, _parse_data_options(options)))
    print_stderr(f"Wrote {output}. Next: vsusp run {output}")


@main.command(cls=Command, lazy_options=lambda: _build_data_flags("of_file"))
@click.argument("fit", type=_INPUT_PATH)
@click.argument("data", type=_INPUT_PATH)
@click.option("--select", "--selector", "-s", "rule", help="Predict from this rule's small model.")
@click.option("--interval", default=0.95, show_default=True, help="The intervals' probability.")
@click.option("--include-noise", is_flag=True, help="Cover a new observation, not its mean.")
@click.option(
    "--time", "times", type=float, multiple=True,
    help="Give the probability of outliving this time. Repeat it for several.",
)  # fmt: skip
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of --include-noise.")
@click.option(
    "--kinship", type=_INPUT_PATH, help="The new rows' kinship with the fit's individuals."
)
@click.option("--output", "-o", type=_OUTPUT_PATH, help="The CSV file; by default it is printed.")
def predict(
    fit: Path,
    data: Path,
    rule: str | None,
    interval: float,
    include_noise: bool,
    times: Sequence[float],
    seed: int,
    kinship: Path | None,
    output: Path | None,
    **options: Any,
) -> str | None:
    """Predict new rows from a stored fit.

    Columns are matched by name. DATA is read as the training file was, unless told otherwise.
    """
    from vsusp.cli.outputs import check_writable
    from vsusp.cli.spec import build_plugins
    from vsusp.report.tables import csv_text
    from vsusp.results.fit.predictor import get_encoder

    check_writable([output] if output else [], [fit, data, *filter(None, [kinship])])
    model = vsusp.load(fit)
    encoder = get_encoder(model)
    reader = attrs.evolve(encoder, options=_parse_data_options(options, encoder.options))
    rows = reader.read_table(data, required=())  # predict() validates the required columns.
    if rule is not None:
        model = model.select(*build_plugins("selector", [parse_plugin_choice(rule)]).values())
    if times and include_noise:
        raise click.UsageError("--time gives probabilities, so it cannot go with --include-noise.")
    if times:
        table = model.survival_curve(rows, times, interval, kinship=kinship).to_frame()
    else:
        noise_options = {"include_noise": include_noise, "random_state": seed}
        table = model.predict(rows, interval=interval, kinship=kinship, **noise_options).to_frame()
        table = table.reset_index(drop=True).rename_axis("row")
    table = table.reset_index()
    text = csv_text(table.assign(row=table["row"] + 1).to_dict("list"))
    if output is None:
        return text.removesuffix("\n")
    write_text(output, text)
    print_stderr(f"Wrote {output}")
    return None


@main.command(cls=Command)
@click.argument("fit", type=_INPUT_PATH)
@_rules_option
@_json_option
@_report_option
def select(fit: Path, rules: Sequence[str], as_json: bool, report: Path | None) -> str:
    """Apply selection rules to a stored fit."""
    from vsusp.cli.findings import RunResults
    from vsusp.cli.outputs import check_writable, list_report_files
    from vsusp.cli.spec import build_plugins
    from vsusp.report import Analysis, write_report

    check_writable(list_report_files(report, [fit]) if report else [], [fit])
    selectors = build_plugins(
        "selector", [parse_plugin_choice(rule) for rule in rules or ["default"]]
    )
    model = vsusp.load(fit)
    analysis = Analysis(model, {label: model.select(rule) for label, rule in selectors.items()})
    if report is not None:
        _print_written_paths(write_report(report, analysis))
    results = RunResults([analysis], seed=model.sampling and model.sampling.random_state)
    return results.to_json() if as_json else results.to_text()


@main.command(cls=Command)
@click.argument("grid", type=_INPUT_PATH)
@click.option("--output", "-o", type=_OUTPUT_PATH, help="The directory; default GRID-results.")
@click.option("--jobs", "n_jobs", default=-1, help="Data sets at once; by default, one a core.")
@click.option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@_json_option
def study(grid: Path, output: Path | None, n_jobs: int, dask: str | None, as_json: bool) -> str:
    """Compare priors and rules on the simulated data sets of a YAML grid.

    Run it again to resume after it was stopped.
    """
    from vsusp.cli.running import use_dask_cluster

    output = output or grid.with_name(f"{grid.stem}-results")
    with use_dask_cluster(dask):
        results = vsusp.study.run(grid, output, n_jobs=n_jobs)
    _print_written_paths(results.files(output))
    return results.json() if as_json else results.summary()


@main.command("plugins", cls=Command)
@_json_option
def list_plugins(as_json: bool) -> str:
    """List the priors, likelihoods, rules and backends.

    Plugins that failed to load, and names that are claimed twice, come last.
    """
    from vsusp.cli.catalogue import build_catalog, format_catalog

    return json.dumps(build_catalog(), indent=1) if as_json else format_catalog(build_catalog())


def _run_and_format(spec: Spec, outputs: OutputPaths, as_json: bool) -> str:
    from vsusp.cli import running

    results, written = running.run_spec(spec, outputs)
    if spec.settings.seed is None:
        print_stderr(f"The seed was {results.seed}.")
    _print_written_paths(written)
    if results.interrupted:
        click.get_current_context().meta["interrupted"] = True
        resume_hint = " Run the same command again to go on." if written else ""
        print_stderr(f"Interrupted: these results are from the work done so far.{resume_hint}")
    return results.to_json() if as_json else results.to_text()


def _print_written_paths(paths: Sequence[Path]) -> None:
    for directory in dict.fromkeys(path.parent for path in paths):
        names = ", ".join(path.name for path in paths if path.parent == directory)
        print_stderr(f"Wrote {names}" + (f" in {directory}" if directory.parts else ""))


def _parse_data_options(options: dict[str, Any], base: Any = None) -> Any:
    """Parse the flags' `DataOptions`; options that were not passed come from ``base``."""
    from vsusp.cli.spec import build_from_section
    from vsusp.data.options.data_options import DataOptions

    values = extract_options(DataOptions, options)
    validated = build_from_section(DataOptions, values, ())
    return attrs.evolve(base or validated, **{name: getattr(validated, name) for name in values})
