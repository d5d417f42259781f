"""Build a model from the options of a fit, and resolve its automatic choices on a design."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.components import Component, Kinship, RandomIntercept
from vsusp.data.design.design import Design
from vsusp.errors import OptionError, format_names, suggest_name, warn
from vsusp.likelihoods.tools.offsets import validate_offset
from vsusp.likelihoods.tools.preparation import prepare_outcome
from vsusp.model.model import Model, NoisePrior, Sampling
from vsusp.options import build_from_options, get_described_fields, get_option_names
from vsusp.priors import Annotated, SpikeSlab
from vsusp.priors.spike_slab import DEFAULT_PRIOR
from vsusp.registry import get_plugin_name, get_plugin_options, get_registry, resolve_plugin

BACKGROUND_BUDGET_BYTES = 2e8
"""The memory always allowed for the default background's dense, rotated copy of the predictors."""
_MODEL_OPTIONS = ["prior", "likelihood", "expected_signals", "components"]
_MODEL_OPTIONS += [field.alias for field in get_described_fields(Model)]


def parse_options(options: Mapping[str, Any], *other_names: str) -> tuple[Model, Sampling]:
    """Split ``options`` into a model and sampling options. ``other_names`` add typo suggestions."""
    valid = [*_MODEL_OPTIONS, *get_option_names(Sampling)]
    for name in options:
        if name not in valid:
            hint = _suggest_plugin_option(name, options) or suggest_name(
                name, [*valid, *other_names]
            )
            raise OptionError(f"Unknown option {name!r}. {hint}")
    sampling = {name: value for name, value in options.items() if name not in _MODEL_OPTIONS}
    model = {name: value for name, value in options.items() if name in _MODEL_OPTIONS}
    return make_model(**model), Sampling(**sampling)


def _suggest_plugin_option(name: str, options: Mapping[str, Any]) -> str | None:
    """Return a hint if option ``name`` belongs to the chosen prior or to any likelihood."""
    for kind in ("prior", "likelihood"):
        plugin = None if options.get(kind) is None else resolve_plugin(kind, options[kind])
        if plugin is not None and name in get_option_names(type(plugin)):
            example = f"{{'name': {get_plugin_name(plugin)!r}, {name!r}: …}}"
            return f"It belongs to the {kind}: pass {kind}={example}."
    for entry in get_registry().entries:
        if entry.kind == "likelihood" and name in get_option_names(entry.cls):
            example = f"{{'name': {entry.name!r}, {name!r}: …}}"
            return f"It belongs to a likelihood: pass likelihood={example}."
    return None


def make_model(
    prior: Any = None,
    likelihood: Any = "auto",
    expected_signals: float | None = None,
    noise: NoisePrior | Mapping[str, float] | None = None,
    components: Sequence[Any] = (),
    **options: Any,
) -> Model:
    """Build a model from plugin names, instances or mappings."""
    signals = {} if expected_signals is None else {"expected_signals": expected_signals}
    if not isinstance(noise, NoisePrior | Mapping | None):
        raise OptionError(f"noise must be a NoisePrior or have a shape and a scale, not {noise!r}.")
    if not isinstance(noise, NoisePrior):
        noise = build_from_options(NoisePrior, noise or {}, "the noise prior")
    resolved_components = [resolve_plugin("component", component) for component in components]
    prior = DEFAULT_PRIOR if prior is None else prior
    plugins = resolve_plugin("prior", prior, **signals), resolve_plugin("likelihood", likelihood)
    return Model(*plugins, noise, components=tuple(resolved_components), **options)


def _add_random_effects(model: Model, design: Design) -> Model:
    """Add and validate the components that ``random_effects`` and ``kinship`` request."""
    groupings = design.encoder.options.random_effects
    added: list[Component] = [RandomIntercept(name) for name in groupings]
    added += [] if design.kinship_root is None else [Kinship(design.kinship_root)]
    model = attrs.evolve(model, components=(*added, *model.components))
    labels = [component.label for component in model.all_components]
    if duplicates := {label for label in labels if labels.count(label) > 1}:
        raise OptionError(
            f"Two components are called {format_names(duplicates)}. Rename the column."
        )
    for component in model.components:
        if missing := component.reads.keys() - design.outcome.columns.keys():
            raise OptionError(
                f"{component.label!r} needs the rows' {format_names(sorted(missing))}."
            )
        component.check(design, model.likelihood)
    return model


def _drop_oversized_background(design: Design, model: Model) -> tuple[Design, Model]:
    """Drop the default background if it needs far more memory than the sparse predictors."""
    X = design.X
    required_bytes = 4 * min(X.shape) * X.shape[1]
    data_bytes = (X if isinstance(X, np.ndarray) else X.data).nbytes
    if model.background is not None or not model.has_background:
        return design, model
    if required_bytes <= max(BACKGROUND_BUDGET_BYTES, 8 * data_bytes):
        return design, model
    note = (
        f"The fit has no background of small effects, which would need {required_bytes / 1e9:,.1f} "
        "GB or more for these sparse predictors. Pass background=True to have one."
    )
    warn(note)
    return design.with_notes([note]), attrs.evolve(model, background=False)


def _apply_annotations(model: Model, design: Design) -> Model:
    """Switch the default prior to `Annotated`; warn if an explicit prior ignores annotations."""
    prior = model.prior
    if design.variables.annotations is None or "annotations" in prior.needs:
        return model
    if type(prior) is SpikeSlab and prior.adaptive:
        return attrs.evolve(model, prior=Annotated(**get_plugin_options(prior)))
    warn(
        f"The prior {get_plugin_name(prior)!r} makes no use of the annotations. The default prior "
        "does, as do 'annotated', 'grouped_horseshoe' and any other that lists them in its `needs`."
    )
    return model


def prepare_model(design: Design, model: Model) -> tuple[Design, Model]:
    """Resolve the model's automatic choices, then prepare and validate the design's outcomes."""
    likelihood = model.likelihood.resolve(design)
    auto_selected = () if type(likelihood) is type(model.likelihood) else ("likelihood",)
    model = attrs.evolve(model, likelihood=likelihood, chosen=(*model.chosen, *auto_selected))
    model = _apply_annotations(model, design)
    design, model = _drop_oversized_background(design, model)
    model = _add_random_effects(model, design)
    model.likelihood.check(design, model.prior)
    outcome, held_out = prepare_outcome(likelihood, design.outcome), design.held_out
    if held_out is not None:
        held_out = held_out.replace(outcome=prepare_outcome(likelihood, held_out.outcome, outcome))
    design = design.replace(outcome=outcome, held_out=held_out)
    validate_offset(design, model.likelihood, model.reads)
    return design, model
