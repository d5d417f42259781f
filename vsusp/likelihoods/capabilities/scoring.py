"""Point predictions, their metrics, and the predictive density of held-out rows."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import OptionError
from vsusp.likelihoods.tools.fitted import Fitted
from vsusp.likelihoods.tools.scores import compute_rmse
from vsusp.registry import get_plugin_name


class Scoring:
    """The default is the posterior mean of η, scored by RMSE in unstratified folds."""

    independent_rows: ClassVar[bool]
    log_density: Callable[[Outcome, Fitted], Floats]
    averages_linearly: ClassVar[bool] = True
    """Whether `average` needs only the posterior mean of η. Overriding `average` clears this."""

    def average(self, fitted: Fitted) -> Fitted:
        """Reduce many draws to one `Fitted` whose `mean` is their point prediction."""
        parameters = {name: _compute_median(draws) for name, draws in fitted.parameters.items()}
        sigma = float(np.sqrt(np.mean(np.square(fitted.sigma))))
        return Fitted(fitted.eta.mean(axis=0), sigma, parameters)

    def baseline(self, outcome: Outcome, etas: Iterable[Floats]) -> Any:
        """Training statistics for prediction, such as a baseline hazard, from batches of η."""
        return None

    def log_predictive(self, outcome: Outcome, fitted: Fitted) -> Floats:
        """The pointwise log predictive density. Override it if `independent_rows` is false."""
        if not self.independent_rows:
            raise OptionError(
                f"The likelihood {get_plugin_name(self)!r} does not define log_predictive."
            )
        return self.log_density(outcome, fitted)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        """Named metrics of point predictions, the primary one first; NaN where undefined."""
        return {"rmse": compute_rmse(outcome.y, predicted, outcome.weights)}

    def strata(self, outcome: Outcome) -> Ints | None:
        """Each row's stratum for stratified cross-validation; None for no stratification."""
        return None

    def discounted(self, outcome: Outcome, fitted: Fitted) -> Floats | None:
        """The probability that each row is an outlier; None without an outlier model."""
        return None


def _compute_median(draws: Any) -> Any:
    """The median over the draws of a scalar or vector parameter."""
    median = np.median(np.atleast_2d(draws), axis=0)
    return median if len(median) > 1 else float(median[0])
