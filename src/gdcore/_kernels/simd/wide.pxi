# The Gram matrix Z Z' of the rows, for wide data: the tiles of outer.pxi, on the transpose.


cdef class RowProducts(OuterProducts):
    """Σ z_a·z_b over some features, for pairs of rows a >= b, with z = (x - shift)·factor + offset.

    It is made from, and fed, blocks of the transposed table, in which a row is a feature.
    """

    cdef const double[:, :] standardising

    def __cinit__(self, Block block, double heaviest):
        self.n_diagonals = 0  # with so many panels, the tiles compute the diagonal blocks too

    def add(self, Block block not None, const double[:, :] standardising, checkpoint):
        """`standardising` has a row for each feature in the block: its shift, factor and offset."""
        self.rows, self.standardising = block.rows, standardising
        with nogil:
            self.add_rows(checkpoint)

    def lower_triangle(self, const unsigned char[::1] is_needed):
        """Return the sums packed by rows. Those of a row that is not needed may have overflowed."""
        array = np.zeros(triangle(self.ones))
        cdef double[::1] sums = array
        cdef Py_ssize_t a, b
        with nogil:
            for a in range(self.ones):
                for b in range(a + 1 if is_needed[a] else 0):
                    if is_needed[b]:
                        sums[triangle(a) + b] = OuterProducts.total(self, a, b)
        return array

    cdef void pack(self, Py_ssize_t start, int n_rows) noexcept nogil:
        cdef BlockView rows = self.rows
        cdef vec[LANES] square
        cdef double[PACK][3] own
        cdef double* packed
        cdef Py_ssize_t panel, group
        cdef int i, row
        for row in range(PACK):
            for i in range(3):
                own[row][i] = self.standardising[start + row, i] if row < n_rows else 0
        for panel in range(self.n_panels):
            packed = self.work + panel * PANEL_ROWS * LANES
            for group in range(n_vectors(n_rows)):
                row = group * LANES
                fetch_square(
                    &rows, start + row, min(n_rows - row, <int>LANES), panel * LANES, BY_ROW, square
                )
                for i in range(<int>LANES):
                    vec_store(
                        packed + (row + i) * LANES,
                        vec_fma(
                            vec_sub(square[i], vec_splat(own[row + i][0])),
                            vec_splat(own[row + i][1]), vec_splat(own[row + i][2]),
                        ),
                    )
