"""The prostate and diabetes analyses of a published PyMC notebook on sparse regression.

Every constant here is a value that the notebook prints, or for the exact inclusion probabilities,
one that its enumeration gives.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import vsusp
from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.priors import SpikeSlab

INCLUSION = (1.0000, 0.8977, 0.2746, 0.5110, 0.6288, 0.3596, 0.2490, 0.4344)
CHAINS = 400
TOP_MODEL_PROBABILITIES = (0.140, 0.077, 0.066, 0.058, 0.043)
GROUPS = {("gleason", "pgg45"): (0.53, 0.16), ("svi", "lcp"): (0.68, 0.31)}
MEDIANS = {
    "ridge": {"lcavol": 0.51},
    "lasso": {"lcavol": 0.53, "pgg45": 0.14},
    "horseshoe": {"lcavol": 0.55, "pgg45": 0.09, "lcp": -0.05, "age": -0.04},
}
GLEASON_NEAR_ZERO = {"ridge": 0.15, "lasso": 0.19, "horseshoe": 0.33}
TEST_RMSE = {"horseshoe": 0.68}
UNIT_HORSESHOE = {"name": "horseshoe", "global_scale": 1}
REGULARIZED_HORSESHOE = {"name": "regularized_horseshoe", "expected_signals": 5}
SELECTIONS = {
    "projection, sized on the test rows": (
        {"name": "projection", "validate": "test"},
        "bmi ltg glu^2 bp",
    ),
    "projection, sized by 5 folds": ("projection", ""),
    "lasso, one standard error": ("lasso_cv", "bmi ltg glu^2 bp"),
    "lasso, least error": (
        {"name": "lasso_cv", "penalty": "min"},
        "bmi ltg glu^2 bp age:sex hdl bmi^2 tc:tch",
    ),
    "default": ("default", ""),
}
RELEVANCE_THRESHOLD = 0.05
PAIRS = {("tc:tch", "ldl:tch"): (0.20, 0.17, 0.34, 0.03), ("tc", "ldl"): (0.13, 0.10, 0.22, 0.01)}


def standardize_table(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Standardise by the training rows' means and sds; return the table and the sds."""
    values = table.drop(columns="train")
    training = values[table["train"] == "T"]
    scale = training.std(ddof=0)
    return ((values - training.mean()) / scale).assign(train=table["train"]), scale


def make_comparison(quantity: str, prior: str, published: float, estimate: Any) -> Row:
    return {"quantity": quantity, "prior": prior, "notebook": published, "vsusp": float(estimate)}


def compare_inclusion(settings: Settings) -> Tables:
    """Enumerate and sample the notebook's spike-and-slab. MCSEs come from independent chains."""
    table, _ = standardize_table(pd.read_csv(settings.data_directory / "prostate.csv"))
    prior = SpikeSlab(slab_variance=1.0, inclusion_a=1, inclusion_b=1)
    model = {"prior": prior, "noise": vsusp.NoisePrior(1, 1), "standardize": False}

    fit = partial(fit_quietly, table, "lpsa", split="train", **model)
    exact = fit(sampler="exact", random_state=0)
    runs = np.array(
        [
            fit(sampler="fast", chains=1, draws=5000, random_state=seed).posterior.by_variable[
                "inclusion"
            ]
            for seed in range(settings.get_replicate_count(CHAINS))
        ]
    )
    columns = {
        "variable": table.columns[:8],
        "notebook": INCLUSION,
        "enumerated": exact.posterior.by_variable["inclusion"],
        "sampled": runs.mean(axis=0),
        "mcse": runs.std(axis=0, ddof=1) / np.sqrt(len(runs)),
        "chains": len(runs),
    }
    return {
        "inclusion": pd.DataFrame(columns).to_dict("records"),
        "models": compare_model_probabilities(exact),
    }


def compare_model_probabilities(fit: vsusp.Fit) -> list[Row]:
    """Compare the exact probabilities of the five best models and of two correlated pairs."""
    probabilities, rows = fit.posterior.model_probabilities, []
    for model, published in zip(np.argsort(-probabilities), TOP_MODEL_PROBABILITIES, strict=False):
        names = [name for i, name in enumerate(fit.variable_names) if model >> i & 1]
        label = "all eight" if len(names) == 8 else " + ".join(names)
        rows.append(
            make_comparison(f"P(model is {label})", "spike_slab", published, probabilities[model])
        )
    for names, published_values in GROUPS.items():
        for kind, conjunction, published in zip(
            ("any", "all"), (" or ", " and "), published_values, strict=True
        ):
            estimate = fit.group_probability(names, kind)
            rows.append(
                make_comparison(f"P({conjunction.join(names)})", "spike_slab", published, estimate)
            )
    return rows


def compare_prostate(settings: Settings) -> list[Row]:
    table, scale = standardize_table(pd.read_csv(settings.data_directory / "prostate.csv"))
    sampling, rows = settings.get_sampling_options(draws=2500, random_state=1), []
    for prior, medians in MEDIANS.items():
        specification = UNIT_HORSESHOE if prior == "horseshoe" else prior
        fit = fit_quietly(table, "lpsa", split="train", prior=specification, **sampling)
        draws = pd.DataFrame(fit.pooled_draws(), columns=fit.feature_names)
        for name, published in medians.items():
            rows.append(
                make_comparison(f"median of {name}", prior, published, draws[name].median())
            )
        near_zero = (draws["gleason"].abs() < 0.02).mean()
        rows.append(
            make_comparison(
                "P(gleason within 0.02 of 0)", prior, GLEASON_NEAR_ZERO[prior], near_zero
            )
        )
        if prior in TEST_RMSE:
            rmse = fit.evaluate().first.scores["rmse"] * scale["lpsa"]
            rows.append(make_comparison("test RMSE", prior, TEST_RMSE[prior], rmse))
    return rows


def compare_diabetes(settings: Settings) -> Tables:
    table = pd.read_csv(settings.data_directory / "diabetes64.csv")
    sampling = settings.get_sampling_options(split="train", draws=1000, random_state=1)
    priors = {
        "regularized_horseshoe": REGULARIZED_HORSESHOE,
        "horseshoe": UNIT_HORSESHOE,
        **{name: name for name in ("spike_slab", "lasso", "ridge")},
    }
    fits = {
        name: fit_quietly(table, "y", prior=prior, **sampling) for name, prior in priors.items()
    }
    label, fit = "regularized_horseshoe", fits["regularized_horseshoe"]
    response_sd = table["y"][table["train"] == "T"].std()
    relevant = pd.DataFrame(
        np.abs(fit.pooled_draws()) > RELEVANCE_THRESHOLD * response_sd, columns=fit.feature_names
    )
    shrinkage = fit.shrinkage()
    unshrunk = shrinkage.unshrunk
    rows = [
        make_comparison(
            "effective number, prior median", label, 5, np.median(shrinkage.prior.effective)
        ),
        make_comparison(
            "effective number, posterior median", label, 11, np.median(shrinkage.effective)
        ),
        make_comparison("P(κ < ½), smallest", label, 0.07, unshrunk.min()),
        make_comparison("P(κ < ½), median", label, 0.10, np.median(unshrunk)),
        make_comparison("P(κ < ½), fifth largest", label, 0.32, np.sort(unshrunk)[-5]),
    ]
    for (u, v), published_values in PAIRS.items():
        first, second = relevant[u], relevant[v]
        events = {
            u: first,
            v: second,
            f"{u} or {v}": first | second,
            f"{u} and {v}": first & second,
        }
        for (name, event), published in zip(events.items(), published_values, strict=True):
            rows.append(make_comparison(f"P({name} relevant)", label, published, event.mean()))
    evaluation = fit.evaluate(rules={"empty": {"name": "projection", "size": 0}})
    rows.append(
        make_comparison(
            "test elpd lost by the empty model",
            label,
            104,
            evaluation.elpd - evaluation["empty"].elpd,
        )
    )
    held_out = vsusp.compare(fits, method="test").to_frame()[
        ["rmse", "difference", "difference_se"]
    ]
    selections = [
        {
            "rule": name,
            "notebook": published.split(),
            "vsusp": list(fit.select(rule).selected_names),
        }
        for name, (rule, published) in SELECTIONS.items()
    ]
    return {
        "diabetes": rows,
        "diabetes_chosen": selections,
        "diabetes_test": held_out.reset_index(names="prior").to_dict("records"),
    }


def run_study(settings: Settings) -> Tables:
    return {
        **compare_inclusion(settings),
        "prostate": compare_prostate(settings),
        **compare_diabetes(settings),
    }
