"""Time gdcore beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import os
import subprocess
import sys
from importlib.metadata import version

from benchmarks import (
    batches,
    calls,
    chart,
    containers,
    fits,
    growth,
    inference,
    many,
    panels,
    penalties,
    scale,
    shapes,
    sparse,
    streams,
    sweep,
    timing,
)

PARTS = {
    "fit": fits.run,
    "calls": calls.run,
    "penalties": penalties.run,
    "sparse": sparse.run,
    "batches": batches.run,
    "inference": inference.run,
    "panels": panels.run,
    "many": many.run,
    "shapes": shapes.run,
    "familiar": fits.run_familiar,
    "scale": scale.run,
    "streams": streams.run,
    "growth": growth.run,
    "sweep": sweep.run,
    "containers": containers.run,
}
PEERS = (
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "polars-ds",
    "polars-ols",
    "numba",
    "dask-ml",
    "skglm",
    "glum",
    "statsmodels",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--chart", metavar="FILE", help="save the README's chart")
    arguments = parser.parse_args()
    if slowing := {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & os.environ.keys():
        parser.error(f"unset {' and '.join(sorted(slowing))}, which would slow the peers")

    subprocess.run([sys.executable, "-m", "gdcore", "--version"], check=True)
    print(", ".join(f"{name} {version(name)}" for name in PEERS))
    print(f"Limits: {timing.read_rate() / 1e9:.0f} GB/s, {timing.flop_rate() / 1e9:.0f} Gflop/s")
    ratios: dict[str, float] = {}
    for name in arguments.only:
        ratios |= PARTS[name]() or {}
    if arguments.chart:
        chart.save(ratios, arguments.chart)


if __name__ == "__main__":
    main()
