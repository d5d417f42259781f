"""The container of a fit: posterior draws, training data, model and available capabilities."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.errors import ConvergenceWarning, OptionError, warn
from vsusp.imputation.pooling import AnyRun, start_run
from vsusp.likelihoods import Gaussian, Likelihood
from vsusp.model.model import Model, Sampling
from vsusp.options import at_least
from vsusp.posterior.component_effects import TotalDraws
from vsusp.posterior.convergence import MAX_INCLUSION_ERROR, MAX_RHAT, MIN_ESS, assess_convergence
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.results.fit.requirements import REQUIREMENTS


@attrs.frozen(eq=False, slots=False, repr=False)
class FitData:
    """Posterior draws, with the training data and the model where available.

    This is what rules, predictions, plots and the report read. `Fit` adds a method for each.

    Attributes:
        posterior: The draws.
        variables: The names and groups of the predictors.
        design: The training data; None for external draws supplied without it.
        likelihood: The outcome's distribution.
        model: The priors; None for external draws.
        sampling: The sampling options; None for external draws.
        run: The sampler's state, from which sampling can resume; None after loading.
    """

    posterior: Posterior
    variables: Variables
    design: Design | None = None
    likelihood: Likelihood = attrs.field(factory=Gaussian)
    model: Model | None = None
    sampling: Sampling | None = None
    run: AnyRun | None = None

    @classmethod
    def sample(cls, design: Design, model: Model, sampling: Sampling) -> Self:
        """Fit a design whose outcome the likelihood has prepared. It does not warn."""
        run = start_run(design, model, sampling).run_to_completion()
        if run.interrupted:
            raise KeyboardInterrupt  # An interrupted fold must not be scored as if complete.
        return cls.of_run(run)

    @classmethod
    def of_run(cls, run: AnyRun) -> Self:
        design, model = run.design, run.model
        assert run.posterior is not None
        return cls(
            run.posterior, design.variables, design, model.likelihood, model, run.sampling, run
        )

    @classmethod
    def judged(cls, run: AnyRun) -> Self:
        """Build the fit of a finished ``run``; warn if it was interrupted or has not converged."""
        fit = cls.of_run(run)
        if run.interrupted:
            draw_count = f"{fit.metadata['draws']:,} draws a chain"
            warn(f"Sampling was interrupted. The fit holds the {draw_count} made so far.")
        if not fit.converged:
            warn(_format_convergence_warning(run, fit.convergence), ConvergenceWarning)
        return fit

    def extend(self, draws: int | None = None) -> Self:
        """A new fit with ``draws`` more per chain or, by default, sampled until convergence."""
        if self.run is None:
            raise OptionError(
                "Only a fit sampled in this process can be extended. To carry a run over from one "
                "process to another, give `vsusp.fit` a `checkpoint`."
            )
        if draws is not None:
            at_least(1).check("draws", draws)
        return self.judged(self.run.with_more_draws(draws).run_to_completion())

    def refit(self, rows: Any, **sampling: Any) -> Self:
        """Fit the same model to the training ``rows``; keywords override sampling options."""
        if self.model is None or self.sampling is None:
            raise OptionError("Draws made elsewhere cannot be refitted.")
        changed = attrs.evolve(self.sampling, **{"progress": False, **sampling})
        return self.sample(self.training.subset(rows), self.model, changed)

    @property
    def training(self) -> Design:
        """The training design. Raises `OptionError` if the fit has none."""
        if self.design is None:
            raise OptionError(f"This {self.lacking({'design'})}")
        return self.design

    @property
    def notes(self) -> tuple[str, ...]:
        """What preprocessing dropped from the data or changed, as sentences."""
        return self.design.notes if self.design else ()

    @property
    def draws(self) -> CoefficientDraws:
        """The coefficient draws without any background, which selection rules use."""
        return self.posterior.coefficients

    @cached_property
    def total_draws(self) -> CoefficientDraws:
        """The coefficient draws with any background, in a form as compact as `draws`."""
        for component in self.posterior.components.values():
            if component.mixing is not None:
                return TotalDraws(self.draws.matrix, self.draws.n_chains, component, self.training)
        return self.draws

    @cached_property
    def coefficient_draws(self) -> Floats:
        """Dense draws with axes (chain, draw, predictor), in the user's units."""
        return self.total_draws.by_chain()

    def pooled_draws(self) -> Floats:
        """Dense draws with axes (draw, predictor), with the chains concatenated."""
        return self.total_draws.pooled()

    @property
    def intercept_draws(self) -> Floats | None:
        """Draws with axes (chain, draw), aligned with `coefficient_draws`."""
        total, intercept = self.total_draws, self.posterior.intercept
        if intercept is None or not isinstance(total, TotalDraws):
            return intercept
        return intercept - (total.joint_background @ self.training.center).reshape(intercept.shape)

    @property
    def sigma2_draws(self) -> Floats | None:
        return self.posterior.sigma2

    @property
    def coefficients(self) -> Floats:
        """The posterior mean of each coefficient."""
        return self.total_draws.mean

    @property
    def intercept(self) -> float:
        """The posterior mean of the intercept."""
        total, draws = self.total_draws, self.posterior.intercept
        shift = total.background_mean @ self.training.center if isinstance(total, TotalDraws) else 0
        return 0.0 if draws is None else float(draws.mean() - shift)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each column."""
        return self.variables.feature_names

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The name of each variable; a factor is one variable with several columns."""
        return self.variables.names

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.posterior.metadata

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Memoised quantities derived from these draws."""
        return {}

    @cached_property
    def convergence(self) -> Mapping[str, Any]:
        """The convergence check, with its ``max_rhat``, ``min_ess`` and ``worst`` parameter."""
        return (
            self.metadata.get("convergence")
            or assess_convergence(self.posterior, self.design).to_dict()
        )

    @property
    def converged(self) -> bool:
        """Whether the chains passed the convergence check; see `convergence`."""
        return bool(self.convergence["converged"])

    @cached_property
    def offers(self) -> frozenset[str]:
        """The capabilities of this fit, which a rule may require; see `Selector.needs`."""
        design = self.design
        has_outcome = design is not None and not np.isnan(design.outcome.y).any()
        is_available = {
            "design": design is not None,
            "outcome": has_outcome,
            "rows": has_outcome and self.training.summarized_count is None,
            # Without σ, the noise variance is derived from the outcome's Fisher information.
            "noise": self.sigma2_draws is not None if self.likelihood.has_noise else has_outcome,
            "inclusion": self._has_inclusion_indicators(),
            "shrinkage": "kappa" in self.posterior.by_variable,
            "refitting": bool(design and self.model and self.sampling),
        }
        return frozenset(need for need in REQUIREMENTS if is_available[need])

    def lacking(self, needs: Collection[str], purpose: str = "") -> str | None:
        """The error text, starting with "needs", for the first unmet of ``needs``; else None."""
        for need, (description, remedy) in REQUIREMENTS.items():
            if need in needs and need not in self.offers:
                return f"needs {description}{purpose}, which this fit lacks. {remedy}"
        return None

    def require(self, subject: str, *needs: str) -> None:
        """Raise an `OptionError` about ``subject`` unless all of ``needs`` are offered."""
        if reason := self.lacking(needs):
            raise OptionError(f"{subject} {reason}")

    def _has_inclusion_indicators(self) -> bool:
        if self.model is not None:
            # A zero does not imply exclusion: a horseshoe draw can underflow in single precision.
            return "inclusion" in self.posterior.by_variable
        fraction = self.draws.nonzero_share
        return bool((fraction[~self.design.is_constant if self.design else ...] < 1).any())


def _format_convergence_warning(run: AnyRun, check: Mapping[str, Any]) -> str:
    details = "there are too few draws to tell"
    if check["max_rhat"] is not None and check["min_ess"] is not None:
        details = (
            f"the largest R-hat is {check['max_rhat']:.3f} (aim: {MAX_RHAT} or less) and the "
            f"smallest effective sample size is {check['min_ess']:.0f}, for {check['worst']!r} "
            f"(aim: {MIN_ESS} or more)"
        )
    if check["max_inclusion_error"] > MAX_INCLUSION_ERROR:
        details += (
            f"; the inclusion probability of {check['least_sure']!r} has a Monte Carlo error of "
            f"{check['max_inclusion_error']:.2f} (aim: {MAX_INCLUSION_ERROR} or less)"
        )
    if run.interrupted:
        remedy = "Resume the run, or in Python call `fit.extend()`."
    elif run.sampling.draws is not None:
        remedy = "Raise `draws`, or leave it unset to sample until they do."
    else:
        remedy = "Raise `max_sweeps`, or try a smaller `expected_signals`."
    return f"The chains have not converged: {details}. {remedy}"
