"""What a Dask collection's graph says about the order of its rows.

Dask does not promise one: `from_pandas` sorts rows by their index, and a shuffle gives a new order
each time it runs. So rows are paired by position only where nothing can have changed it.
"""

import re
from typing import Any, NamedTuple, NoReturn

from gdcore._inputs.kinds import is_dask
from gdcore._inputs.row_order import row_labels

# The names of the tasks that end a shuffle or a join of frames, and that make a frame an array.
_SHUFFLE = re.compile(r"(?:[a-z]shuffle|p2pshuffle|hashjoinp2p)-[0-9a-f]{32}")
_FROM_FRAME = re.compile(r"values-[0-9a-f]{32}")


class Origin(NamedTuple):
    """Where some rows come from. Data in memory has the default."""

    shuffles: frozenset[str] = frozenset()
    persisted: frozenset[str] = frozenset()  # results of frames, whose own origin is lost
    is_sorted: bool = False  # by `from_pandas`

    @classmethod
    def of(cls, collection: Any, graph: Any) -> "Origin":
        tasks = {str(key[0] if isinstance(key, tuple) else key): key for key in graph}
        if hasattr(collection, "expr") and hasattr(collection, "index"):
            steps = collection.expr.walk()
            graphs = [step for step in steps if type(step).__name__ == "FromGraph"]
            held = (step for step in graphs if _is_held(step.layer[step.keys[0]]))
            persisted = {step._name for step in held}  # noqa: SLF001 (Dask's key)
        else:
            arrays = filter(_FROM_FRAME.search, tasks)
            persisted = {name for name in arrays if _is_held(graph[tasks[name]])}
        names = " ".join(tasks)
        return cls(frozenset(_SHUFFLE.findall(names)), frozenset(persisted), "frompandas" in names)

    @property
    def follows_an_index(self) -> bool:
        return self.is_sorted or bool(self.persisted)

    def was_persisted_apart(self, other: "Origin") -> bool:
        both_were = bool(self.persisted and other.persisted)
        return both_were and self.persisted.isdisjoint(other.persisted)


def check_same_order(name: str, ours: Origin, theirs: Origin, both_have_indexes: bool) -> None:
    """Refuse two sets of rows whose orders may differ unseen."""
    if ours.shuffles != theirs.shuffles:
        refuse(name, "they do not come out of the same shuffle, and each gives another order")
    if both_have_indexes:
        return
    if ours.follows_an_index != theirs.follows_an_index:
        refuse(name, "Dask orders a frame's rows by their index, and one of the two has none")
    if ours.was_persisted_apart(theirs):
        refuse(name, "they were persisted apart from frames, and have no index to compare")


def origin_in_memory(data: Any, partner: Origin) -> Origin:
    """pandas data that is sorted by its index is in the order that Dask would give it."""
    labels = row_labels(data)
    is_sorted = labels is not None and labels.is_monotonic_increasing
    return Origin(is_sorted=is_sorted and partner.follows_an_index)


def in_memory(lazy: Any, name: str, partner: Any) -> Any:
    """Compute a Dask vector whose rows are to pair with the partner's. Return others unchanged."""
    if not is_dask(lazy):
        return lazy
    ours = Origin.of(lazy, lazy.__dask_graph__())
    if not hasattr(type(partner), "__dask_graph__"):
        both_have_indexes = hasattr(lazy, "index") and row_labels(partner) is not None
        check_same_order(name, ours, origin_in_memory(partner, ours), both_have_indexes)
    elif ours.shuffles:
        refuse(name, "computing each would run their shuffle twice")
    return lazy.compute()


def refuse(name: str, cause: str) -> NoReturn:
    raise ValueError(
        f"{name} cannot be aligned with X: {cause}. Keep X and {name} in one frame and name the "
        'column, as in fit(frame, "price"), or slice both from one array.'
    )


def _is_held(task: object) -> bool:
    """Whether an entry of a graph is a finished result, here or on a cluster."""
    return hasattr(task, "shape") or type(task).__name__ in ("DataNode", "Future")
