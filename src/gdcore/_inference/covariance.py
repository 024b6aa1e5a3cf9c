"""How well the data determines each linear function of the weights.

For mutually conjugate directions p that span the features, the weights' covariance is
(loss / df)·Σ p p' / (p·C p). Directions with no curvature are dependencies among the features, and
a function that changes along one is not determined at all.
"""

import numpy as np

from gdcore._data.arrays import Array, Floats
from gdcore._kernels import simd
from gdcore._kernels.gram import BELIEVED_ROUNDINGS, norm
from gdcore._solve.quadratic import Quadratic

# Standard errors are refused if the moments' rounding may change them by this part.
LEAST_ACCURACY = 1e-6
# A function is determined if it changes along a dependency by no more than the dependency's own
# error, which is at most this part of its size, or this many times what the features vary along it.
DEPENDENCY_NOISE, DEPENDENCY_SPREADS = 1e-7, 10
# A fit has followed a direction if more than this part of its weights lies along it.
FOLLOWED = 1e-2


class Covariance:
    """`directions` have p·C p = 1 and `dependencies` have length 1. Both are rows."""

    def __init__(self, problem: Quadratic, all_weights: list[Floats]) -> None:
        scaling, grams, grains = problem.scaling, problem.grams, problem.grains
        ones = np.ones(problem.n_features)
        spreads = ones if scaling.spreads is None else scaling.spreads
        is_centred = scaling.offsets is None or problem.settings.fit_intercept
        self.offsets = 0 * ones if is_centred or scaling.offsets is None else scaling.offsets
        # A constant feature is a dependency of its own, in whatever units.
        self.scale = np.where(
            scaling.scale > 0, scaling.scale, np.abs(scaling.centre) + (scaling.centre == 0)
        )
        self.rounding, flat = grams.rounding, BELIEVED_ROUNDINGS * grams.rounding

        # What the fit took for rounding is a dependency here too, and what it followed is not.
        for thin in grains[2], 0 * ones:
            rows, variances, is_flat = simd.conjugate_directions(
                grams.moments, spreads, self.offsets, thin, flat
            )
            lengths = np.sqrt(np.square(rows).sum(axis=1))
            self.dependencies = rows[is_flat] / lengths[is_flat, np.newaxis]
            was_followed = any(
                np.any(np.abs(times(self.dependencies, weights)) > FOLLOWED * norm(weights))
                for weights in all_weights
            )
            if not was_followed:
                break
        curvatures = variances / lengths**2
        least = curvatures[~is_flat].min(initial=1)
        self.directions = rows[~is_flat] / np.sqrt(variances[~is_flat, np.newaxis])
        varies = np.sqrt(np.where(curvatures > flat, curvatures, 0))[is_flat]
        rounded = np.sqrt(np.square(self.dependencies * grains[1]).sum(axis=1))
        # Variation that the values' own rounding cannot explain is real, however little it is.
        is_real = was_followed or np.any(varies > DEPENDENCY_SPREADS * rounded)
        self.is_resolved = not is_real and grams.rounding <= LEAST_ACCURACY * least
        spread = np.maximum(varies, rounded)
        self._noise = np.maximum(DEPENDENCY_SPREADS * spread, min(flat / least, DEPENDENCY_NOISE))

    @property
    def lines(self) -> Floats:
        """The directions and then the dependencies, as coefficients in the data's units."""
        lines: Floats = np.concatenate([self.directions, self.dependencies]) / self.scale
        return lines

    def variances(self, along_lines: Floats, sizes: Floats) -> Floats:
        """Return a·C⁻¹a for some functions a, from each line's a·p: infinite if not determined.

        `sizes` are the functions' lengths on the scaled features.
        """
        rank = len(self.directions)
        is_free: Array = np.abs(along_lines[:, rank:]) > sizes[:, np.newaxis] * self._noise
        return np.where(is_free.any(axis=1), np.inf, np.square(along_lines[:, :rank]).sum(axis=1))


def times(rows: Floats, vector: Floats) -> Floats:
    products: Floats = (rows * vector).sum(axis=-1)
    return products
