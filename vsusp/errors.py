"""Exception and warning classes, and helpers that format their messages."""

import contextlib
import difflib
import os
import warnings
from collections.abc import Iterable, Mapping

# Other packages' names for options and likelihoods. String similarity alone would match
# "binomial" to "negative_binomial".
_SYNONYMS = {
    "seed": "random_state",
    "family": "likelihood",
    "normal": "gaussian",
    **dict.fromkeys(["binomial", "bernoulli", "binary", "probit"], "logistic"),
    **dict.fromkeys(["aft", "weibull"], "survival"),
    **dict.fromkeys(["coxph", "ph"], "cox"),
    **dict.fromkeys(["polr", "cumulative"], "ordinal"),
    **dict.fromkeys(["warmup", "tune"], "burnin"),
}


class VsuspError(Exception):
    """A failure with a cause that the user can act on.

    Attributes:
        option: The option that caused the error or would resolve it, if any.
        advice: The settings that the message suggests, for an interface to show in its own syntax.
    """

    def __init__(
        self, *args: object, option: str | None = None, advice: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(*args)
        self.option, self.advice = option, advice or {}


class DataError(VsuspError, ValueError):
    """A table, array or file cannot be used as given."""


class OptionError(VsuspError, ValueError):
    """An option is unknown, out of range, or conflicts with another."""


class PluginError(VsuspError, RuntimeError):
    """A plugin violated its protocol."""


class TooLargeError(VsuspError, MemoryError):
    """A run would not fit in memory."""


class VsuspWarning(UserWarning):
    """A result is usable, but has a caveat."""


class ConvergenceWarning(VsuspWarning, RuntimeWarning):
    """A sampler or optimiser stopped before it converged."""


def warn(message: str, category: type[Warning] = VsuspWarning) -> None:
    """Warn at the first caller outside this package."""
    # contextlib's frames come from this package's decorators.
    prefixes = (os.path.dirname(__file__) + os.sep, contextlib.__file__.removesuffix(".py"))
    warnings.warn(message, category, skip_file_prefixes=prefixes)


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Quote the first ``max_count`` of ``names``, and append the count of the remainder."""
    quoted = [repr(str(name)) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def suggest_name(name: object, choices: Iterable[str]) -> str:
    """Return a sentence with the closest match to ``name``, or else the list of ``choices``."""
    by_folded = {choice.casefold(): choice for choice in choices}
    query = str(name).casefold()
    if query not in by_folded and _SYNONYMS.get(query) in by_folded:
        query = _SYNONYMS[query]
    if nearest := difflib.get_close_matches(query, by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return (
        f"Choose from {format_names(by_folded.values(), 20)}." if by_folded else "There are none."
    )
