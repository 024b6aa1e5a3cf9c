"""Loops over the rows' keys. A key's code counts from 0, and a row with the code -1 is absent."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from gdcore._kernels.block cimport Block, BlockView, read
from gdcore._kernels.simd.vec cimport prefetch

import numpy as np

cdef enum:
    FIRST_BITS = 8  # of the hash table's size
    LEAD = 16  # rows to prefetch ahead, since keys come in any order

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15  # 2 ** 64 over the golden ratio


cdef struct Slot:
    int64_t value
    int32_t number  # its code + 1, or 0 if the slot is empty
    int32_t first_row


cdef inline uint64_t hashed(int64_t value, int bits) noexcept nogil:
    """Fibonacci hashing (Knuth, TAOCP vol. 3, section 6.4)."""
    return ((<uint64_t>value ^ (<uint64_t>value >> 32)) * GOLDEN) >> (64 - bits)


cdef inline Slot* find(Slot* table, int bits, int64_t value) noexcept nogil:
    cdef uint64_t at = hashed(value, bits)
    while table[at].number and table[at].value != value:
        at = (at + 1) & ((<uint64_t>1 << bits) - 1)
    return &table[at]


def factorise(const int64_t[:] values):
    """Number the distinct values as they first appear. Return the codes, and each one's first row.

    It uses a hash table with linear probing, which grows fourfold when it is half full.
    """
    array = np.empty(values.shape[0], np.int32)
    cdef int32_t[::1] codes = array
    cdef int bits = FIRST_BITS
    cdef int64_t[:, ::1] storage = np.zeros((1 << bits, 2), np.int64), smaller
    cdef Slot* table = <Slot*>&storage[0, 0]
    cdef Slot* slot
    cdef Py_ssize_t row = 0, i, n_rows = values.shape[0], n_codes = 0
    while True:
        with nogil:
            while row < n_rows and 2 * n_codes < storage.shape[0]:
                prefetch(&table[hashed(values[min(row + LEAD, n_rows - 1)], bits)])
                slot = find(table, bits, values[row])
                if not slot.number:
                    n_codes += 1
                    slot[0] = Slot(values[row], n_codes, row)
                codes[row] = slot.number - 1
                row += 1
        if row == n_rows:
            break
        smaller, bits = storage, bits + 2
        storage = np.zeros((<Py_ssize_t>1 << bits, 2), np.int64)
        table, slot = <Slot*>&storage[0, 0], <Slot*>&smaller[0, 0]
        for i in range(smaller.shape[0]):
            if slot[i].number:
                find(table, bits, slot[i].value)[0] = slot[i]
    firsts = np.empty(n_codes, np.intp)
    cdef Py_ssize_t[::1] first_rows = firsts
    for i in range(storage.shape[0]):
        if table[i].number:
            first_rows[table[i].number - 1] = table[i].first_row
    return array, firsts


def factorise_range(const int64_t[:] values, int64_t least, Py_ssize_t n_possible):
    """Do the same by direct addressing, for values from `least` to under `least + n_possible`."""
    array = np.empty(values.shape[0], np.int32)
    firsts = np.empty(min(values.shape[0], n_possible), np.intp)
    cdef int32_t[::1] codes = array, numbers = np.zeros(n_possible, np.int32)
    cdef Py_ssize_t[::1] first_rows = firsts
    cdef Py_ssize_t row, n_codes = 0
    cdef int32_t* number
    with nogil:
        for row in range(values.shape[0]):
            number = &numbers[values[row] - least]
            if not number[0]:
                first_rows[n_codes] = row
                n_codes += 1
                number[0] = n_codes
            codes[row] = number[0] - 1
    return array, firsts[:n_codes]


def sort_by_code(const int32_t[::1] codes, Py_ssize_t n_codes):
    """Counting sort: return where each code's rows start, and each row's place among them all."""
    start_array, place_array = np.zeros(n_codes + 2, np.intp), np.empty(codes.shape[0], np.int32)
    cdef Py_ssize_t[::1] starts = start_array
    cdef int32_t[::1] places = place_array
    cdef Py_ssize_t row, code
    with nogil:
        for row in range(codes.shape[0]):
            starts[codes[row] + 2] += codes[row] >= 0
        for code in range(n_codes):
            starts[code + 2] += starts[code + 1]
        for row in range(codes.shape[0]):
            places[row] = starts[codes[row] + 1] if codes[row] >= 0 else -1
            starts[codes[row] + 1] += codes[row] >= 0
    return start_array[:n_codes + 1], place_array


def add_by_code(
    Block block not None, const int32_t[::1] codes, const double[:] factors,
    const double[::1] centre, double[:, ::1] sums_out,
):
    """Add each row's factor·(x - centre), and then its factor, to the sums of its code."""
    cdef BlockView rows = block.rows
    cdef Py_ssize_t i, j, n_rows = rows.stop - rows.start, n_features = rows.n_features
    cdef double* sums
    cdef double factor
    with nogil:
        for i in range(n_rows):
            sums = &sums_out[max(codes[min(i + LEAD, n_rows - 1)], 0), 0]
            prefetch(sums)
            prefetch(sums + n_features)
            if codes[i] >= 0:
                sums, factor = &sums_out[codes[i], 0], factors[i]
                for j in range(n_features):
                    sums[j] += factor * (read(&rows.features[j], rows.start + i) - centre[j])
                sums[n_features] += factor


def place_rows(
    Block block not None, const int32_t[::1] places, const double[::1] shifts,
    double[:, ::1] values_out,
):
    """Copy each row's features and targets, less the shifts, to its place."""
    cdef BlockView rows = block.rows
    cdef Py_ssize_t i, j, n_rows = rows.stop - rows.start, width = rows.n_features + rows.n_targets
    cdef double* values
    with nogil:
        for i in range(n_rows):
            values = &values_out[places[min(i + LEAD, n_rows - 1)], 0]
            prefetch(values)
            prefetch(values + width - 1)
            values = &values_out[places[i], 0]
            for j in range(width):
                values[j] = read(&rows.features[j], rows.start + i) - shifts[j]


def find_singletons(const int32_t[:, ::1] levels, Py_ssize_t n_levels):
    """Flag each row that is alone in a level, or is left alone once such rows are gone.

    `levels` is (factors, rows), with no number in two factors. A level keeps the exclusive or of
    its rows' indices, which is the last row's index once only one is left.
    """
    array = np.zeros(levels.shape[1], np.bool_)
    cdef unsigned char[::1] is_alone = array.view(np.uint8)
    cdef int32_t[:, ::1] rows = np.zeros((n_levels, 2), np.int32)  # their count, and that index
    cdef int32_t[::1] stack = np.empty(n_levels, np.int32)
    cdef Py_ssize_t factor, row, level, n_waiting = 0
    with nogil:
        for factor in range(levels.shape[0]):
            for row in range(levels.shape[1]):
                rows[levels[factor, row], 0] += 1
                rows[levels[factor, row], 1] ^= row
        for level in range(n_levels):
            stack[n_waiting] = level
            n_waiting += rows[level, 0] == 1
        while n_waiting:
            n_waiting -= 1
            if rows[stack[n_waiting], 0] != 1:
                continue
            row = rows[stack[n_waiting], 1]
            is_alone[row] = True
            for factor in range(levels.shape[0]):
                level = levels[factor, row]
                rows[level, 0] -= 1
                rows[level, 1] ^= row
                if rows[level, 0] == 1:
                    stack[n_waiting] = level
                    n_waiting += 1
    return array


def count_components(
    const int32_t[::1] a, Py_ssize_t n_a, const int32_t[::1] b, Py_ssize_t n_b
):
    """Count the connected parts of the graph in which each row joins its two levels: union-find."""
    cdef int32_t[::1] parents = np.arange(n_a + n_b, dtype=np.int32)
    cdef Py_ssize_t row, one, other, n_parts = n_a + n_b
    with nogil:
        for row in range(a.shape[0]):
            one, other = root(&parents[0], a[row]), root(&parents[0], n_a + b[row])
            if one != other:
                parents[min(one, other)] = max(one, other)
                n_parts -= 1
    return n_parts


cdef inline Py_ssize_t root(int32_t* parents, Py_ssize_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]  # path halving
        node = parents[node]
    return node
