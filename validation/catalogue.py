"""Registry of the validation studies, keyed by the name of each one's file in results/."""

from collections.abc import Callable
from functools import partial

import attrs

from validation import (
    accuracy,
    annotations,
    calibration,
    classical,
    clusters,
    corpus,
    error_rates,
    fine_mapping,
    genes,
    hidden_modes,
    joint_missingness,
    missing_values,
    notebook,
    outcome_sampling,
    prediction,
    quadrature,
    study,
    wrong_model,
    zscores,
)
from validation.real_data import DATASETS
from validation.result_tables import Tables
from validation.settings import Settings


@attrs.frozen
class Study:
    """A function that returns result tables, and its requirements.

    Attributes:
        files: The data files that it reads.
        required_setting: The `Settings` field that locates the external program that it runs.
    """

    run: Callable[[Settings], Tables]
    files: tuple[str, ...] = ()
    required_setting: str | None = None


STUDIES = {
    "quadrature": Study(quadrature.run_study),
    "calibration": Study(calibration.run_study),
    "outcome_sampling": Study(outcome_sampling.run_study, required_setting="pymc"),
    "classical": Study(classical.run_study, required_setting="rscript"),
    "accuracy": Study(accuracy.run_study, required_setting="rscript"),
    "hidden_modes": Study(hidden_modes.run_study),
    "wrong_model": Study(
        wrong_model.compare_with_susie, wrong_model.FILES, required_setting="rscript"
    ),
    "hard_tables": Study(wrong_model.run_robustness_studies),
    "annotations": Study(annotations.run_study),
    "error_rates": Study(error_rates.run_study, ("n3finemapping.csv.gz",)),
    "fine_mapping": Study(
        fine_mapping.run_study, ("n3finemapping.csv.gz", "n3finemapping_truth.csv")
    ),
    "zscores": Study(zscores.run_study, ("n3finemapping.csv.gz",), required_setting="rscript"),
    "lme4": Study(clusters.compare_with_lme4, clusters.FILES, required_setting="rscript"),
    "clusters": Study(clusters.estimate_error_rates, ("grouseticks.csv",)),
    "missing_values": Study(missing_values.run_study),
    "joint_missingness": Study(joint_missingness.run_study),
    "corpus": Study(corpus.run_study, corpus.FILES),
    "pilot": Study(partial(study.run_grid, "pilot")),
    "masking": Study(partial(study.run_grid, "masking")),
    "toeplitz": Study(partial(study.run_grid, "toeplitz")),
    "notebook": Study(notebook.run_study, ("prostate.csv", "diabetes64.csv")),
    "riboflavin": Study(genes.analyze_riboflavin, ("riboflavin.csv.gz",)),
    "lymphoma": Study(genes.analyze_lymphoma, ("dlbcl.csv.gz",)),
    "prediction": Study(
        prediction.run_study, tuple(x.file for x in DATASETS.values()), required_setting="rscript"
    ),
}
