"""The numbers of a Moments, without its labels, and their pairwise merge."""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs, hypot, sqrt

from gdcore._kernels.lists cimport LONG_INTEGER
from gdcore._kernels.rounding cimport ROUNDING

import numpy as np

# A column is constant if its deviation and its range are within these many epsilons of its mean.
cdef double CONSTANT_EPSILONS = 2, CONSTANT_RANGE = 32
# A cap on a column's assumed rounding error, as a fraction of its deviation. A column that is not
# constant has values that really differ, however coarse its dtype.
cdef double MAX_ROUNDING = 5e-3
# Predictions are doubles, so an integer target must vary by this fraction of its mean.
cdef double MIN_TARGET_STD = 200 * ROUNDING


cdef class BareMoments:
    """Total weight, means, standard deviations and correlations of the features and the targets.

    None of them is a square, so they merge at any scale without overflow or underflow. Once filled,
    they are never changed. `values` holds these, end to end:

    - the means, and their remainders: double-double values, which timestamps need
    - the standard deviations
    - a lower bound on each column's range, max - min ("reach" in saved files)
    - the epsilon of its dtype, which is 0 for integers
    - if measured, the features' correlations as a lower triangle by rows, and then each
      target's with the features. A constant column's are all 0.

    `n_rows` counts the rows that have weight, and `least_share` is the lightest one's share of it.
    `n_merges` is the longest chain of merges behind the values, for judging their rounding.
    """

    def __cinit__(
        self, Py_ssize_t n_features, Py_ssize_t n_targets, values, double weight=0,
        Py_ssize_t n_rows=0, double least_share=0, Py_ssize_t n_merges=0,
    ):
        cdef const double[::1] view = values
        cdef Py_ssize_t n_columns = n_features + n_targets
        cdef Py_ssize_t n_correlations = view.shape[0] - MARGINALS * n_columns
        if n_features < 0 or n_targets < 1 or (
            n_correlations not in (0, row_start(n_columns, n_features))
        ):
            raise ValueError(f"{view.shape[0]} values do not describe {n_columns} columns.")
        self.weight, self.n_rows, self.least_share = weight, n_rows, least_share
        self.n_features, self.n_targets, self.n_columns = n_features, n_targets, n_columns
        self.n_merges, self.values = n_merges, values
        self.mean = <double*>&view[0]
        self.remainder = self.mean + n_columns
        self.std = self.remainder + n_columns
        self.min_range = self.std + n_columns
        self.epsilon = self.min_range + n_columns
        self.correlation = self.epsilon + n_columns if n_correlations else NULL

    def __reduce__(self):
        return BareMoments, (
            self.n_features, self.n_targets, self.values, self.weight, self.n_rows,
            self.least_share, self.n_merges,
        )

    cdef BareMoments of_same_rows(self, Py_ssize_t n_features, values):
        return BareMoments(
            n_features, self.n_targets, values, self.weight, self.n_rows, self.least_share,
            self.n_merges,
        )

    @property
    def has_correlations(self):
        return self.correlation != NULL

    @property
    def lightest(self):
        """The least weight of a row, as a fraction of the mean weight."""
        return self.least_share * self.n_rows

    @property
    def correlations(self):
        """The features' lower triangle, packed by rows, and then the targets': a view."""
        return self.values[MARGINALS * self.n_columns:]

    @property
    def marginals(self):
        """The means, their remainders and the standard deviations: a view, (3, n_columns)."""
        return self.values[:3 * self.n_columns].reshape(3, -1)

    def feature_marginals(self):
        """Return the features' means, remainders and standard deviations, as views."""
        cdef Py_ssize_t n = self.n_columns, d = self.n_features
        return self.values[:d], self.values[n:n + d], self.values[2 * n:2 * n + d]

    def target(self, Py_ssize_t target):
        """Return a target's mean, its remainder and the standard deviation."""
        cdef Py_ssize_t column = range(self.n_features, self.n_columns)[target]
        return self.mean[column], self.remainder[column], self.std[column]

    def with_target(self, Py_ssize_t target):
        """Return the features' correlations with a target, as a view."""
        cdef Py_ssize_t first = row_start(self.n_features + target, self.n_features)
        first += MARGINALS * self.n_columns
        return self.values[first:first + self.n_features]

    cdef double* pair(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Where the correlation of two columns is. One of them is a feature."""
        return self.correlation + row_start(max(a, b), self.n_features) + min(a, b)

    cdef void set_mean(self, Py_ssize_t column, double shift, double offset) noexcept nogil:
        """Store shift + offset exactly, by TwoSum (Knuth, TAOCP vol. 2, section 4.2.2)."""
        cdef double total = shift + offset
        cdef double taken = total - shift
        self.mean[column] = total
        self.remainder[column] = (shift - (total - taken)) + (offset - taken)

    def rescale(self, exponents):
        """Finish moments that were measured on columns divided by 2 ** exponents."""
        sizes = self.values[:4 * self.n_columns].reshape(4, -1)  # all but the epsilons
        np.ldexp(sizes, exponents, out=sizes)

    def has_flattened_target(self):
        """Whether some integer target varies by less than doubles can resolve."""
        cdef Py_ssize_t j
        for j in range(self.n_features, self.n_columns):
            if self.epsilon[j] == 0 < self.std[j] and LONG_INTEGER <= fabs(self.mean[j]):
                if self.std[j] < MIN_TARGET_STD * fabs(self.mean[j]):
                    return True
        return False

    def restore(self, const double[::1] origins):
        """Finish moments that were measured on columns less these origins."""
        cdef Py_ssize_t j
        cdef double remainder
        for j in range(self.n_columns):
            remainder = self.remainder[j]
            self.set_mean(j, origins[j], self.mean[j])
            self.set_mean(j, self.mean[j], self.remainder[j] + remainder)

    cpdef bint is_constant(self, Py_ssize_t column) noexcept:
        """Whether a column varies by no more than its dtype's rounding."""
        cdef double rounding = self.epsilon[column] * fabs(self.mean[column])
        return (
            self.std[column] <= CONSTANT_EPSILONS * rounding
            and self.min_range[column] <= CONSTANT_RANGE * rounding
        )

    def reweighted(self, double weight):
        """Return the moments of the same rows, with their weights scaled to this total."""
        if weight == 0:
            return blank(self.n_features, self.n_targets)
        cdef BareMoments result = self.of_same_rows(self.n_features, self.values)
        result.weight = weight
        return result

    def without_rounding(self):
        """Return moments in which features that are constant up to rounding are exactly so."""
        cdef BareMoments result = self
        cdef Py_ssize_t i, j
        for j in range(self.n_features):
            if self.std[j] > 0 and self.is_constant(j):
                if result is self:
                    result = self.of_same_rows(self.n_features, self.values.copy())
                result.std[j] = 0
                for i in range(self.n_columns if self.correlation != NULL else 0):
                    result.pair(i, j)[0] = 0
        return result

    def rounding(self, const double[::1] scale):
        """Return each feature's epsilon times its root mean square, divided by its scale.

        Integers are exact, so theirs is only that of the arithmetic on their distances from the
        mean as a double, which may be further off than they vary.
        """
        array = np.zeros(self.n_features)
        cdef double[::1] rounding = array
        cdef double stored
        cdef Py_ssize_t j
        for j in range(self.n_features):
            if scale[j] > 0:
                stored = self.epsilon[j] * hypot(self.mean[j], self.std[j])
                rounding[j] = max(
                    min(stored, MAX_ROUNDING * self.std[j]) / scale[j],
                    DBL_EPSILON * max(fabs(self.remainder[j]) / scale[j], 1.0),
                )
        return array

    @property
    def is_coarse(self):
        """Which features have no more digits than a float32."""
        return self.values[4 * self.n_columns:][:self.n_features] >= FLT_EPSILON

    def with_epsilons(self, epsilons):
        """Return the moments of features that are known only to these parts of their size."""
        values = self.values.copy()
        values[4 * self.n_columns:][:self.n_features] = epsilons
        return self.of_same_rows(self.n_features, values)

    def first_outside(self, double smallest, double largest):
        """Return the first column whose mean is too large, or whose deviation is out of range."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            if not (fabs(self.mean[j]) <= largest >= self.std[j]) or 0 < self.std[j] < smallest:
                return j
        return None

    def selected(self, const Py_ssize_t[::1] order):
        """Return the moments whose column j is column order[j]: some features, then all targets.

        Where that is -1, it is a feature that is 0 in all these rows.
        """
        cdef Py_ssize_t i, j, n = order.shape[0], d = n - self.n_targets
        cdef BareMoments result = self.of_same_rows(
            d, blank(d, self.n_targets, self.correlation != NULL).values
        )
        marginals = self.values[:MARGINALS * self.n_columns].reshape(MARGINALS, -1)
        result.values[:MARGINALS * n] = (marginals[:, order] * np.greater_equal(order, 0)).ravel()
        with nogil:
            for i in range(n if self.correlation != NULL else 0):
                for j in range(min(i + 1, d)):
                    if order[i] >= 0 and order[j] >= 0:
                        result.pair(i, j)[0] = self.pair(order[i], order[j])[0]
        return result


def blank(Py_ssize_t n_features, Py_ssize_t n_targets, bint correlations=False):
    """Return moments of no weight, to be filled. Until then, `merge` ignores them."""
    cdef Py_ssize_t n = n_features + n_targets
    values = np.zeros(MARGINALS * n + row_start(n, n_features) * correlations)
    return BareMoments(n_features, n_targets, values)


def merge(BareMoments a not None, BareMoments b not None):
    """Return the moments of the rows of a and b together (Chan, Golub and LeVeque, 1979).

    With shares p and q of the weight and d = mean_b - mean_a, the covariance is
    p·cov_a + q·cov_b + p·q·d·d'. Each term is scaled by the merged deviations as it is added.
    """
    if a.weight < b.weight:
        a, b = b, a
    if b.weight == 0:
        return a
    if (a.n_features, a.n_targets, len(a.values)) != (b.n_features, b.n_targets, len(b.values)):
        raise ValueError("Only moments of the same shape can be merged.")
    cdef Py_ssize_t i, j, at, n = a.n_columns
    cdef double weight = a.weight + b.weight, p = a.weight / weight, q = b.weight / weight
    cdef BareMoments both = BareMoments(
        a.n_features, a.n_targets, np.empty_like(a.values), weight, a.n_rows + b.n_rows,
        min(p * a.least_share, q * b.least_share), max(a.n_merges, b.n_merges) + 1,
    )
    cdef double[:, ::1] factors = np.zeros((3, n))
    cdef double root_p = sqrt(p), root_q = sqrt(q), gap, within_a, within_b, between

    with nogil:
        for i in range(n):
            gap = (b.mean[i] - a.mean[i]) + (b.remainder[i] - a.remainder[i])
            both.set_mean(i, a.mean[i], a.remainder[i] + q * gap)
            both.epsilon[i] = max(a.epsilon[i], b.epsilon[i])
            both.min_range[i] = max(a.min_range[i], b.min_range[i], fabs(gap))
            within_a = root_p * a.std[i]
            within_b = root_q * b.std[i]
            between = root_p * root_q * gap
            both.std[i] = hypot(within_a, hypot(within_b, between))
            if both.std[i] > 0:
                factors[0, i] = within_a / both.std[i]
                factors[1, i] = within_b / both.std[i]
                factors[2, i] = between / both.std[i]
        for i in range(n if both.correlation != NULL else 0):
            within_a, within_b, between = factors[0, i], factors[1, i], factors[2, i]
            at = row_start(i, a.n_features)
            for j in range(min(i + 1, a.n_features)):
                both.correlation[at + j] = within_a * factors[0, j] * a.correlation[at + j] + (
                    within_b * factors[1, j] * b.correlation[at + j] + between * factors[2, j]
                )
    return both


def unstandardise(const double[::1] weights, const double[::1] std, double[::1] coef_out):
    """Write weights / std, and 0 for a constant feature. Return False if doubles cannot hold it."""
    cdef double largest = 0, lost = 0
    cdef Py_ssize_t j
    for j in range(weights.shape[0]):
        coef_out[j] = weights[j] / std[j] if std[j] > 0 else 0
        largest = max(largest, fabs(weights[j]))
        lost += fabs(coef_out[j] * std[j] - weights[j])
    return lost <= 1e-13 * weights.shape[0] * largest + 1e-320
