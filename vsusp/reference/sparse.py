"""SAVS and DSS for one estimate, with X exactly as supplied."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp._utils.text import format_table
from vsusp.api.fit import Fit
from vsusp.arrays import Floats
from vsusp.errors import ConvergenceWarning, DataError, OptionError, format_names, warn
from vsusp.linalg.lasso_path import compute_kkt_violations
from vsusp.options import at_least, is_number, non_negative, proportion
from vsusp.reference.inputs import as_finite_array, build_fit_from_draws
from vsusp.reference.selection import PublishedSelection
from vsusp.selectors.rules.savs import compute_retained_fraction


@attrs.frozen(eq=False, slots=False, repr=False, kw_only=True)
class SparseResult(PublishedSelection):
    """A `Selection` with the rule's own sparse coefficients; ``selected`` is ascending.

    Attributes:
        solution: The sparse coefficients.
        converged: Whether the optimality error met the tolerance.
        iterations: Sweeps of coordinate descent.
        objective: DSS's objective; NaN for SAVS.
        diagnostics: For DSS, ``fitted``, ``mse``, ``penalty``, ``kkt_error`` and ``kkt_scale``.
            For SAVS, ``log_score``, the logarithm of |β|³ ‖X‖².
    """

    solution: Floats
    diagnostics: Mapping[str, Any]
    converged: bool = True
    iterations: int = 0
    objective: float = np.nan

    @property
    def coefficients(self) -> Floats:
        """The sparse coefficients."""
        return self.solution

    @cached_property
    def inclusion_probability(self) -> None:
        """None, since a point estimate has no inclusion probabilities."""
        return None

    def predict(self, X: Any, *, intercept: float = 0.0) -> Floats:  # type: ignore[override]
        """X times the sparse coefficients, plus an intercept."""
        if not is_number(intercept):
            raise OptionError(f"intercept must be a finite number, not {intercept!r}.")
        with np.errstate(over="ignore", invalid="ignore"):
            return _require_finite(
                _validate_predictors(X, len(self.solution)) @ self.solution + intercept
            )

    def summary(self, *, most: int | None = 20) -> str:
        """The coefficients that are not zero, as text."""
        status = "" if self.converged else " (not converged)"
        title = f"{self.method}: {self.count:,} of {len(self.solution):,} selected{status}"
        nonzero = self.solution[self.selected]
        columns: dict[str, Any] = {"variable": self.selected_names, "coefficient": nonzero}
        rows = format_table(columns, max_rows=most, formats={"coefficient": ".6g"})
        return f"{title}\n{rows}" if self.count else title


def savs(X: Any, beta: Any, *, feature_names: Sequence[str] | None = None) -> SparseResult:
    """The signal adaptive variable selector (Ray and Bhattacharya 2018).

    A coefficient is non-zero only if |β_j|³ ‖X_j‖² > 1, which depends on the predictors' units.

    Args:
        X: The predictors, which are neither centred nor scaled here.
        beta: The estimate, such as a posterior mean.
        feature_names: The name of each column; by default x1, x2, ….
    """
    fit, X, beta, norms = _validate_inputs(X, beta, feature_names)
    with np.errstate(over="ignore", divide="ignore"):
        fraction = compute_retained_fraction(np.abs(beta), np.abs(beta) * norms)
        log_score = 3 * np.log(np.abs(beta)) + 2 * np.log(norms)
    return _build_result(fit, "SAVS", fraction, diagnostics={"log_score": log_score})


@attrs.frozen
class _DescentOptions:
    penalty: float = attrs.field(validator=non_negative)
    tol: float = attrs.field(validator=proportion)
    max_iter: int = attrs.field(validator=at_least(1))


def dss(
    X: Any,
    beta: Any,
    penalty: float,
    *,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    feature_names: Sequence[str] | None = None,
) -> SparseResult:
    """Minimise ‖Xβ − Xγ‖²/n + penalty Σ |γ_j|/|β_j| by cyclic coordinate descent.

    This is the convex form of Hahn and Carvalho's (2015) decoupled shrinkage and selection.

    Args:
        X: The points at which to predict, which are neither centred nor scaled here.
        beta: The estimate. Its zeros stay zero.
        penalty: λ. At zero, ``beta`` is returned.
        tol: The maximum violation of the KKT conditions for γ_j/β_j, relative to the largest
            gradient at zero or the penalty.
        max_iter: The maximum number of sweeps. Reaching it warns and sets ``converged=False``.
        feature_names: The name of each column; by default x1, x2, ….
    """
    options = _DescentOptions(penalty, tol, max_iter)
    fit, X, beta, norms = _validate_inputs(X, beta, feature_names)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        target = _require_finite(X @ beta)
        max_gradient = float(_require_finite(np.abs(2 * beta * (target @ X) / len(X))).max())
        scale = max(max_gradient, penalty) or 1.0
        solution, error, sweeps = beta.copy(), 0.0, 0
        if penalty > 0:
            solution, error, sweeps = _run_coordinate_descent(
                X, beta, _require_finite(norms**2), scale, options
            )
        fitted = X @ solution
        fraction = np.divide(solution, beta, out=np.zeros(len(beta)), where=beta != 0)
        mse = float(_require_finite(np.mean((target - fitted) ** 2)))
    penalty_term = penalty * float(np.abs(fraction).sum())
    if error > tol:
        warn(
            f"DSS did not converge: after {sweeps:,} sweeps its optimality error is {error:.3g}, "
            f"above tol={tol:g}. Raise max_iter.",
            ConvergenceWarning,
        )
    diagnostics = {"fitted": fitted, "mse": mse, "penalty": penalty_term}
    return _build_result(
        fit,
        "DSS",
        fraction,
        settings=attrs.asdict(options),
        diagnostics={**diagnostics, "kkt_error": error, "kkt_scale": scale},
        converged=error <= tol,
        iterations=sweeps,
        objective=mse + penalty_term,
    )


def _run_coordinate_descent(
    X: Floats, beta: Floats, squared_norms: Floats, scale: float, options: _DescentOptions
) -> tuple[Floats, float, int]:
    """Cycle over the coordinates that are non-zero or violate the KKT conditions."""
    columns, n = np.ascontiguousarray(X.T), len(X)
    penalties = options.penalty / np.abs(beta)
    solution, sweeps = np.zeros(len(beta)), 0
    while True:
        residual = (beta - solution) @ columns
        violation = compute_kkt_violations(solution, -2 * (columns @ residual) / n, penalties)
        error = float(_require_finite(violation * np.abs(beta)).max()) / scale
        if error <= options.tol or sweeps == options.max_iter:
            return solution, error, sweeps
        for j in np.flatnonzero((solution != 0) | (violation > 0)).tolist():
            cross = columns[j] @ residual + squared_norms[j] * solution[j]
            magnitude = abs(cross) - n * penalties[j] / 2
            value = np.copysign(magnitude, cross) / squared_norms[j] if magnitude > 0 else 0.0
            if value != solution[j]:
                residual -= (value - solution[j]) * columns[j]
                solution[j] = value
        sweeps += 1


def _build_result(fit: Fit, method: str, fraction: Floats, **fields: Any) -> SparseResult:
    solution = np.where(fraction != 0, fraction * fit.coefficients, 0.0)
    scores = {"kept_share": fraction}
    return SparseResult(fit, np.flatnonzero(solution), method, scores, solution=solution, **fields)


def _validate_inputs(X: Any, beta: Any, feature_names: Any) -> tuple[Fit, Floats, Floats, Floats]:
    """Return a one-draw fit of ``beta``, the validated ``X`` and ``beta``, and the column norms."""
    beta = as_finite_array(beta, "beta", ("predictor",)).copy()
    fit, X = build_fit_from_draws(beta[None], feature_names), _validate_predictors(X, len(beta))
    with np.errstate(over="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->j", X, X))
        # Squares overflow or underflow in extreme units, where the slower hypot does not.
        is_extreme = ~((norms > 1e-140) & (norms < 1e140))
        norms[is_extreme] = np.hypot.reduce(np.abs(X[:, is_extreme]), axis=0)
    if not norms.all():
        names = format_names(np.array(fit.feature_names)[norms == 0])
        raise DataError(f"X has zero-norm columns: {names}. Remove them, and their coefficients.")
    return fit, X, beta, _require_finite(norms)


def _validate_predictors(X: Any, column_count: int) -> Floats:
    X = as_finite_array(X, "X", ("row", "predictor"))
    if X.shape[1] != column_count:
        raise DataError(
            f"X must have {column_count:,} columns, one per coefficient, not {X.shape[1]:,}."
        )
    return X


def _require_finite(values: Any) -> Any:
    if not np.isfinite(values).all():
        raise DataError("The arithmetic overflows float64. Rescale X or the coefficients.")
    return values
