"""What a fit is given: moments, a schema, and the rows if they are at hand."""

import math

from gdcore._base.workers import Workers
from gdcore._kernels.gram import ROUNDING
from gdcore._kernels.moments import BareMoments
from gdcore._solve.costs import ALWAYS_CORRELATIONS, correlations_pay
from gdcore._solve.stopping import Stopping
from gdcore._tables.schema import Schema
from gdcore._tables.table import Table

# Means and deviations must lie within these, so that they and their reciprocals can be summed.
SMALLEST, LARGEST = 1e-305, 1e305


class Data:
    """It never changes. In `moments`, features that vary by rounding alone are constant."""

    def __init__(self, measured: BareMoments, schema: Schema, table: Table | None = None) -> None:
        self.measured, self.moments = measured, measured.without_rounding()
        self.schema, self.table, self.has_rows = schema, table, table is not None
        _check_range(self.moments, schema)
        # How wrong the product of the correlations and a vector of length 1 may be: an entry has a
        # few roundings of its own and one per merge, and a product sums D entries.
        per_entry = ROUNDING * (2 + math.sqrt(measured.n_merges))
        self.product_error = per_entry * math.sqrt(measured.n_features + 4)

    @classmethod
    def measure(cls, table: Table, stopping: Stopping, workers: Workers, n_fits: int = 1) -> "Data":
        """Read the rows once: for their correlations too, if those are sure to pay."""
        schema = table.schema
        correlations = schema.n_features <= ALWAYS_CORRELATIONS or correlations_pay(
            table, stopping.expected_steps * n_fits * schema.n_targets
        )
        return cls(table.measure(workers, correlations=correlations), schema, table)

    @property
    def rows(self) -> Table:
        assert self.table is not None
        return self.table


def _check_range(moments: BareMoments, schema: Schema) -> None:
    """Refuse data whose loss cannot be computed in doubles."""
    if moments.weight == 0:
        raise ValueError("There is nothing to fit: there are no rows, or all weights are zero.")
    if moments.weight == math.inf:
        raise ValueError("sample_weight is too large: its sum overflows. Rescale it.")
    column = moments.first_outside(SMALLEST, LARGEST)
    if column is not None:
        label = f"Column {schema.describe(column)} of X" if column < schema.n_features else "y"
        raise ValueError(
            f"{label} is too large or too small: its size must be within {SMALLEST:g} and "
            f"{LARGEST:g}. Rescale it."
        )
    if moments.has_flattened_target():
        raise ValueError(
            "y holds integers so long, and so close together, that predictions in double precision "
            "could not tell them apart. Subtract a start from y."
        )
    for target in range(moments.n_targets):
        mean, _, std = moments.target(target)
        if mean * mean + std * std == math.inf:
            raise ValueError("y is too large: its mean square, the loss, overflows. Rescale it.")
