"""Random intercepts against lme4, and the false discovery rate on clustered data."""

import io
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import vsusp
from validation.result_tables import Row, Tables, estimate_mean
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.study import Scenario
from vsusp.study.error_counts import count_errors

FILES = ("epil.csv", "grouseticks.csv", "mice.csv.gz")
FDR_LEVEL, SEED, REPLICATES = 0.05, 16, 60
SAMPLING = {"prior": "spike_slab", "draws": 500, "burnin": 300, "chains": 2}
BASE_SCENARIO = {
    "n": 300,
    "p": 50,
    "signals": 5,
    "smallest": 0.3,
    "largest": 1.0,
    "positions": "random",
}
DESIGNS: dict[str, dict[str, Any]] = {
    "30 clusters": {"clusters": 30, "cluster_share": 0.9},
    "100 clusters": {"clusters": 100, "cluster_share": 0.9},
    "30 clusters, counts": {"clusters": 30, "cluster_share": 0.9, "outcome": "poisson"},
    "30 clusters, binary": {"clusters": 30, "cluster_share": 0.9, "outcome": "logistic"},
    "families": {"related": 2.0, "relatedness": 0.8},
}
NOISE_COLUMNS, NOISE_REPLICATES = 20, 20


def _load_ticks(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "grouseticks.csv")
    return table.assign(HEIGHT=(table.HEIGHT - table.HEIGHT.mean()) / 100)


def _generate_models(directory: Path) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    """Yield (name, table, formula, family). Numeric predictors avoid differences in contrasts."""
    epil = pd.read_csv(directory / "epil.csv").assign(treated=lambda x: 1 * (x.trt != "placebo"))
    yield "epil", epil, "y ~ lbase + treated + lage + V4 + (1 | subject)", "poisson"
    ticks = _load_ticks(directory)
    ticks = ticks.assign(YEAR96=1 * (ticks.YEAR == 96), YEAR97=1 * (ticks.YEAR == 97))
    terms = "HEIGHT + YEAR96 + YEAR97 + (1 | LOCATION) + (1 | BROOD)"
    yield "grouseticks", ticks, f"TICKS ~ {terms}", "poisson"
    mice = pd.read_csv(directory / "mice.csv.gz", usecols=["weight", "sex", "cage"])
    yield "mice", mice.assign(male=1 * (mice.sex == "M")), "weight ~ male + (1 | cage)", "gaussian"


def _run_lme4(
    rscript: str, table: pd.DataFrame, formula: str, family: str
) -> tuple[str, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(file := Path(directory, "data.csv"), index=False)
        command = [rscript, str(Path(__file__).parent / "peers/lme4.R"), str(file), formula, family]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    version, _, lines = output.partition("\n")
    names = ["kind", "name", "group", "estimate", "se"]
    return version.strip(), pd.read_csv(io.StringIO(lines), names=names, dtype={"group": str})


def compare_with_lme4(settings: Settings) -> Tables:
    """Return the tables ``fixed`` and ``spreads`` (random-effect sds), under a diffuse prior."""
    assert settings.rscript is not None
    tables: Tables = {"fixed": [], "spreads": []}
    for dataset, table, formula, family in _generate_models(settings.data_directory):
        version, reference = _run_lme4(settings.rscript, table, formula, family)
        options = settings.get_sampling_options(
            prior={"name": "ridge", "scale": 10.0}, random_state=SEED
        )
        fit = fit_quietly(table, None, formula=formula, likelihood=family, **options)
        summary = fit.to_frame()
        for row in reference[reference.name.isin(summary.index)].itertuples():
            moments = summary.loc[row.name, ["mean", "sd"]].to_dict()
            tables["fixed"].append(
                {"data": dataset, "term": row.name, "lme4": row.estimate, "lme4_se": row.se}
                | moments
            )
        for row in reference[reference.kind == "sd"].itertuples():
            groups = reference[(reference.kind == "group") & (reference.name == row.name)]
            effects = fit.group_effects().loc[row.name, "mean"][groups.group]
            quantiles = np.quantile(fit.posterior.components[row.name].sd, [0.025, 0.5, 0.975])
            tables["spreads"].append(
                {"data": dataset, "grouping": row.name, "lme4": row.estimate, "version": version}
                | dict(zip(("sd_lower", "sd", "sd_upper"), quantiles, strict=True))
                | {"correlation": np.corrcoef(effects, groups.estimate)[0, 1]}
                | {"converged": fit.converged}
            )
    return tables


def _score_simulated(scenario: Scenario, sampling: dict[str, Any], seed: list[int]) -> Row:
    data, row = scenario.draw(rng := np.random.default_rng(seed)), {}
    for name, grouping in {"ignored": {}, "named": data.known}.items():
        options = {"likelihood": scenario.outcome, "random_state": rng, **sampling, **grouping}
        counts = count_errors(
            fit_quietly(data.X, data.y, **options).select("fdr", level=FDR_LEVEL).selected, data
        )
        row[name] = counts["swamping"] / max(counts["size"], 1)
        row[f"{name}_missed"] = counts["masking"]
    return row


def _score_null_columns(ticks: pd.DataFrame, sampling: dict[str, Any], seed: int) -> Row:
    """Count false selections among added null columns that are constant within broods."""
    rng, broods = np.random.default_rng([SEED, seed]), pd.factorize(ticks.BROOD)[0]
    noise = rng.standard_normal((broods.max() + 1, NOISE_COLUMNS))[broods]
    table, row = ticks.join(pd.DataFrame(noise).add_prefix("noise")), {}
    names = ["LOCATION", "BROOD"]
    for name, option in {"ignored": "exclude", "named": "random_effects"}.items():
        with warnings.catch_warnings(action="ignore", category=vsusp.VsuspWarning):
            options = {"factors": "YEAR", "likelihood": "poisson", option: names, **sampling}
            fit = fit_quietly(table, "TICKS", random_state=rng, **options)
        selected = fit.select("fdr", level=FDR_LEVEL).selected_names
        row[name] = sum(variable.startswith("noise") for variable in selected)
        row[f"{name}_real"] = len(selected) - row[name]
        row[f"{name}_warned"] = any("random_effects=" in note for note in fit.notes)
    return row


def _summarize_replicates(rows: list[Row]) -> Row:
    frame = pd.DataFrame(rows).astype(float)
    means = {
        key: value for name in frame for key, value in estimate_mean(name, frame[name]).items()
    }
    return {"data_sets": len(rows), "level": FDR_LEVEL} | means


def estimate_error_rates(settings: Settings) -> Tables:
    """Return the tables ``simulated`` and ``ticks``, with the clusters ignored and modelled."""
    sampling, simulated = settings.get_sampling_options(**SAMPLING), []
    for index, (design, options) in enumerate(DESIGNS.items()):
        seeds = [
            [SEED, index, replicate]
            for replicate in range(settings.get_replicate_count(REPLICATES))
        ]
        rows = settings.map(
            partial(_score_simulated, Scenario(**BASE_SCENARIO, **options), sampling), seeds
        )
        simulated.append({"design": design} | _summarize_replicates(rows))
    task = partial(_score_null_columns, _load_ticks(settings.data_directory), sampling)
    ticks = _summarize_replicates(
        settings.map(task, range(settings.get_replicate_count(NOISE_REPLICATES)))
    )
    return {"simulated": simulated, "ticks": [ticks]}
