"""Credible sets on real genotypes, where the simulated effects are known."""

import pandas as pd

from validation.result_tables import Tables
from validation.settings import Settings
from validation.study import fit_quietly


def run_study(settings: Settings) -> Tables:
    """Find the 95% credible set that contains each true effect on ``y1``, under the defaults."""
    directory, sampling = settings.data_directory, settings.get_sampling_options(random_state=1)
    fit = fit_quietly(directory / "n3finemapping.csv.gz", "y1", exclude="y2", **sampling)
    truth = pd.read_csv(directory / "n3finemapping_truth.csv")
    sets = fit.select("credible_sets").sets
    rows = []
    for name in truth["column"][truth["beta1"] != 0]:
        row = {"effect": name, "sets_found": len(sets), "in_a_set": False}
        for credible_set in sets:
            if name in credible_set.names:
                row |= {
                    "in_a_set": True,
                    "size": len(credible_set.names),
                    "probability": credible_set.probability,
                }
        rows.append(row)
    return {"effects": rows}
