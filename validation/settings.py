"""Settings common to all studies: data location, run size and external programs."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import attrs
from joblib import Parallel, delayed

QUICK_REPLICATES = 2
QUICK_SAMPLING = {"draws": 50, "burnin": 50, "chains": 2}


@attrs.frozen
class Settings:
    """The options of one run of the studies.

    Attributes:
        data_directory: The directory of the real data sets.
        quick: Whether this is a smoke run, whose results are not meaningful.
        jobs: The number of parallel processes. No result depends on it.
        rscript: An Rscript whose library has glmnet, susieR, survival and lme4.
        pymc: A Python that has PyMC and nutpie.
    """

    data_directory: Path
    quick: bool = False
    jobs: int = 1
    rscript: str | None = None
    pymc: str | None = None

    def get_replicate_count(self, replicates: int) -> int:
        return QUICK_REPLICATES if self.quick else replicates

    def get_sampling_options(self, **options: Any) -> dict[str, Any]:
        return options | QUICK_SAMPLING if self.quick else options

    def map[T](self, task: Callable[..., T], items: Iterable[Any], *args: Any) -> list[T]:
        """Return ``task(item, *args)`` for each item, computed in ``jobs`` processes."""
        return Parallel(self.jobs)(delayed(task)(item, *args) for item in items)
