"""python -m validation DATA_DIRECTORY"""

from pathlib import Path
from typing import Any

import click

from validation.catalogue import STUDIES
from validation.page import write_page
from validation.provenance import get_provenance
from validation.result_tables import RESULTS, load_tables, save_tables
from validation.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
QUICK_OUTPUT = Path("build", "validation")
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


def select_studies(only: tuple[str, ...], settings: Settings) -> list[str]:
    """Return the names of the studies to run, after validating their files and programs."""
    names = []
    for name in only or STUDIES:
        study = STUDIES[name]
        if missing_files := [
            file for file in study.files if not (settings.data_directory / file).exists()
        ]:
            raise click.UsageError(
                f"The study {name!r} needs {', '.join(missing_files)} "
                f"in {settings.data_directory}. "
                "validation/README.md says where each file comes from."
            )
        if study.required_setting is None or getattr(settings, study.required_setting):
            names.append(name)
        elif only:
            raise click.UsageError(f"The study {name!r} needs --{study.required_setting}.")
        else:
            click.echo(
                f"{name}: keeping the stored results, as --{study.required_setting} is not set"
            )
    return names


@click.command()
@click.argument("data_directory", type=DIRECTORY, required=False)
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(STUDIES),
    help="Run this study alone; may be repeated.",
)
@click.option("--cached", is_flag=True, help="Run no study, and need no DATA_DIRECTORY.")
@click.option("--quick", is_flag=True, help="A smoke run, written to ./build/validation/.")
@click.option("--jobs", default=1, help="Number of parallel processes.")
@click.option("--rscript", help="An Rscript with glmnet, susieR, survival and lme4.")
@click.option("--pymc", help="A Python with PyMC and nutpie, for the study 'outcome_sampling'.")
def main(
    data_directory: Path | None, only: tuple[str, ...], cached: bool, quick: bool, **options: Any
) -> None:
    """Run the studies on the data sets in DATA_DIRECTORY, and write docs/validation.md.

    The results of a study that is not run are read from validation/results/.
    """
    if cached and only:
        raise click.UsageError("--cached runs no study, so it cannot go with --only.")
    result_paths = {name: RESULTS / f"{name}.json" for name in STUDIES}
    if not cached:
        if data_directory is None:
            raise click.UsageError("Give DATA_DIRECTORY, or --cached.")
        settings = Settings(data_directory, quick=quick, **options)
        provenance = get_provenance()  # Read first, since HEAD may change during a long run.
        for name in select_studies(only, settings):
            click.echo(f"{name}: running")
            if quick:
                result_paths[name] = QUICK_OUTPUT / f"{name}.json"
            save_tables(result_paths[name], STUDIES[name].run(settings) | {"made_by": [provenance]})
    tables = {name: load_tables(path) for name, path in result_paths.items()}
    click.echo(f"Wrote {write_page(tables, QUICK_OUTPUT if quick else DOCS)}")


if __name__ == "__main__":
    main()
