"""MCMC transition kernels on the exact posterior, applied between blocks of sweeps."""

from vsusp.engine.moves.base import Move
from vsusp.engine.moves.effects import UpdateEffects
from vsusp.engine.moves.exchange import UpdateSharedEffects
from vsusp.engine.moves.leverage import UpdateLeverageColumns
from vsusp.engine.moves.noise import UpdateNoise
from vsusp.engine.moves.noncentered import RescaleGroups, RescaleSmall
from vsusp.engine.moves.ratio import UpdateRatio
from vsusp.engine.moves.rescale import RescaleAll
from vsusp.engine.moves.updates import UpdateLikelihood, UpdatePrior

MOVES: tuple[type[Move], ...] = (
    UpdateLeverageColumns,
    UpdatePrior,
    UpdateRatio,
    UpdateEffects,
    UpdateSharedEffects,
    UpdateLikelihood,
    UpdateNoise,
    RescaleAll,
    RescaleSmall,
    RescaleGroups,
)
"""The applicable moves run in this order. One stationarity test covers every move listed here."""

__all__ = ["MOVES", "Move"]
