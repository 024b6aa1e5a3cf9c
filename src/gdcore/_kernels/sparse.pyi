from typing_extensions import disjoint_base

from gdcore._data.arrays import Array, Floats
from gdcore._kernels.block import Block
from gdcore._kernels.moments import BareMoments

__all__ = ["Entries", "joined"]

@disjoint_base
class Entries:
    def __init__(
        self, starts: Array, indices: Array, values: Array | None, n_features: int
    ) -> None: ...
    def predict(
        self, start: int, stop: int, coef: Floats, level: float, predictions_out: Floats
    ) -> None: ...
    def gradient(
        self,
        start: int,
        stop: int,
        coef: Floats,
        level: float,
        residuals: Floats | None,
        shares: Floats | None,
        share: float,
        precise: bool,
    ) -> Floats: ...
    def measure(
        self,
        start: int,
        dense: Block,
        standardising: Floats,
        unit_weight: float,
        n_products: int,
        sums_out: Floats,
    ) -> None: ...

def joined(
    dense: BareMoments,
    dense_at: Array,
    sums: Floats,
    products: Floats | None,
    epsilon: float,
) -> BareMoments: ...
