"""The covariance of the terms' estimates, and the Wald tests that follow from it."""

from typing import NamedTuple

import numpy as np

from gdcore._base.arrays import Floats, divisor
from gdcore._inference.algebra import congruent, orthonormalised
from gdcore._inference.terms import Terms
from gdcore._tables.linear import lengths, products, times

# A variance under this part of the middle's largest is lost in its rounding.
LEAST_VARIANCE = 1e-13
# A term with under the first part is measured again on its own, and is lost under the second.
SMALL_VARIANCE, LEAST_OWN_VARIANCE = 1e-7, 1e-22
# A restriction is redundant if the others give it up to this part of the terms that cancel.
REDUNDANT = 1e-14
# Redundant restrictions contradict each other if their values disagree by this part.
CONTRADICTION = 1e-6


class Errors(NamedTuple):
    """A kind of standard errors. Along the basis, the fit's covariance is std²·middle."""

    name: str
    df: int  # of the t and F distributions
    middle: Floats | None = None  # of the sandwich; None is the identity
    most_restrictions: int | None = None  # that clusters can test together
    of_terms: Floats | None = None  # A M A' for the terms' loadings A, if that was measured too

    @property
    def largest(self) -> float:
        return 0 if self.middle is None else float(self.middle.diagonal().max(initial=0))

    def variances(self, loadings: Floats) -> Floats:
        """Return the diagonal of A M A'."""
        if self.of_terms is not None:
            return self.of_terms.diagonal()
        return times(loadings if self.middle is None else products(loadings, self.middle), loadings)

    def hides(self, terms: Terms) -> bool:
        """Whether some term's variance is dwarfed by others', as when groups' noise differs."""
        loadings = terms.loadings[terms.is_estimable]
        least = SMALL_VARIANCE * self.largest * times(loadings, loadings)
        return bool((self.variances(loadings) < least).any())

    def wald(self, loadings: Floats, gaps: Floats) -> float:
        """Return F, for orthonormal restrictions that the fit misses by `gaps`, in units of std."""
        if self.most_restrictions is not None and len(gaps) > self.most_restrictions:
            raise ValueError(f"the clusters are too few to test {len(gaps)} restrictions at once")
        if self.middle is not None:
            middle, floor = congruent(loadings, self.middle), (LEAST_VARIANCE * self.largest) ** 0.5
            mixes, is_null = orthonormalised(
                np.eye(len(gaps)),
                lambda rows: congruent(rows, middle),
                lambda rows: floor * lengths(rows),
            )
            if is_null.any():
                raise ValueError(
                    "the residuals leave some mix of the terms without a positive variance"
                )
            gaps = times(mixes, gaps)
        return float(np.square(gaps).mean())


class Covariance(NamedTuple):
    """Of one target's estimates: std²·S A M A' S, for the terms' sizes S and loadings A."""

    terms: Terms
    estimates: Floats
    std: float  # the classical standard error of the mean residual
    errors: Errors

    def std_errors(self) -> Floats:
        """NaN where a term is not estimable, or the errors leave it no positive variance."""
        loadings, variances = self.terms.loadings, self.errors.variances(self.terms.loadings)
        least = LEAST_OWN_VARIANCE * self.errors.largest * times(loadings, loadings)
        is_known = self.terms.is_estimable & (variances >= least)
        return np.sqrt(np.where(is_known, variances, np.nan)) * self.terms.sizes * self.std

    def matrix(self) -> Floats:
        scales = np.where(np.isnan(self.std_errors()), np.nan, self.terms.sizes * self.std)
        matrix = self.errors.of_terms
        matrix = congruent(self.terms.loadings, self.errors.middle) if matrix is None else matrix
        matrix = matrix * scales * scales[:, np.newaxis]
        return (matrix + matrix.T) / 2

    def test(self, restrictions: Floats, values: Floats) -> tuple[float, int]:
        """Return F for restrictions·terms = values, and how many of them are independent."""
        terms, scaled = self.terms, restrictions * self.terms.sizes
        largest = np.abs(scaled).max(axis=1, initial=0)
        scaled /= divisor(largest)[:, np.newaxis]
        if (np.abs(scaled).sum(axis=1) < np.abs(products(scaled, terms.on_null.T)).T).any():
            raise ValueError("the data does not determine what they restrict")
        # Each restriction is counted in units of the terms that may cancel in it.
        units = times(np.abs(scaled), lengths(terms.loadings))
        loadings = products(scaled, terms.loadings.T) / divisor(units)[:, np.newaxis]
        units = np.where(units > 0, units * largest, 1)
        mixes, is_redundant = orthonormalised(
            np.eye(len(values)),
            lambda rows: congruent(products(rows, loadings.T), None),
            lambda rows: REDUNDANT * np.abs(rows).sum(axis=1),
        )
        redundant, mixes = mixes[is_redundant], mixes[~is_redundant]
        values = values / units
        disagreement = np.abs(times(redundant, values))
        if (
            disagreement > CONTRADICTION * lengths(redundant) * np.abs(values).max(initial=0)
        ).any():
            raise ValueError("they contradict each other")
        if not len(mixes):
            raise ValueError("they restrict nothing")
        gaps = times(mixes, times(restrictions, self.estimates) / units - values)
        with np.errstate(all="ignore"):  # a perfect fit has an infinite F
            return self.errors.wald(products(mixes, loadings.T), gaps / self.std), len(mixes)
