"""The passes over sparse rows, in CSR form and in place.

Every index is checked as it is read, so a malformed matrix is an error and never a crash. Nothing
here is centred: that is done to the sums afterwards.
"""

from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

from gdcore._kernels.block cimport Block, BlockView, read
from gdcore._kernels.moments cimport MARGINALS, BareMoments, triangle
from gdcore._kernels.moments import blank
from gdcore._kernels.simd.vec cimport prefetch

import numpy as np

__all__ = ["Entries", "joined"]

cdef enum:
    LEAD = 512  # entries to prefetch ahead: enough to cover the wait for memory


cdef enum Values:
    ONES  # they are not stored
    SINGLES
    DOUBLES


cdef struct Matrix:
    const void* starts
    const void* indices
    const void* values
    bint wide_starts, wide_indices  # 64 bits, not 32
    Values kind
    size_t n_entries, n_features


cdef struct Pass:  # what a pass over some rows reads and writes
    # By feature, a coefficient and then its sums, so that one cache line serves a row's two visits.
    double* cells
    const double* shares  # of the weight, by row; NULL if they are all `share`
    double share, level
    double* residuals  # by row: added to, and written back. It may be NULL.
    double total, squares


cdef enum Job:  # its value is the length of a cell
    PREDICT = 1
    GRADIENT = 2
    PRECISE_GRADIENT = 3  # with what rounding leaves out of each sum


cdef inline size_t index_at(const void* indices, bint wide, size_t k) noexcept nogil:
    """A negative index comes out too large."""
    return <size_t>((<const int64_t*>indices)[k] if wide else (<const int32_t*>indices)[k])


cdef inline double value_at(const void* values, Values kind, size_t k) noexcept nogil:
    if kind == ONES:
        return 1
    return (<const float*>values)[k] if kind == SINGLES else (<const double*>values)[k]


cdef inline void add_closely(double term, double* total_out, double* lost_out) noexcept nogil:
    """Add a term, and keep what rounding takes from it.

    Sparse rows repeat their terms, which then all round the same way. In a plain sum that grows
    with the rows, until a category's levels no longer seem to add up to 1.
    """
    cdef double before = total_out[0], total = before + term
    total_out[0] = total
    lost_out[0] += term - (total - before)


cdef class Entries:
    """A CSR matrix. The arrays are contiguous; `values` is None if they are all 1."""

    cdef Matrix matrix
    cdef tuple owners

    def __init__(self, starts, indices, values, size_t n_features):
        self.owners = memoryview(starts), memoryview(indices), memoryview(
            indices if values is None else values
        )
        self.matrix = Matrix(
            PyMemoryView_GET_BUFFER(self.owners[0]).buf,
            PyMemoryView_GET_BUFFER(self.owners[1]).buf,
            PyMemoryView_GET_BUFFER(self.owners[2]).buf,
            starts.itemsize == 8,
            indices.itemsize == 8,
            ONES if values is None else SINGLES if values.itemsize == 4 else DOUBLES,
            min(len(indices), len(self.owners[2])),
            n_features,
        )

    def predict(
        self, Py_ssize_t start, Py_ssize_t stop, const double[::1] coef, double level,
        double[::1] predictions_out,
    ):
        """Add level + row·coef to the prediction of each of these rows."""
        cdef Pass work = Pass(<double*>&coef[0], NULL, 0, level, &predictions_out[0], 0, 0)
        self.run(PREDICT, start, stop, &work)

    def gradient(
        self, Py_ssize_t start, Py_ssize_t stop, const double[::1] coef, double level,
        double[::1] residuals, const double[::1] shares, double share, bint precise,
    ):
        """With r = residuals + level + row·coef, return the weighted Σ r·x_j, then Σ r and Σ r².

        `residuals`, if it is given, becomes r. `precise` sums with twice the digits.
        """
        cdef Job job = PRECISE_GRADIENT if precise else GRADIENT
        cdef Py_ssize_t j, n_features = self.matrix.n_features
        array = np.empty(n_features + 2)
        cdef double[::1] sums = array
        cdef double[:, ::1] cells = np.empty((n_features, job))
        cdef Pass work = Pass(&cells[0, 0], NULL, share, level, NULL, 0, 0)
        if shares is not None:
            work.shares = &shares[0]
        if residuals is not None:
            work.residuals = &residuals[0]
        with nogil:
            for j in range(n_features):
                cells[j, 0], cells[j, 1], cells[j, job - 1] = coef[j], 0, 0
        self.run(job, start, stop, &work)
        with nogil:
            for j in range(n_features):
                sums[j] = cells[j, 1] + cells[j, 2] if precise else cells[j, 1]
        sums[n_features], sums[n_features + 1] = work.total, work.squares
        return array

    cdef int run(self, Job job, Py_ssize_t start, Py_ssize_t stop, Pass* work) except -1:
        cdef Py_ssize_t reached
        with nogil:
            if job == PREDICT:
                reached = pass_by_type(self.matrix, PREDICT, start, stop, work)
            elif job == GRADIENT:
                reached = pass_by_type(self.matrix, GRADIENT, start, stop, work)
            else:
                reached = pass_by_type(self.matrix, PRECISE_GRADIENT, start, stop, work)
        return check_reached(reached, stop)

    def measure(
        self, Py_ssize_t start, Block dense not None, const double[:, ::1] standardising,
        double unit_weight, Py_ssize_t n_products, double[:, ::1] sums_out,
    ):
        """Add up the weighted sums of the rows from `start` on that `dense` holds the rest of.

        `standardising` has a row each for the dense columns' means, remainders and 1 / std.
        The sums are `n_products` of Σ x·x' below the diagonal, if any, and then for each feature
        Σx, Σx², Σ|x| and, if there is room, Σ x·z for each standardised dense column z. The second
        row of `sums_out` gets what rounding leaves out of the first.
        """
        cdef BlockView rows = dense.rows
        cdef Py_ssize_t size = sums_out.shape[1], row, t, a, b, i, j, count, reached = -1
        cdef Py_ssize_t n_dense = (size - n_products) // self.matrix.n_features - 3
        cdef Row entries = Row(self)
        cdef double[::1] scratch = np.empty(n_dense + 1)
        cdef double* z = &scratch[0]
        cdef double* products = &sums_out[0, 0]
        cdef double* sums
        cdef double weight = 1, weighted
        with nogil:
            for row in range(rows.start, rows.stop):
                count = entries.load(start + row - rows.start)
                if count < 0:
                    reached = start + row - rows.start
                    break
                if rows.sample_weight.data != NULL:
                    weight = read(&rows.sample_weight, row) / unit_weight
                for t in range(n_dense if weight > 0 else 0):
                    z[t] = read(&rows.features[t], row) - standardising[0, t]
                    z[t] = (z[t] - standardising[1, t]) * standardising[2, t]
                for a in range(count):
                    i, weighted = entries.indices[a], weight * entries.values[a]
                    sums = products + n_products + i * (3 + n_dense)
                    add_closely(weighted, &sums[0], &sums[size])
                    add_closely(weighted * entries.values[a], &sums[1], &sums[size + 1])
                    sums[2] += fabs(weighted)
                    for t in range(n_dense if weight > 0 else 0):
                        add_closely(weighted * z[t], &sums[3 + t], &sums[size + 3 + t])
                    for b in range(a if n_products else 0):
                        j = entries.indices[b]
                        sums = products + triangle(max(i, j)) + min(i, j)
                        add_closely(weighted * entries.values[b], &sums[0], &sums[size])
        check_reached(reached, -1)


def joined(
    BareMoments dense not None, const Py_ssize_t[::1] dense_at, const double[:, ::1] sums,
    const double[::1] products, double epsilon,
):
    """Return the moments of a sparse table, from its dense part's and from Entries.measure's means.

    The dense features go to the places `dense_at`.
    """
    cdef Py_ssize_t d = sums.shape[0], i, j, t, u
    cdef BareMoments result = dense.of_same_rows(
        d, blank(d, dense.n_targets, products is not None).values
    )
    # The two parts agree on the total weight only up to the rounding of the tiles' sum of packs.
    result.n_merges += dense.n_rows // 128
    cdef double[::1] scales = np.zeros(d)
    for j in range(d):
        result.mean[j] = sums[j, 0]
        result.std[j] = sqrt(max(sums[j, 1] - sums[j, 0] * sums[j, 0], 0.0))
        result.reach[j], result.spacing[j], result.epsilon[j] = 2 * result.std[j], 1, epsilon
        scales[j] = 1 / result.std[j] if result.std[j] > 0 else 0

    # A dense part with no features of its own has a dummy one, which is left out.
    own = np.r_[:dense_at.shape[0], dense.n_features:dense.n_columns].astype(np.intp)
    places = np.r_[dense_at, d:result.n_columns].astype(np.intp)
    marginals = result.values[:MARGINALS * result.n_columns].reshape(MARGINALS, -1)
    marginals[:, places] = dense.values[:MARGINALS * dense.n_columns].reshape(MARGINALS, -1)[:, own]
    cdef const Py_ssize_t[::1] source = own, place = places
    if products is None:
        return result
    with nogil:
        for i in range(d):
            for j in range(i):
                result.correlation[triangle(i) + j] = (
                    products[triangle(i) + j] - sums[i, 0] * sums[j, 0]
                ) * (scales[i] * scales[j])
            result.correlation[triangle(i) + i] = scales[i] > 0
        for t in range(place.shape[0]):
            for j in range(d):
                result.pair(place[t], j)[0] = sums[j, 3 + source[t]] * scales[j]
        for t in range(place.shape[0]):
            for u in range(dense_at.shape[0]):
                result.pair(place[t], place[u])[0] = dense.pair(source[t], source[u])[0]
    return result


cdef int check_reached(Py_ssize_t row, Py_ssize_t end) except -1:
    if row != end:
        raise ValueError(f"X is a malformed sparse matrix: row {row} points outside it.")
    return 0


cdef inline Py_ssize_t pass_by_type(
    Matrix m, Job job, Py_ssize_t start, Py_ssize_t stop, Pass* work_out
) noexcept nogil:
    """The usual types get loops of their own, in which nothing is left to decide."""
    if m.kind == DOUBLES and m.wide_indices:
        return pass_over(m, job, True, DOUBLES, start, stop, work_out)
    if m.kind == DOUBLES:
        return pass_over(m, job, False, DOUBLES, start, stop, work_out)
    if m.kind == ONES and not m.wide_indices:
        return pass_over(m, job, False, ONES, start, stop, work_out)
    return pass_over(m, job, m.wide_indices, m.kind, start, stop, work_out)


cdef inline Py_ssize_t pass_over(
    Matrix m, Job job, bint wide, Values kind, Py_ssize_t start, Py_ssize_t stop, Pass* work_out
) noexcept nogil:
    """Find each row's residual and, while the row is in cache, its share of the gradient.

    Return the first row that is malformed, or `stop`.
    """
    cdef Pass work = work_out[0]
    cdef Py_ssize_t row
    cdef size_t i, j, k, first, last
    cdef double[4] parts
    cdef double* cell
    cdef double residual, weighted, term, total, taken
    for row in range(start, stop):
        first = index_at(m.starts, m.wide_starts, row)
        last = index_at(m.starts, m.wide_starts, row + 1)
        if not first <= last <= m.n_entries:
            return row
        # Four sums, since one would wait on its own last addition.
        parts[0], parts[1], parts[2], parts[3] = work.level, 0, 0, 0
        k = first
        while k + 4 <= last:
            prefetch(<const void*>(<size_t>m.indices + (k + LEAD) * (8 if wide else 4)))
            prefetch(<const void*>(<size_t>m.values + (k + LEAD) * (8 if kind == DOUBLES else 4)))
            for i in range(4):
                j = index_at(m.indices, wide, k + i)
                if j >= m.n_features:
                    return row
                parts[i] += value_at(m.values, kind, k + i) * work.cells[j * job]
            k += 4
        for k in range(k, last):
            j = index_at(m.indices, wide, k)
            if j >= m.n_features:
                return row
            parts[0] += value_at(m.values, kind, k) * work.cells[j * job]
        residual = (parts[0] + parts[1]) + (parts[2] + parts[3])
        if work.residuals != NULL:
            residual += work.residuals[row]
            work.residuals[row] = residual
        weighted = work.share if work.shares == NULL else work.shares[row]
        if job == PREDICT or weighted == 0:
            continue
        weighted *= residual
        work.total += weighted
        work.squares += weighted * residual
        for k in range(first, last):
            cell = work.cells + index_at(m.indices, wide, k) * job
            term = weighted * value_at(m.values, kind, k)
            total = cell[1] + term
            if job == PRECISE_GRADIENT:
                taken = total - cell[1]
                cell[2] += (cell[1] - (total - taken)) + (term - taken)
            cell[1] = total
    work_out[0] = work
    return stop


cdef class Row:
    """One row at a time, with its duplicates added."""

    cdef Matrix matrix
    cdef Py_ssize_t[::1] indices
    cdef double[::1] values
    cdef uint32_t[::1] places  # of each feature in this row, if it is there

    def __init__(self, Entries entries not None):
        self.matrix, self.places = entries.matrix, None
        self.indices, self.values = np.empty(64, np.intp), np.empty(64)

    cdef inline Py_ssize_t load(self, Py_ssize_t row) except -2 nogil:
        """Return how many entries it has, or -1 if it is malformed."""
        cdef Matrix* m = &self.matrix
        cdef size_t j, k, first = index_at(m.starts, m.wide_starts, row)
        cdef size_t last = index_at(m.starts, m.wide_starts, row + 1)
        cdef bint in_order = True
        if not first <= last <= m.n_entries:
            return -1
        if last - first > <size_t>self.values.shape[0]:
            with gil:
                self.indices = np.empty(2 * (last - first), np.intp)
                self.values = np.empty(2 * (last - first))
        for k in range(last - first):
            j = index_at(m.indices, m.wide_indices, first + k)
            if j >= m.n_features:
                return -1
            in_order &= k == 0 or <Py_ssize_t>j > self.indices[k - 1]
            self.indices[k], self.values[k] = j, value_at(m.values, m.kind, first + k)
        return last - first if in_order else self.add_duplicates(last - first)

    cdef Py_ssize_t add_duplicates(self, Py_ssize_t count) except -1 nogil:
        """Return how many entries are left."""
        cdef Py_ssize_t i, j, kept = 0
        if self.places is None:
            with gil:
                self.places = np.zeros(self.matrix.n_features, np.uint32)
        for i in range(count):
            j = self.indices[i]
            if self.places[j] < kept and self.indices[self.places[j]] == j:
                self.values[self.places[j]] += self.values[i]
            else:
                self.places[j], self.indices[kept], self.values[kept] = kept, j, self.values[i]
                kept += 1
        return kept
