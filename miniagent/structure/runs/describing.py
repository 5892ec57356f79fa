"""What a small model reads of a failing run: whole failures, and the names of those left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from miniagent.structure.runs.results import Case, Place, Run

SourceLine = Callable[[str, int], str]

FRAMES = 3  # besides the test's own
MESSAGE_LINES = 12
LONG_LINE = 400  # characters; only a longer line is ever cut
NAMES_ROOM = 120  # characters that are kept for the names of the failures left out


def describe(run: Run, source_line: SourceLine, characters: int) -> str:
    """At most `characters` long."""
    counts = _counts(run)
    later = [
        replace(one, name=case.name, loading=case.loading) for case in run.failures for one in case.later
    ]
    failures = _distinct([*run.failures, *later])
    room = characters - len(counts) - (min(NAMES_ROOM, characters // 8) if len(run.failures) > 1 else 0)
    blocks: list[str] = []
    shown = set()
    for case in failures:
        block = "\n".join(_lines(case, source_line, MESSAGE_LINES))
        if len(block) + 2 > room:
            if blocks:
                break
            block = _squeezed(case, source_line, room - 2)
        if block:
            blocks.append(block)
            shown.add(case.name)
            room -= len(block) + 2
    text = "".join(f"{block}\n\n" for block in blocks)
    left_out = [case.name for case in run.failures if case.name not in shown]
    text += _names(left_out, characters - len(text) - len(counts)) + counts
    return text if len(text) <= characters else ""


def _distinct(failures: Sequence[Case]) -> list[Case]:
    """One fault often ends many tests alike, and is shown once. What does not load comes first."""
    first: dict[object, Case] = {}
    for case in sorted(failures, key=lambda case: not case.loading):
        end = case.frames[-1] if case.frames and case.frames[-1].line else case.name
        first.setdefault((end, case.message, case.expected, case.actual), case)
    return list(first.values())


def _lines(case: Case, source_line: SourceLine, message_lines: int, frames: int = FRAMES) -> list[str]:
    how = "does not load" if case.loading else "fails" if case.verdict == "failed" else "crashes"
    lines = [f"{case.name} {how}:"]
    inner = [frame for frame in dict.fromkeys(case.frames) if frame != case.place]
    places = {case.place, *(inner[-frames:] if frames else [])}
    for place in dict.fromkeys([*([] if case.place in case.frames else [case.place]), *case.frames]):
        if place and place in places:
            lines.append(_located(place, source_line))
    said = case.message.split("\n") if case.message else []
    lines += _first(said, message_lines)
    for label, value in (("expected", case.expected), ("actual", case.actual)):
        if value is not None:
            lines += _first(f"{label}: {value}".split("\n"), message_lines)
    if case.printed and frames:
        lines += [f"printed: {line}" for line in case.printed.split("\n")]
    return [_cut(lines[0]), *(f"  {_cut(line)}" for line in lines[1:])]


def _squeezed(case: Case, source_line: SourceLine, room: int) -> str:
    """The first failure is shown even if only a part of it fits."""
    for message_lines, frames in ((6, FRAMES), (3, 1), (1, 1), (1, 0)):
        lines = _lines(case, source_line, message_lines, frames)
        if len("\n".join(lines)) <= room:
            break
    while lines and len("\n".join(lines)) > room:
        lines.remove(max(lines[1:] or lines, key=len))
    return "\n".join(lines)


def _located(place: Place, source_line: SourceLine) -> str:
    is_real = place.line and not place.path.startswith("<")
    source = source_line(place.path, place.line).strip() if is_real else ""
    number = f":{place.line}" if place.line else ""
    function = f" in {place.function}" if place.function.isidentifier() else ""
    return f"{place.path}{number}{function}" + (f": {source}" if source else "")


def _first(lines: list[str], count: int) -> list[str]:
    return lines if len(lines) <= count + 1 else [*lines[:count], f"({len(lines) - count} more lines)"]


def _cut(line: str) -> str:
    """At a space where there is one, so that half of a secret is not left."""
    if len(line) <= LONG_LINE:
        return line
    start = line[: LONG_LINE - 2]
    space = start.rfind(" ")
    return f"{start[:space] if space > LONG_LINE // 2 else start} …"


def _names(names: list[str], room: int) -> str:
    fitting = ""
    for count in range(1, len(names) + 1):
        more = f"; and {len(names) - count} more" if count < len(names) else ""
        line = f"Also failing: {'; '.join(names[:count])}{more}\n"
        if len(line) > room:
            break
        fitting = line
    return fitting


def _counts(run: Run) -> str:
    unloaded = sum(case.loading for case in run.failures)
    counts = (
        (unloaded, "did not load"),
        (len(run.failures) - unloaded, "failed"),
        (run.passed, "passed"),
        (run.skipped, "skipped"),
    )
    said = ", ".join(f"{count} {word}" for count, word in counts if count) or "No test failed"
    return f"{said}." if run.finished else f"{said}. The run ended early."
