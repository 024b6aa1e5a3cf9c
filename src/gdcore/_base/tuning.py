"""Constants that trade speed, memory and the wait for Ctrl-C. None changes documented behaviour.

SECONDS_* are rough times on one core. They size blocks, so changing one moves results by rounding.
VALUES_* are costs or amounts of work, in units of the time to read one dense value.
"""

# The overhead of a block, in Python and in waking threads. More gives fewer, larger blocks.
SECONDS_PER_BLOCK = 60e-6
# The passes over dense rows: per value read, per product summed and per entry merged.
SECONDS_PER_MEASURED_VALUE = 0.3e-9
SECONDS_PER_PRODUCT = 0.01e-9
SECONDS_PER_MERGED_ENTRY = 4e-9
SECONDS_PER_PREDICTED_VALUE = 0.2e-9
SECONDS_PER_GRADIENT_VALUE = 0.25e-9
SECONDS_PER_KEYED_VALUE = 0.8e-9
VALUES_PER_ROW = 4  # the overhead of a row in those passes
# Per entry of a stored matrix, in a matrix-vector product.
SECONDS_PER_SHARED_VALUE = 0.18e-9
# A row, in a step on absorbed effects.
SECONDS_PER_SWEPT_ROW = 4e-9
# Per value of the running moments of a small fit, and the fit's own cost in rows added to those.
SECONDS_PER_RUNNING_VALUE, ROWS_PER_SMALL_FIT = 0.2e-9, 10
# Composing mini-batch updates into the affine map of an epoch.
SECONDS_PER_BATCH = 10e-9
SECONDS_PER_SAMPLE = 0.4e-9

# The most values in a block. Read in place, the limit bounds the wait for Ctrl-C while they come
# off a disk. Converted, it bounds the memory that each thread takes.
MOST_VALUES_IN_PLACE = 1 << 22
MOST_VALUES_CONVERTED = 1 << 18
# A stream's batches are gathered into chunks of this many values, to amortise a chunk's overhead.
LEAST_VALUES_PER_CHUNK = 1 << 19
# With fewer rows per column in a block, merging the blocks' correlations would dominate.
LEAST_ROWS_PER_COLUMN = 8
# The overhead of a column in a block: in the kernels, and if Python has to slice it.
SECONDS_PER_COLUMN, SECONDS_PER_SLICE = 30e-9, 1e-6
# The fewest rows that amortise each of those, and the most values converted in order to do so.
LEAST_ROWS_IN_BLOCK, LEAST_ROWS_SLICED = 256, 2048
MOST_WIDE_VALUES_CONVERTED = 1 << 24

# Forming the correlation matrix costs about n_features / FEATURES_PER_PASS passes over the rows.
FEATURES_PER_PASS = 32
VALUES_PER_PASS = 100_000  # Python's overhead in a step that reads the rows
VALUES_PER_STEP = 1_000  # the overhead of any step
VALUES_PER_SLICE = 20_000_000  # the work between returns to Python, for Ctrl-C and progress
# A lasso on wide data adds to its working set so many columns that this many steps on them cost
# a pass, within the limits that follow.
STEPS_PER_WORKING_SET, FEWEST_ADDED, MOST_ADDED = 600, 24, 200
# Past this fraction of all the columns, a copy of them would cost more memory than it saves time.
WIDEST_WORKING_SET = 0.25

# A search holds the moments of this many folds, or of as many as take this many values or the
# data's own size. Each further group of folds costs a pass.
LEAST_FOLDS_HELD, MOST_FOLD_VALUES = 5, 1 << 23
# This many coefficients, predictions or scores are worked on at a time.
MOST_VALUES_HELD = 1 << 22
# From this many features, folds are fitted in parallel.
LEAST_FEATURES_FOR_FOLD_THREADS = 150

VALUES_PER_ENTRY = 4  # a stored entry, in a pass over sparse rows
VALUES_PER_CORRELATION = 8  # one of the D² correlations of sparse rows
SECONDS_PER_SPARSE_SUM = 2e-9  # each of the sums that a block of sparse rows returns
# The fewest iterations that the cost model expects without a learning rate.
EXPECTED_STEPS = 20
# A basis for reorthogonalising conjugate gradients may take this many values, or a pass's worth.
MOST_REMEMBERED_VALUES = 1 << 24
# While steps read the rows, the number still to come is estimated again after this many.
STEPS_PER_FORECAST = 8
# How many times slower a pass over dense rows is if they are column-major, or must be converted.
COLUMNS_SLOWDOWN, CONVERSION_SLOWDOWN = 3, 10
# Up to this many features per row, the D x D Gram matrix is preferred to the dual N x N one.
MOST_FEATURES_PER_ROW = 1.25
# The dual Gram matrix takes at least this many features at a time, to fill the packed panels.
LEAST_TRANSPOSED_FEATURES = 256
# Small fits of up to this many features share one run of conjugate steps.
MOST_STACKED = 32
# From this many rows, the next epoch's order is drawn on another thread.
LEAST_ROWS_TO_DRAW_AHEAD = 100_000
# Copying a frame's column of up to this many rows takes less time than asking for a view of it.
MOST_ROWS_COPIED = 10_000
# From this many columns of mixed dtypes, one copy as doubles takes less than converting each.
LEAST_COLUMNS_COPIED = 64
