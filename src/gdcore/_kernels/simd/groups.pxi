# Which rows each small fit has: those of a group, or of a window.

cdef enum:
    SCANNED_ROWS = 1024  # that are searched at a time for those of some groups
    LEAST_STRETCH = 256  # of a window's tails that are held at a time


def fit_groups(
    SmallFits fits not None, const int32_t[::1] codes, const Py_ssize_t[::1] starts,
    Py_ssize_t first, Py_ssize_t last,
):
    """Fit the groups first to last, from one pass that adds each of their rows to its moments.

    `starts` are the groups' in the order of the rows, if there is one.
    """
    cdef RunningRows rows = fits.rows
    cdef Scratch moments = Scratch((last - first + 1) * rows.size)
    cdef const double* empty = moments.data + (last - first) * rows.size
    cdef Py_ssize_t[SCANNED_ROWS + 1] found
    cdef Py_ssize_t run, row, i, j, n_found, group
    with nogil:
        for run in range((codes.shape[0] + SCANNED_ROWS - 1) // SCANNED_ROWS):
            n_found = 0
            for row in range(run * SCANNED_ROWS, min((run + 1) * SCANNED_ROWS, codes.shape[0])):
                found[n_found] = row
                n_found += <size_t>(codes[row] - first) < <size_t>(last - first)
            for i in range(n_found):
                group = codes[found[min(i + 8, n_found - 1)]] - first
                for j in range(min(rows.size // PADDING, 8)):
                    prefetch(moments.data + group * rows.size + j * PADDING)
                rows.add(found[i], moments.data + (codes[found[i]] - first) * rows.size)
            fits.count_work(SCANNED_ROWS + n_found * rows.size)
        for group in range(first, last):
            i, j = 0, -1
            if starts is not None:
                i, j = starts[group], starts[group + 1]
            fits.push(group, empty, moments.data + (group - first) * rows.size, i, j)
            if group % LANES == LANES - 1 and fits.n_lanes:  # no stack depends on a task's start
                fits.flush()
        fits.flush()


def fit_windows(
    SmallFits fits not None, const Py_ssize_t[::1] starts, Py_ssize_t window, Py_ssize_t first,
    Py_ssize_t last,
):
    """Fit the windows that end at the places first to last, in the order of the rows.

    As in the algorithm of van Herk (1992), a group's rows are cut into blocks of the window's
    length, and a window is a tail of one block and a head of the next. So no row is subtracted.
    Tails are kept at the start of each stretch, and worked out for one stretch at a time.
    """
    cdef RunningRows rows = fits.rows
    cdef Py_ssize_t size = rows.size, n_bytes = size * sizeof(double)
    cdef Py_ssize_t stretch = min(max(<Py_ssize_t>sqrt(window), <Py_ssize_t>LEAST_STRETCH), window)
    cdef Scratch scratch = Scratch((stretch + window // stretch + 2) * size)
    cdef double* head = scratch.data
    cdef double* tails = head + size
    cdef double* marks = tails + stretch * size  # the tails of 0, 1, 2, ... stretches
    cdef Py_ssize_t group = np.searchsorted(starts, first, "right") - 1
    cdef Py_ssize_t place, block = -1, block_end = first, length, mark, held = -1, i
    with nogil:
        for place in range(first, last):
            if place == block_end:
                while starts[group + 1] <= place:
                    group += 1
                block = place - (place - starts[group]) % window
                block_end, held = min(block + window, starts[group + 1]), -1
                memset(head, 0, n_bytes)
                for i in range(block, place):
                    rows.add(fits.row_at(i), head)
                length = 0 if block == starts[group] else block + window - 1 - place
                for mark in range(1, length // stretch + 1):
                    memcpy(marks + mark * size, marks + (mark - 1) * size, n_bytes)
                    for i in range((mark - 1) * stretch, mark * stretch):
                        rows.add(fits.row_at(block - 1 - i), marks + mark * size)
                    fits.count_work(stretch * size)
            length = 0 if block == starts[group] else block + window - 1 - place
            if length < held or held < 0:
                held = length // stretch * stretch
                memcpy(tails, marks + held // stretch * size, n_bytes)
                for i in range(length - held):
                    memcpy(tails + (i + 1) * size, tails + i * size, n_bytes)
                    rows.add(fits.row_at(block - 1 - held - i), tails + (i + 1) * size)
            rows.add(fits.row_at(place), head)
            fits.push(
                fits.row_at(place), tails + (length - held) * size, head, block - length, place + 1
            )
            fits.count_work(size)
        fits.flush()
