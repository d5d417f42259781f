"""Partially collapsed blocked Gibbs sampling: a block of sweeps, followed by each move."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.engine.kernels.arguments import SWEEPS
from vsusp.engine.moves import MOVES
from vsusp.engine.regression.equal_groups import compress_equal_groups
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.regression.regression import Regression
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.samplers import Sampler
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.tuning import pool_statistics

MIN_BATCH_SWEEPS = 16
MAX_BLOCK_SWEEPS = 4
"""Sweeps with one component collapsed, before the next component is."""


class Scheme(ABC):
    """A transition kernel. It is shared between the chains and holds no chain state."""

    name: ClassVar[str]

    def __init__(self, sampler: Sampler, predictor: LinearPredictor) -> None:
        self.sampler = sampler
        self.predictor = predictor
        self.rotated_designs = predictor.rotated_designs
        self.problem, self.tuning = sampler.problem, sampler.tuning
        self.moves = [
            move(self.problem, predictor)
            for move in MOVES
            if move.is_applicable(self.problem) and not sampler.is_independent
        ]
        self._regressions: dict[int, Regression] = {}

    @property
    def is_rao_blackwellized(self) -> bool:
        """Whether the sampler's Rao-Blackwellised inclusion probabilities are the posterior's."""
        return True

    def advance_chain(self, chain: Chain, keep: Bools, is_burn_in: bool = False) -> Batch:
        """Run one sweep per entry of ``keep``, and return the draws at which it is true."""
        batches, block_length = [], self.get_block_length(chain.state)
        for start in range(0, len(keep), block_length):
            batches.append(self.update_block(chain, keep[start : start + block_length], is_burn_in))
            for move in self.moves:
                chain.state = move(chain.state, chain.rng)
            chain.n_blocks += 1
            if len(self.rotated_designs) > 1:
                chain.state = attrs.evolve(chain.state, fitted=None)
        return Batch.concatenate(batches)

    def get_batch_length(self, state: ChainState) -> int:
        """Return the sweeps per call of `advance_chain`, a multiple of the block length."""
        length = self.get_block_length(state)
        return length * max(1, MIN_BATCH_SWEEPS // length)

    def get_block_length(self, state: ChainState) -> int:
        length = self.sampler.choose_batch_length(state)
        return min(length, MAX_BLOCK_SWEEPS) if len(self.rotated_designs) > 1 else length

    @abstractmethod
    def update_block(self, chain: Chain, keep: Bools, is_burn_in: bool) -> Batch:
        """Advance ``chain`` by one block of sweeps, with at most one component collapsed."""

    @abstractmethod
    def compute_response(self, rotated: RotatedDesign) -> tuple[Floats, float]:
        """Return the working response under the metric of ``rotated``, and its sample size."""

    def get_ratio_correction(self, rotated: RotatedDesign) -> Floats | None:
        """See `Regression.ratio_prior_correction`."""
        return None

    def build_regression(self, state: ChainState, block_index: int) -> Regression:
        """Collapse the component of ``block_index``, and condition on the others' effects."""
        index = block_index % len(self.rotated_designs)
        rotated = self.rotated_designs[index]
        fixed_effects = {label: u for label, u in state.effects.items() if label != rotated.label}
        if not fixed_effects and index in self._regressions:
            return self._regressions[index]
        values, observation_count = self.compute_response(rotated)
        if fixed_effects:
            values = values - rotated.metric.apply(
                self.predictor.sum_components(state, rotated.label)
            )
        response = rotated.project_rows(values)
        discarded_squares = (
            0.0 if rotated.is_lossless else max(float(values @ values - response @ response), 0.0)
        )
        noise_terms = self.compute_noise_terms(
            state, fixed_effects, observation_count, discarded_squares
        )
        fields = {
            "discarded_squares": discarded_squares,
            "is_reused": not fixed_effects,
            "ratio_prior_correction": self.get_ratio_correction(rotated),
        }
        regression = Regression(rotated, response, *noise_terms, **fields)  # type: ignore[arg-type]
        if not fixed_effects:
            self._regressions[index] = regression
        return regression

    def compute_noise_terms(
        self,
        state: ChainState,
        fixed_effects: Mapping[str, Floats],
        observation_count: float,
        squares: float = 0.0,
    ) -> tuple[float, float]:
        """Return a regression's ``noise_power`` and ``noise_scale`` given ``fixed_effects``."""
        squares += sum(float(u @ u) / state.ratios[label] for label, u in fixed_effects.items())
        power = self.problem.compute_noise_power(
            observation_count + sum(map(len, fixed_effects.values()))
        )
        return power, self.problem.model.noise.scale + squares / 2 if power else 0.0

    def repeat_effects(self, state: ChainState, count: int) -> dict[str, Floats]:
        """Return each component's effects in ``state``, repeated as ``count`` draws."""
        return {
            label: np.full((count, rotated.rank), state.effects.get(label, 0.0))
            for label, rotated in self.predictor.component_designs.items()
        }

    def run_sweeps(self, chain: Chain, keep: Bools) -> Batch:
        """Advance ``chain`` on the current block's regression, with no importance correction."""
        regression = self.build_regression(chain.state, chain.n_blocks)
        session = self.sampler.start_session(chain, len(keep))
        session.run_sweeps(compressed := compress_equal_groups(regression), keep)
        batch = self.draw_batch_effects(session.get_draws(), regression, chain)
        state = session.state if compressed is regression else session.state.replace_parameters()
        chain.state = self.draw_state_effects(state, regression, chain)
        return batch

    def estimate_inclusion(self, chains: Sequence[Chain]) -> tuple[Floats | None, Floats | None]:
        """Return exact or Rao-Blackwellised probabilities of terms and models, or None for each."""
        if self.sampler.is_independent:
            return self.sampler.compute_exact_probabilities(
                self.build_regression(chains[0].state, 0)
            )
        statistics = pool_statistics(chains, self.tuning)
        inclusion = np.clip(statistics.inclusion_sums / max(statistics.totals[SWEEPS], 1), 0.0, 1.0)
        return inclusion if self.is_rao_blackwellized else None, None

    def draw_batch_effects(
        self, batch: Batch, regression: Regression, chain: Chain, z_scores: Floats | None = None
    ) -> Batch:
        """Add effects to ``batch``: drawn for the collapsed component, repeated for the others.

        If given, ``z_scores`` replace the standard normal variates in every draw.
        """
        if (label := (rotated := regression.rotated).label) is None:
            return batch
        effects = self.repeat_effects(chain.state, len(batch))
        effects[label][:] = 0.0
        if len(nonzero_draws := np.flatnonzero(batch.ratios[label])):
            beta, columns = batch.to_dense_coefficients()
            mean, sd = rotated.compute_effect_moments(
                regression.compute_residuals(beta[nonzero_draws], columns),
                batch.ratios[label][nonzero_draws],
                batch.sigma2[nonzero_draws],
                regression.precision,
            )
            sd *= chain.rng.standard_normal(sd.shape) if z_scores is None else z_scores
            effects[label][nonzero_draws] = mean + sd
        return attrs.evolve(batch, effects=effects)

    def draw_state_effects(
        self, state: ChainState, regression: Regression, chain: Chain
    ) -> ChainState:
        """Return ``state`` with the collapsed effects drawn from their full conditional."""
        rotated = regression.rotated
        effects = {label: u for label, u in state.effects.items() if label != rotated.label}
        if rotated.label is not None and regression.get_ratio(state):
            mean, sd = regression.compute_effect_moments(state)
            effects[rotated.label] = mean + sd * chain.rng.standard_normal(len(sd))
        return state if rotated.label is None else attrs.evolve(state, effects=effects)
