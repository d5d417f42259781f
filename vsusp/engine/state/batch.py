"""A batch of draws from one chain, stored as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState

DRAW, COLUMN, BETA, LOCAL = range(4)


@attrs.frozen(eq=False)
class Batch:
    """Draws on the standardised scale, one per row.

    Attributes:
        prior: ``tau2``, and any ``cap``, ``scales`` and further parameters of the prior.
        parameters: The likelihood's auxiliary parameters.
        ratios: Each component's variance ratio h.
        beta: The coefficients, the intercept last; None under a point-mass spike.
        local: Each term's λ²; None under a point-mass spike.
        entries: For a two-group prior, a row (DRAW, COLUMN, BETA, LOCAL) for each column that is
            included or unshrunk, sorted by draw.
        effects: Each component's effects, in the basis of its `RotatedDesign`.
        log_likelihood: Up to a constant; set where σ does not measure a draw's goodness of fit.
    """

    sigma2: Floats
    prior: dict[str, Floats]
    parameters: dict[str, Floats]
    ratios: dict[str, Floats]
    beta: Floats | None = None
    local: Floats | None = None
    entries: Floats | None = None
    effects: dict[str, Floats] = attrs.field(factory=dict)
    log_likelihood: Floats | None = None

    def __len__(self) -> int:
        return len(self.sigma2)

    @classmethod
    def from_draws(cls, state: ChainState, sigma2: Floats, **draws: Floats | None) -> Self:
        """Build a batch from ``draws``, with the other parameters fixed at those of ``state``."""

        def repeat_values(values: Mapping[str, Any]) -> dict[str, Floats]:
            return {
                name: np.full((len(sigma2), *np.shape(value)), value, float)
                for name, value in values.items()
            }

        prior_state = state.prior_state
        prior = {"tau2": prior_state.tau2, **prior_state.other}
        if prior_state.cap < np.inf:
            prior["cap"] = prior_state.cap
        if prior_state.scales is not None:
            prior["scales"] = prior_state.scales
        parts = repeat_values(prior), repeat_values(state.parameters), repeat_values(state.ratios)
        return cls(sigma2, *parts, **draws)  # type: ignore[arg-type]

    @classmethod
    def from_dense(
        cls,
        problem: StandardizedProblem,
        state: ChainState,
        beta: Floats,
        sigma2: Floats,
        local: Any,
    ) -> Self:
        """Like `from_draws`, from dense coefficients; ``local`` is broadcast."""
        local = np.broadcast_to(local, (len(beta), problem.n_terms))
        entries = None
        if problem.two_group_prior is not None:
            terms = problem.term_of_column
            is_included = (local > problem.two_group_prior.spike)[:, terms] & (terms >= 0)
            is_included[:, problem.unshrunk] = True
            draws, columns = np.nonzero(is_included)
            entry_local = np.where(terms[columns] >= 0, local[draws, terms[columns]], 0.0)
            entries = np.column_stack([draws, columns, beta[is_included], entry_local])
        if problem.has_exact_zeros:
            return cls.from_draws(state, sigma2, entries=entries)
        return cls.from_draws(state, sigma2, beta=beta, local=local, entries=entries)

    @classmethod
    def from_state(cls, problem: StandardizedProblem, state: ChainState) -> Self:
        """Build a batch of one draw, without its effects."""
        sigma2 = np.array([state.sigma2])
        return cls.from_dense(problem, state, state.beta[None], sigma2, state.prior_state.local)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        def concatenate_field(parts: list[Any]) -> Any:
            if isinstance(parts[0], dict):
                return {
                    name: concatenate_field([part[name] for part in parts]) for name in parts[0]
                }
            return None if parts[0] is None else np.concatenate(parts)

        if len(batches) == 1:
            return batches[0]
        joined = cls(
            *(concatenate_field([getattr(b, f.name) for b in batches]) for f in attrs.fields(cls))
        )
        if joined.entries is not None:
            offsets = np.cumsum([0, *map(len, batches[:-1])])
            counts = [len(batch.entries) for batch in batches if batch.entries is not None]
            joined.entries[:, DRAW] += offsets.repeat(counts)
        return joined

    def take(self, draws: Ints) -> Self:
        """Select the draws at indices ``draws``, which may repeat."""

        def take_field(values: Any) -> Any:
            if isinstance(values, dict):
                return {name: array[draws] for name, array in values.items()}
            return None if values is None else values[draws]

        entries = self.entries
        if entries is not None:
            starts, stops = np.searchsorted(entries[:, DRAW], [draws, draws + 1])
            counts = stops - starts
            entries = entries[
                np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
            ]
            entries[:, DRAW] = np.repeat(np.arange(len(draws)), counts)
        names = [field.name for field in attrs.fields(Batch) if field.name != "entries"]
        return type(self)(
            entries=entries, **{name: take_field(getattr(self, name)) for name in names}
        )

    def to_dense_coefficients(self) -> tuple[Floats, Ints | None]:
        """Return dense coefficients and their column indices, or None for all columns."""
        if self.beta is not None:
            return self.beta, None
        assert self.entries is not None
        draws, columns = self.entries[:, :2].T.astype(np.int64)
        used = np.unique(columns)
        beta = np.zeros((len(self), len(used)))
        beta[draws, np.searchsorted(used, columns)] = self.entries[:, BETA]
        return beta, used

    def get_state(
        self, draw: int, template: ChainState, problem: StandardizedProblem
    ) -> ChainState:
        """Return draw ``draw`` as a state; fields that a batch lacks come from ``template``."""
        if self.beta is not None and self.local is not None:
            beta, local = self.beta[draw], self.local[draw]
        else:
            assert self.entries is not None
            entries = self.entries[self.entries[:, DRAW] == draw]
            columns = entries[:, COLUMN].astype(np.int64)
            beta, local = np.zeros(len(template.beta)), np.zeros(problem.n_terms + 1)
            beta[columns] = entries[:, BETA]
            local[problem.term_of_column[columns]] = entries[:, LOCAL]
            local = local[:-1]  # the unshrunk columns, with term -1, were written to the last entry
        ratios = {name: float(values[draw]) for name, values in self.ratios.items()}
        return ChainState(
            attrs.evolve(template.prior_state, local=local, tau2=float(self.prior["tau2"][draw])),
            beta,
            float(self.sigma2[draw]),
            {name: values[draw] for name, values in self.parameters.items()},
            ratios,
            {name: values[draw] for name, values in self.effects.items() if ratios[name]},
        )
