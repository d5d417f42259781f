"""Pool the posteriors of several imputations by concatenating their draws within each chain."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from vsusp.arrays import Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.data.design.design import Design
from vsusp.linalg.row_compression import GramRoot
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.component_effects import TotalDraws
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior


def pool_posteriors(parts: Sequence[Posterior]) -> Posterior:
    """Concatenate the draws of ``parts`` by chain. Their components must share a basis."""
    first, chains = parts[0], parts[0].coefficients.n_chains
    counts = np.array([part.coefficients.n_pooled for part in parts])
    weights, starts = counts / counts.sum(), np.cumsum(counts) - counts
    rows = [start + np.arange(count) for start, count in zip(starts, counts, strict=True)]
    order = np.hstack([items.reshape(chains, -1) for items in rows]).ravel()

    def stack_rows(matrices: list[Any]) -> Any:
        if matrices[0] is None:
            return None
        if sparse.issparse(matrices[0]):
            return sparse.vstack(matrices, "csr")[order]
        by_chain = [items.reshape(chains, -1, items.shape[1]) for items in matrices]
        return np.concatenate(by_chain, axis=1).reshape(len(order), -1)

    def concatenate_draws(draws: list[Any]) -> Any:
        return None if draws[0] is None else np.concatenate(draws, axis=1)

    def merge_mappings(field: str, join: Any) -> dict[str, Any]:
        items = [getattr(part, field) for part in parts]
        return {
            name: join([x[name] for x in items])
            for name in items[0]
            if all(name in x for x in items)
        }

    def pool_component(items: list[ComponentDraws]) -> ComponentDraws:
        coordinates = stack_rows([draws.coordinates for draws in items])
        return attrs.evolve(
            items[0], sd=concatenate_draws([x.sd for x in items]), coordinates=coordinates
        )

    by_variable = merge_mappings("by_variable", lambda means: weights @ means)
    if "inclusion_error" in by_variable:
        errors = np.array([part.by_variable["inclusion_error"] for part in parts])
        by_variable["inclusion_error"] = np.sqrt(weights**2 @ errors**2)
    models: Any = [part.model_probabilities for part in parts]
    return attrs.evolve(
        first,
        coefficients=CoefficientDraws(stack_rows([x.coefficients.matrix for x in parts]), chains),
        intercept=concatenate_draws([part.intercept for part in parts]),
        sigma2=concatenate_draws([part.sigma2 for part in parts]),
        prior_draws=merge_mappings("prior_draws", concatenate_draws),
        likelihood_draws=merge_mappings("likelihood_draws", concatenate_draws),
        by_variable=by_variable,
        local=stack_rows([part.local for part in parts]),
        model_probabilities=None if models[0] is None else weights @ models,
        components=merge_mappings("components", pool_component),
        log_likelihood=concatenate_draws([part.log_likelihood for part in parts]),
    )


@attrs.define(eq=False)
class CommonBasis:
    """A change of basis that expresses each imputation's components for one common design.

    A component's basis depends on the rows that it was sampled on, and a background's also on their
    imputed values.

    Attributes:
        design: The design of the pooled fit.
        changed: The indices of the columns in which an imputation may differ from ``design``.
    """

    design: Design
    changed: Ints
    _references: dict[str, ComponentDraws] = attrs.field(factory=dict)
    _kernel: Any = None

    def transform_posterior(self, posterior: Posterior, imputed_design: Design) -> Posterior:
        """Express ``posterior``, sampled on ``imputed_design``, in the common basis."""
        components, intercept = {}, np.array(posterior.intercept)
        for label, draws in posterior.components.items():
            if draws.mixing is None:
                reference = self._references.setdefault(label, draws)
                overlap = self._get_directions(draws) @ self._get_directions(reference).T
                coordinates = draws.coordinates @ overlap
            else:
                selected = posterior.coefficients
                total = TotalDraws(selected.matrix, selected.n_chains, draws, imputed_design)
                if label not in self._references:
                    self._references[label] = self._build_background_basis(draws)
                reference = self._references[label]
                coordinates = self._compute_coordinates(total, reference)
                # A background is relative to the column means, which differ by imputation.
                shift = total.compute_background_eta(
                    self.design.center[None], imputed_design.center
                )
                intercept = intercept + shift.reshape(draws.sd.shape)
            coordinates = np.asarray(coordinates, draws.coordinates.dtype)
            components[label] = attrs.evolve(reference, sd=draws.sd, coordinates=coordinates)
        return attrs.evolve(posterior, components=components, intercept=intercept)

    def _get_directions(self, draws: ComponentDraws) -> Matrix:
        if not draws.by_rows:
            return draws.basis
        return draws.basis @ draws.component.loadings(self.design.outcome.columns)

    def _build_background_basis(self, template: ComponentDraws) -> ComponentDraws:
        """The common design's basis: the identity or, if the design is wide, its row space."""
        mixing: Any = template.mixing
        if not template.by_rows:
            return attrs.evolve(template, basis=sparse.eye_array(mixing.shape[1], format="csr"))
        n, p = self.design.X.shape
        self._kernel = np.zeros((n, n))
        for block in split_blocks(mixing.shape[1], n):
            used = np.flatnonzero(np.diff((weights := mixing[:, block]).indptr))
            loadings = _center_columns(self.design, used) @ weights[used]
            self._kernel += loadings @ loadings.T
        root = GramRoot(self._kernel, rtol=max(n, p) * np.finfo(float).eps)
        return attrs.evolve(template, basis=root.whitening.T)

    def _compute_coordinates(self, total: TotalDraws, reference: ComponentDraws) -> Floats:
        mixing: Any = reference.mixing
        if not reference.by_rows:
            from scipy.sparse.linalg import splu

            return splu((mixing.T @ mixing).tocsc()).solve(mixing.T @ total.joint_background.T).T
        # Each imputation's L differs from the common one in a few columns, and so does LL'.
        draws, affected = total.background, np.unique(mixing[self.changed].indices)
        used = np.flatnonzero(np.diff(mixing[:, affected].indptr))
        # Imputed values also change a column's scale, and with it the mixing.
        imputed_mixing: Any = draws.mixing
        weights, imputed_weights = mixing[used][:, affected], imputed_mixing[used][:, affected]
        values, by_row = _center_columns(self.design, used), draws.coordinates @ draws.basis
        effects = (
            by_row @ (_center_columns(total.design, used) @ imputed_weights) @ imputed_weights.T
        )
        effects -= by_row @ (values @ weights) @ weights.T
        return (by_row @ self._kernel + effects @ values.T) @ reference.basis.T


def _center_columns(design: Design, columns: Ints) -> Floats:
    return to_dense(design.X[:, columns]) - design.center[columns]
