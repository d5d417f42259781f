"""Entry points that fit a model to data, cross-products or z-scores."""

import os
from typing import Any

from vsusp._utils.memory import translate_memory_errors
from vsusp.api.fit import Fit
from vsusp.api.treatment import add_confounders
from vsusp.data.design.annotations import attach_annotations
from vsusp.data.design.build import build_design
from vsusp.data.design.design import Design
from vsusp.data.options.data_options import DataOptions
from vsusp.data.summary_statistics.associations import build_default_prior, design_from_zscores
from vsusp.data.summary_statistics.cross_products import design_from_summary
from vsusp.engine.run.checkpoint import Checkpoint
from vsusp.errors import warn
from vsusp.imputation.pooling import AnyRun, build_imputation_notes, start_run
from vsusp.model.building import parse_options, prepare_model
from vsusp.model.model import Model, Sampling
from vsusp.options import get_option_names
from vsusp.results.assessment.unmodeled_groups import detect_unmodeled_groups


@translate_memory_errors()
def fit(
    data: Any,
    response: Any = None,
    *,
    prior: Any = None,
    likelihood: Any = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Fit:
    """Fit a regression with a shrinkage prior.

    The result is invariant to the units of each column. Unless ``draws`` is given, sampling
    continues until the chains converge. If they do not, a warning gives the remedy.

    Args:
        data: A pandas or polars table, the path of a file, or a dense or sparse matrix.
        response: A column's name or the values themselves; a pair of them for survival times or
            binomial counts. A ``formula`` may name it instead.
        prior: A name, a `Prior`, or a mapping of ``name`` and options. By default, a
            spike-and-slab over a background of small effects.
        likelihood: The same, for the outcome's distribution. By default it follows the response.
        checkpoint: A file to which the run is saved periodically, and from which it resumes.
        **options: ``expected_signals``, the prior expected number of signals; ``noise``,
            ``standardize`` and ``unshrunk_sd`` of `Model`; any field of `DataOptions`, such as
            ``always``, ``weights`` or ``formula``; and any field of `Sampling`, such as
            ``draws``, ``chains`` or ``random_state``.
    """
    data_options = {
        name: options.pop(name) for name in get_option_names(DataOptions) if name in options
    }
    model, sampling = parse_options(
        {"prior": prior, "likelihood": likelihood, **options}, *get_option_names(DataOptions)
    )
    design = build_design(data, response, DataOptions(**data_options), model.reads)
    return fit_design(design, model, sampling, checkpoint)


def fit_summary(
    xtx: Any,
    xty: Any,
    yty: float,
    n: int,
    *,
    x_mean: Any = None,
    y_mean: float | None = None,
    feature_names: Any = None,
    always: Any = (),
    annotations: Any = None,
    **options: Any,
) -> Fit:
    """Fit a Gaussian regression from the cross-products of centred data.

    Args:
        xtx: X'X.
        xty: X'y.
        yty: y'y.
        n: The number of observations.
        x_mean: The means subtracted from the columns; they affect only the intercept.
        y_mean: The same for the response.
        feature_names: The name of each column.
        always: Variables that stay in the model, unshrunk.
        annotations: A table with a row for each variable, which the default prior learns from.
        **options: The model and sampling options of `fit`.
    """
    summary_options = {
        "x_mean": x_mean,
        "y_mean": y_mean,
        "feature_names": feature_names,
        "always": always,
    }
    model, sampling = parse_options(options, *summary_options, "annotations")
    design = design_from_summary(xtx, xty, yty, n, **summary_options)
    return fit_design(
        attach_annotations(design, DataOptions(annotations=annotations)), model, sampling
    )


@translate_memory_errors()
def fit_zscores(
    z: Any,
    R: Any,
    n: int | None = None,
    *,
    se: Any = None,
    feature_names: Any = None,
    always: Any = (),
    annotations: Any = None,
    prior: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Fit:
    """Fine-map a region from marginal association statistics and an LD matrix.

    The LD may be rounded, singular, or from a reference panel. Its mismatch with the study's LD
    is estimated and adjusted for, and the fit's notes name variants with suspected allele flips.

    Args:
        z: The z-scores or, with ``se``, the effects. It may also be a table or a file with a
            column ``z``, or columns ``beta`` and ``se``.
        R: The variants' correlations, in the same order: a matrix, a data frame or a file.
        n: The study's sample size. A table's column ``n`` may give it instead.
        se: The standard errors. Coefficients are then in the effects' units, and otherwise in
            standard deviations.
        feature_names: The name of each variant; by default, the labels of ``z`` or ``R``.
        always: Variants that stay in the model, unshrunk.
        annotations: A table with a row for each variant, which the default prior learns from.
        prior: By default, a spike-and-slab for effects of the size that the study can detect.
        checkpoint: As for `fit`.
        **options: The model and sampling options of `fit`.
    """
    data_options = DataOptions(feature_names=feature_names, always=always, annotations=annotations)
    design = design_from_zscores(z, R, n, se, data_options)
    default_prior = build_default_prior(design.n_observations, annotations is not None)
    options["prior"] = default_prior if prior is None else prior
    model, sampling = parse_options(options, "se", "feature_names", "always", "annotations")
    return fit_design(design, model, sampling, checkpoint)


def fit_design(
    design: Design,
    model: Model,
    sampling: Sampling,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Fit:
    """Fit ``model`` to ``design``, with a warning for each design note and for non-convergence."""
    for note in design.notes:
        warn(note)
    design, model = prepare_model(add_confounders(design), model)
    for note in (notes := build_imputation_notes(design, model.likelihood)):
        warn(note)
    run = start_run(design.with_notes(notes), model, sampling)
    if checkpoint is None:
        return _finalize_fit(run.run_to_completion())
    checkpointer = Checkpoint(checkpoint, run)
    checkpointer.restore_run(run)
    run.run_to_completion(checkpointer.save_if_due)
    checkpointer.save_run(run)
    return _finalize_fit(run)


def _finalize_fit(run: AnyRun) -> Fit:
    fit = Fit.judged(run)
    for note in detect_unmodeled_groups(fit):
        warn(note)
        run.design = run.design.with_notes([note])
        fit = Fit.of_run(run)
    return fit
