"""The report's methods section, built from each plugin's description and citation."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from vsusp import __version__
from vsusp._utils.text import format_count, join_phrases
from vsusp.presentation.selection_tables import format_setting
from vsusp.registry import get_plugin_name, get_plugin_options, get_registry
from vsusp.report.analysis import Analysis
from vsusp.results.effects.effects import get_reported_variables, group_by_role
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors import Projection
from vsusp.selectors.selection import Selection

_RHAT_CITATION = (
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 16, 667-718."
)
_DOUBLE_SELECTION_CITATION = (
    "Belloni, A., Chernozhukov, V. and Hansen, C. (2014). Inference on treatment effects after "
    "selection among high-dimensional controls. Review of Economic Studies 81, 608-650."
)
_MICE_CITATION = (
    "van Buuren, S. and Groothuis-Oudshoorn, K. (2011). mice: multivariate imputation by chained "
    "equations in R. Journal of Statistical Software 45(3), 1-67."
)
_LOO_CITATION = (
    "Vehtari, A., Gelman, A. and Gabry, J. (2017). Practical Bayesian model evaluation using "
    "leave-one-out cross-validation and WAIC. Statistics and Computing 27, 1413-1432."
)


class MethodsSection:
    """Paragraphs, and the references that they cite by number.

    A plugin may have a ``description``, a plain-language noun phrase, and a ``citation``, with one
    reference per line. Without a description, its name and docstring are used.
    """

    def __init__(self, analyses: Sequence[Analysis], evaluations: Iterable[Any]) -> None:
        self.references: list[str] = []
        self.paragraphs = [
            " ".join([*self._describe_fit(analysis.fit), *self._describe_selection(analysis)])
            for analysis in analyses
        ]
        closing = [f"The analysis was run with vsusp {__version__}."]
        if any(evaluation.method == "loo" for evaluation in evaluations):
            closing.insert(
                0,
                "Leave-one-out performance was estimated by Pareto-smoothed importance "
                f"sampling{self._cite(_LOO_CITATION)}.",
            )
        self.paragraphs[-1] = " ".join([self.paragraphs[-1], *closing])

    def describe_rule(self, selection: Selection) -> str:
        """Describe the rule that made ``selection``, with its references."""
        rules = {
            entry.name: entry.cls for entry in get_registry().entries if entry.kind == "selector"
        }
        if selection.method not in rules:
            return f"the rule “{selection.method}”"
        return self._describe_plugin(rules[selection.method], "rule")

    def _describe_fit(self, fit: FitData) -> Iterable[str]:
        options = get_plugin_options(fit.likelihood)
        yield f"We used {self._describe_plugin(fit.likelihood, 'likelihood', options)}."
        if fit.model is None:
            yield "The posterior draws were made with other software."
        else:
            if "likelihood" in fit.model.chosen and "rows" in fit.offers:
                yield "That likelihood was chosen from the response."
            options = {**fit.metadata.get("resolved_prior", get_plugin_options(fit.model.prior))}
            options.pop("name", None)
            prior = self._describe_plugin(fit.model.prior, "prior", options)
            yield f"The coefficients had {prior}."
            for component in fit.model.all_components:
                text = self._describe_plugin(component, "component", get_plugin_options(component))
                yield f"The model also had {text}."
            if fit.model.standardize:
                yield "Predictors were standardised for fitting; results are in the original units."
        if len(unshrunk := get_reported_variables(fit)[1]):
            names = join_phrases([fit.variable_names[variable] for variable in unshrunk])
            yield f"We kept {names} in the model without shrinkage."
        if len(group_by_role(fit, unshrunk)["treatment"]):
            yield (
                "Any variable that predicts a treatment was kept among them, by double "
                f"selection{self._cite(_DOUBLE_SELECTION_CITATION)}."
            )
        if lengths := fit.metadata.get("draws_by_imputation"):
            yield (
                f"Missing predictors were imputed {format_count(len(lengths), 'time')} by chained "
                f"regressions that used the response{self._cite(_MICE_CITATION)}, supposing that "
                "they are missing at random. The draws were pooled, and the chains compared within "
                "each imputation."
            )
        n_chains, n_draws = fit.draws.n_chains, fit.draws.n_pooled // fit.draws.n_chains
        burnin = fit.metadata.get("burnin")
        burnin_text = f", after {format_count(burnin, 'sweep')} of burn-in" if burnin else ""
        yield (
            f"We kept {format_count(n_chains, 'chain')} of "
            f"{format_count(n_draws, 'draw')}{burnin_text}, and checked them by rank-normalised "
            f"R-hat and effective sample size{self._cite(_RHAT_CITATION)}."
        )
        if (seed := fit.metadata.get("seed")) is not None:
            yield f"The random seed was {seed}."

    def _describe_selection(self, analysis: Analysis) -> Iterable[str]:
        selection = analysis.answer
        yield (
            "Variables were selected by "
            f"{self.describe_rule(selection)}{_format_settings(selection.settings)}."
        )
        if analysis.fit.design is not None:
            yield (
                "The effects in the small model come from projecting the posterior onto the "
                f"selected variables{self._cite(Projection.citation)}."
            )

    def _describe_plugin(self, plugin: Any, kind: str, options: Any = None) -> str:
        cls = plugin if isinstance(plugin, type) else type(plugin)
        # A subclass is a different method, so description and citation are not inherited.
        namespace = vars(cls)
        if not (phrase := getattr(plugin, "description", "") if "description" in namespace else ""):
            summary = " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())
            phrase = f"the {kind} “{get_plugin_name(plugin)}”"
            phrase += f" ({summary.rstrip('.')})" if summary else ""
        citation = getattr(plugin, "citation", "") if "citation" in namespace else ""
        return phrase + self._cite(citation) + _format_settings(options or {})

    def _cite(self, citation: str) -> str:
        entries = [line.strip() for line in citation.splitlines() if line.strip()]
        self.references += [entry for entry in entries if entry not in self.references]
        numbers = ", ".join(str(self.references.index(entry) + 1) for entry in entries)
        return f" [{numbers}]" if entries else ""


def _format_settings(values: Any) -> str:
    entries = [
        f"{name} = {format_setting(name, value)}"
        for name, value in values.items()
        if isinstance(value, str | int | float)
    ]
    return f" ({', '.join(entries)})" if entries else ""
