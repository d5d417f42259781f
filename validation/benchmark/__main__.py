"""python -m validation.benchmark DATA_DIRECTORY"""

import os
import platform
import re
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import click
import psutil
from threadpoolctl import threadpool_limits

import vsusp
from validation.benchmark import peers
from validation.benchmark.features import benchmark_features
from validation.benchmark.inclusion import benchmark_inclusion
from validation.benchmark.lasso import benchmark_lasso
from validation.benchmark.overheads import benchmark_overheads
from validation.benchmark.runner import BenchmarkRunner
from validation.benchmark.sampling import benchmark_outcomes, benchmark_priors, benchmark_sampling
from validation.benchmark.scale import benchmark_scale
from validation.benchmark.tables import LEGEND, format_table, splice_tables
from validation.result_tables import RESULTS
from vsusp._utils.atomic import write_text

SECTIONS = (
    benchmark_lasso,
    benchmark_sampling,
    benchmark_inclusion,
    benchmark_priors,
    benchmark_outcomes,
    benchmark_overheads,
    benchmark_scale,
    benchmark_features,
)
ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "performance.md"
DIRECTORY = click.Path(file_okay=False, path_type=Path, resolve_path=True)


def describe_machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    return (
        f"{model[0] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, "
        f"{libraries}"
    )


def format_provenance(bench: BenchmarkRunner) -> str:
    machines = {metrics["machine"] for metrics in bench.measurements.values()}
    versions = {
        f"{key.rsplit('/', 1)[1]} {metrics['version']}"
        for key, metrics in bench.measurements.items()
        if "version" in metrics
    }
    return f"Hardware: {' and '.join(sorted(machines))}. Peers: {', '.join(sorted(versions))}."


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--only",
    multiple=True,
    help="Measure the keys that have all these parts, such as scale, ours or sampling/wide/ours; "
    "the rest comes from the stored results. Repeat it for several, or give `nothing`. "
    f"Sections: {', '.join(section.__name__.removeprefix('benchmark_') for section in SECTIONS)}.",
)
@click.option(
    "--peers",
    "environments",
    type=DIRECTORY,
    default=ROOT / ".peers",
    help="Directory of the peers' environments.",
)
@click.option("--budget", default=18.0, show_default=True, help="Seconds for a peer's run.")
@click.option(
    "--patience", "timeout_factor", default=1.0, help="Multiplies the timeouts of the large fits."
)
@click.option("--quick", is_flag=True, help="A smoke run, whose results are not saved.")
def main(
    data_directory: Path, only: tuple[str, ...], quick: bool, budget: float, **options: Path
) -> None:
    """Measure speed against other programs, on the data sets in DATA_DIRECTORY (Linux only).

    Missing peers are installed first, with pip and micromamba. Each result is written at once to
    validation/results/benchmark.json, and the tables to docs/performance.md.
    """
    os.environ.update(peers.ONE_THREAD)
    warnings.simplefilter("ignore", vsusp.VsuspWarning)
    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        bench = BenchmarkRunner(
            data_directory=data_directory,
            results_path=(Path(temporary) if quick else RESULTS) / "benchmark.json",
            only=only,
            quick=quick,
            budget=min(budget, 1.0) if quick else budget,
            machine=describe_machine(),
            **options,
        )
        if not only:
            for name in peers.ENVIRONMENTS:
                peers.install_environment(bench.environments, name)
        tables = [
            format_table(*table) for section in SECTIONS for table in section(bench) if table[1]
        ]
    text = "\n\n".join([format_provenance(bench), LEGEND, *tables])
    click.echo(text)
    if not quick:
        write_text(
            PAGE,
            splice_tables(PAGE.read_text("utf-8") if PAGE.exists() else "# Performance\n", text),
        )


if __name__ == "__main__":
    main()
