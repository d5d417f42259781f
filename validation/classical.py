"""Cox and ordinal fits with every variable in `always`, against R's coxph and statsmodels."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.results.prediction.risks import compute_kaplan_meier

DRAWS = 5000
COX_CASES = {
    "lung": ("ties (times in months)", ("time", "status"), None),
    "veteran": ("strata", ("time", "status"), "celltype"),
    "flchain": ("delayed entry (age as time)", ("age", "stop", "death"), None),
    "heart": ("start-stop rows", ("start", "stop", "event"), None),
}


def compute_discrepancies(fit: Any, estimates: Any, standard_errors: Any) -> Row:
    """Return the maximum difference of the estimates in SEs, and the range of posterior sd / SE."""
    ratios = fit.draws.sd / np.asarray(standard_errors)
    return {
        "rows": fit.design.n_observations,
        "estimate_gap": float(np.max(np.abs(fit.coefficients - estimates) / standard_errors)),
        "lowest_ratio": float(ratios.min()),
        "highest_ratio": float(ratios.max()),
    }


def compare_cox(name: str, directory: Path, settings: Settings) -> Row:
    feature, response, strata = COX_CASES[name]
    suffixes = ("", "-effects", "-curves")
    table, effects, curves = (pd.read_csv(directory / f"{name}{suffix}.csv") for suffix in suffixes)
    terms = list(effects["term"])
    table = table[[*terms, *response, *filter(None, [strata])]]
    fit = fit_quietly(
        table, response, likelihood={"name": "cox", "strata": strata}, always=terms,
        keep_rows=True, random_state=1, **settings.get_sampling_options(draws=DRAWS),
    )  # fmt: skip
    predicted = fit.survival_curve(table[:20], curves["time"].unique(), interval=None).mean
    scores = fit.likelihood.scores(fit.design.outcome, fit.predict(interval=None).mean)
    return {
        "data": name,
        "feature": feature,
        **compute_discrepancies(fit, effects["estimate"], effects["se"]),
        "probability_gap": float(np.abs(predicted.ravel() - curves["survival"]).max()),
        "concordance_gap": float(abs(scores["concordance"] - effects["concordance"][0])),
    }


def compare_ordinal(settings: Settings) -> Row:
    """Compare fits to party identification in the 1996 American National Election Study."""
    from statsmodels.datasets import anes96
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    table = anes96.load_pandas().data
    X, y = table[["logpopul", "selfLR", "age", "educ", "income"]], table["PID"]
    reference = OrderedModel(y.to_numpy(), X.to_numpy(), distr="logit").fit(
        method="bfgs", disp=False
    )
    options = {"always": list(X), "random_state": 1, **settings.get_sampling_options(draws=DRAWS)}
    fit = fit_quietly(X, y, likelihood="ordinal", **options)
    predicted = fit.predict(X[:20], interval=None).probabilities
    return {
        "data": "anes96",
        "feature": "ordinal, seven classes",
        **compute_discrepancies(fit, reference.params[: X.shape[1]], reference.bse[: X.shape[1]]),
        "probability_gap": float(np.abs(predicted - reference.predict(X[:20].to_numpy())).max()),
    }


def compare_two_year_risks(directory: Path, settings: Settings) -> list[Row]:
    """Compare a default fit's 730-day mortality in flchain with Kaplan-Meier's, by age group."""
    table = pd.read_csv(directory / "flchain.csv").drop(columns=["chapter", "stop", "male"])
    options = {"missing": "impute", "random_state": 1, **settings.get_sampling_options()}
    fit = fit_quietly(table, ("futime", "death"), **options)
    table["risk"] = 1 - fit.survival_curve(table, [730], interval=None).mean[:, 0]
    return [
        {
            "from_age": int(age),
            "rows": len(rows),
            "predicted": float(rows["risk"].mean()),
            "observed": float(
                1
                - compute_kaplan_meier(
                    rows.futime.values, rows.death.values == 1, np.ones(len(rows)), 730
                )
            ),
        }
        for age, rows in table.groupby(np.minimum(table["age"] // 10 * 10, 80))
    ]


def run_study(settings: Settings) -> Tables:
    assert settings.rscript is not None
    with tempfile.TemporaryDirectory() as directory:
        command = [settings.rscript, str(Path(__file__).parent / "peers" / "coxph.R"), directory]
        version = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return {
            "agreement": [
                *(compare_cox(case, Path(directory), settings) for case in COX_CASES),
                compare_ordinal(settings),
            ],
            "two_year_risks": compare_two_year_risks(Path(directory), settings),
            "versions": [{"survival": version.strip()}],
        }
