"""The rows of a table of coefficients, as linear functions of a model's own."""

from typing import NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._fits.model import Model
from gdcore._inference.basis import Basis
from gdcore._kernels.gram import norm
from gdcore._tables.linear import times
from gdcore._tables.schema import Names, Schema


class Terms(NamedTuple):
    """A term is a slope, a level less its column's base, or the prediction at a base point.

    That point is where all numbers are 0 and all categories are at their base: the first level, in
    the declared order, that has rows. Without a constant, the first category shows that prediction
    at each of its levels.
    """

    names: Names
    categories: dict[str, list[int]]  # each category column's terms
    bases: Names
    estimates: Floats  # (targets, terms), with some value where a term is not estimable
    sizes: Floats  # each term is counted in its own features' scale, to keep squares in range
    loadings: Floats  # how it changes with the constant, if there is one, and along each direction
    on_null: Floats  # and along each null vector

    @property
    def is_estimable(self) -> Array:
        return np.asarray(np.abs(self.on_null).max(axis=1, initial=0) <= 1)


def terms_of(
    model: Model, schema: Schema, basis: Basis, has_rows: Array, has_bias: bool, is_absorbed: bool
) -> Terms:
    """`has_rows` flags the levels that have any. Absorbed effects take the intercept's place."""
    n_features, scale, has_intercept = schema.n_features, basis.scale, has_bias and not is_absorbed
    base, firsts, shown = np.zeros(n_features), np.full(n_features, -1), np.arange(n_features)
    is_term, is_point = np.ones(n_features, bool), np.zeros(n_features, bool)
    spans = [(name, levels, span) for name, levels, span in schema.spans() if levels is not None]
    for _, levels, span in spans:
        shown[span] = shown[span][levels.in_declared_order()]
        first = next(j for j in shown[span] if has_rows[j])
        base[first], firsts[span] = 1, first
        if has_bias or is_point.any():
            is_term[first] = False
        else:
            is_point[span] = True
    features = shown[is_term[shown]]
    shift = (base - model.linear.centre) - model.linear.remainder

    def of(vectors: Floats, at_base: Floats) -> Floats:
        """Evaluate every term on k vectors of coefficients: (terms, k)."""
        values = (vectors - np.where(firsts >= 0, vectors[:, firsts], 0)).T
        values[is_point] += at_base
        return np.vstack([at_base, values[features]]) if has_intercept else values[features]

    base_size = max(norm(shift / scale), 1)
    sizes = np.hypot(1 / scale, np.where(firsts >= 0, 1 / scale[firsts], 0)) + base_size * is_point
    sizes = np.append([base_size] * has_intercept, sizes[features])
    vectors = np.vstack([np.zeros((int(has_bias), n_features)), basis.vectors])
    at_base = times(vectors, shift) + (np.arange(len(vectors)) < has_bias)
    loadings, on_null = np.hsplit(
        of(vectors, at_base) / sizes[:, np.newaxis], [has_bias + basis.rank]
    )
    coef = np.atleast_2d(model.linear.coef)
    categories = {
        name: (
            has_intercept + np.flatnonzero((features >= span.start) & (features < span.stop))
        ).tolist()
        for name, _, span in spans
    }
    return Terms(
        ("intercept",) * has_intercept + schema.terms_of(features),
        categories,
        schema.terms_of(np.flatnonzero(~is_term)),
        of(coef, model.intercept + times(coef, base)).T,
        sizes,
        loadings,
        on_null,
    )
