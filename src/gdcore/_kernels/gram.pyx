"""The one thing that descent asks of the data: the product C p, for a direction p."""

from libc.math cimport fabs, sqrt

from gdcore._kernels cimport rounding as limits
from gdcore._kernels.moments cimport triangle
from gdcore._kernels.padded cimport padded
from gdcore._kernels.simd.vec cimport PADDING, round_up, sum_products

import numpy as np

ROUNDING, BELIEVED_ROUNDINGS = limits.ROUNDING, limits.BELIEVED_ROUNDINGS
COLLINEAR_ROUNDINGS = limits.COLLINEAR_ROUNDINGS


cdef class Gram:
    """The operator p -> C p, for vectors that are padded with zeros.

    It takes pointers, because copying two memoryviews would cost as much as a small product.
    """

    def __init__(self, Py_ssize_t n_features, Py_ssize_t cost, double rounding=0):
        self.n_features, self.size = n_features, round_up(n_features, PADDING)
        self.cost, self.rounding = cost, rounding

    def times(self, direction):
        """Return C p as a new array."""
        product = np.zeros(self.size)
        cdef double[::1] p = padded(direction), product_out = product
        self.multiply(&p[0], &product_out[0])
        return product[:self.n_features]

    def variances(self, const double[:, :] directions):
        """Return p·C p for each row p."""
        array = np.empty(directions.shape[0])
        cdef double[::1] p = np.zeros(self.size), product = np.zeros(self.size), variances = array
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(directions.shape[0]):
                for j in range(self.n_features):
                    p[j] = directions[i, j]
                self.multiply(&p[0], &product[0])
                variances[i] = self.variance(&p[0], &product[0])
        return array

    cdef int multiply(self, const double* direction, double* product_out) except -1 nogil:
        """Write C p."""
        return 0

    cdef double variance(self, const double* direction, const double* product) noexcept nogil:
        """Return p·C p, the variance along p, for the product that was just made."""
        return sum_products(direction, product, self.size)


cdef class PythonGram(Gram):
    """A Gram whose method `apply(direction, product_out)` writes C p and returns p·C p."""

    cdef double last_variance

    def __cinit__(self):
        self.reads_rows = True

    cdef int multiply(self, const double* direction, double* product_out) except -1 nogil:
        with gil:
            self.last_variance = self.apply(self.wrap(direction), self.wrap(product_out))
        return 0

    cdef wrap(self, const double* vector):
        cdef double[::1] view = <double[:self.n_features]>vector
        return np.asarray(view)

    cdef double variance(self, const double* direction, const double* product) noexcept nogil:
        return self.last_variance


cdef class ScaledGram(Gram):
    """S C S, where S is the diagonal matrix of some factors, none above 1. Not thread-safe."""

    cdef Gram unscaled
    cdef double[::1] factors, scaled
    cdef double last_variance

    def __init__(self, Gram gram not None, factors):
        Gram.__init__(self, gram.n_features, gram.cost, gram.rounding)
        self.unscaled, self.reads_rows = gram, gram.reads_rows
        self.factors, self.scaled = padded(factors), np.zeros(self.size)

    cdef int multiply(self, const double* direction, double* product_out) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.n_features):
            self.scaled[j] = self.factors[j] * direction[j]
        self.unscaled.multiply(&self.scaled[0], product_out)
        self.last_variance = self.unscaled.variance(&self.scaled[0], product_out)
        for j in range(self.n_features):
            product_out[j] *= self.factors[j]
        return 0

    cdef double variance(self, const double* direction, const double* product) noexcept nogil:
        return self.last_variance


def unpacked_rows(const double[::1] lower, Py_ssize_t n, const Py_ssize_t[::1] rows):
    """Return some rows of a symmetric n x n matrix, from its lower triangle packed by rows."""
    array = np.empty((rows.shape[0], n))
    cdef double[:, ::1] entries = array
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(n):
                entries[i, j] = lower[triangle(max(rows[i], j)) + min(rows[i], j)]
    return array


def norm(const double[::1] values):
    """Return the Euclidean length of a vector, scaled to avoid overflow and underflow."""
    cdef double largest = 0, total = 0
    cdef Py_ssize_t j
    for j in range(values.shape[0]):
        largest = max(largest, fabs(values[j]))
    for j in range(values.shape[0] if largest > 0 else 0):
        total += (values[j] / largest) ** 2
    return largest * sqrt(total)
