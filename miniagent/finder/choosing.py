"""Which of the found units fit in some room, for a request and for `miniagent find` alike."""

import functools
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

from miniagent.finder.units import Found, Unit

MAX_TRIED = 30  # units
MAX_SPANS = 12
MAX_RUNNERS_UP = 5
SMALL_FILE = 2000  # bytes. Such a file is shown whole
NEAR = 5  # lines between two units, which cost about as much as a heading does

Cost = Callable[[Unit], int | None]
"""Of showing some lines. 0: they are in view already. None: they cannot be shown."""


def choose(root: Path, units: Sequence[Unit], cost_of: Cost, room: float) -> list[Unit]:
    """The spans to show: files in the order of their best units, and each from the top down."""
    costs: dict[Unit, int] = {}
    cost_of = functools.cache(cost_of)
    for unit in units[:MAX_TRIED]:
        if any(_holds(span, unit) for span in costs) or cost_of(unit) == 0:
            continue
        for span in _ways_to_show(root, unit, list(costs)):
            cost = cost_of(span)
            kept = {other: costs[other] for other in costs if not _holds(span, other)}
            if cost is not None and cost + sum(kept.values()) <= room and len(kept) < MAX_SPANS:
                costs = kept | {span: cost}
                break
    paths = [unit.path for unit in units]
    return sorted(costs, key=lambda span: (paths.index(span.path), span.first))


def runners_up(found: Found, shown: Container[str]) -> list[str]:
    paths = dict.fromkeys([*(unit.path for unit in found.units), *found.paths])
    return [path for path in paths if path not in shown][:MAX_RUNNERS_UP]


def whole_file(root: Path, path: str) -> Unit | None:
    """None unless the file is small."""
    file = root / path
    try:
        data = file.read_bytes() if file.is_file() and file.stat().st_size <= SMALL_FILE else b""
    except OSError:
        return None
    return Unit(path, 1, data.removesuffix(b"\n").count(b"\n") + 1, "") if data else None


def _ways_to_show(root: Path, unit: Unit, spans: Sequence[Unit]) -> Iterator[Unit]:
    if whole := whole_file(root, unit.path):
        yield whole
    near = [
        span
        for span in spans
        if span.path == unit.path and max(span.first, unit.first) - min(span.last, unit.last) <= NEAR + 1
    ]
    if near:
        first, last = min(each.first for each in (unit, *near)), max(each.last for each in (unit, *near))
        yield Unit(unit.path, first, last, "")
    else:
        yield unit


def _holds(outer: Unit, inner: Unit) -> bool:
    return outer.path == inner.path and outer.first <= inner.first and inner.last <= outer.last
