"""The schedule of a run: adaptation stages during burn-in, then sampling and convergence checks."""

import attrs
import numpy as np

from vsusp.arrays import Bools

RETUNE_FRACTIONS = (0.02, 0.08, 0.3, 1.0)
"""The fractions of burn-in after which the sampler is retuned."""
MAX_FIRST_STAGE_SWEEPS = 5
"""The first stage updates every column in every sweep, which is expensive for large p."""
MIN_CHECKED_DRAWS = 500
"""With fewer draws per chain, R-hat would seldom be low enough, and intervals would be coarse."""


@attrs.define
class RunSchedule:
    """Sweep counts per chain.

    Attributes:
        burnin: Sweeps to discard.
        thin: Sweeps per retained draw.
        done: Sweeps completed, including burn-in.
    """

    burnin: int
    thin: int
    done: int = 0

    @property
    def is_burn_in(self) -> bool:
        return self.done < self.burnin

    @property
    def should_search_modes(self) -> bool:
        """Whether to search for modes now: after the first stage, and before burn-in ends."""
        return MAX_FIRST_STAGE_SWEEPS < self.done < self.burnin

    def list_check_sweeps(self, capacity: int, check_early: bool) -> list[int]:
        """Return the sweeps of the convergence checks: the last, and more if ``check_early``."""
        early_counts = [capacity // 2, 3 * capacity // 4] if check_early else []
        counts = [*(count for count in early_counts if count >= MIN_CHECKED_DRAWS), capacity]
        return [self.burnin + count * self.thin for count in counts]

    def find_stage_end(self, check_sweeps: list[int]) -> int:
        """Return the sweep at which the current stage ends."""
        if not self.is_burn_in:
            return min(end for end in check_sweeps if end > self.done)
        ends = [int(np.ceil(fraction * self.burnin)) for fraction in RETUNE_FRACTIONS]
        return min(
            end for end in (min(ends[0], MAX_FIRST_STAGE_SWEEPS), *ends[1:]) if end > self.done
        )

    def build_next_batches(
        self, batch_length: int, max_batches: int, check_sweeps: list[int]
    ) -> list[Bools]:
        """Return up to ``max_batches`` masks of the sweeps to retain, within the current stage.

        The batch boundaries do not depend on ``max_batches``, so neither do the draws.
        """
        stop = min(self.find_stage_end(check_sweeps), self.done + batch_length * max_batches)
        sweeps = np.arange(self.done + 1, stop + 1)
        keep = (sweeps > self.burnin) & ((sweeps - self.burnin) % self.thin == 0)
        return [keep[start : start + batch_length] for start in range(0, len(keep), batch_length)]
