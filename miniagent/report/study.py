"""A study's report: tables that the terminal shows too, and a page that links to a page for each pair."""

from collections.abc import Sequence
from html import escape
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.report.page import page
from miniagent.report.viewer import render
from miniagent.trace.store import read_trace
from miniagent.workspace.files import write_atomically

LEGEND = {
    "paired": "Each task is begun once, without compaction (phase A), and continued twice from there: "
    "with the full history (PRE), and with the history as an arm compacts it (POST). "
    "Damage is a task that passes with the full history and fails with the compacted one. "
    "Rescue is the reverse. "
    "Each must show on two of three seeds, and is noise otherwise. "
    "Retention is the share of the history's details in the first request. ",
    "run": "An arm is a strategy with its settings. A task is solved when its check passes. ",
}
MEANS = (
    "Costs are means for a run: tokens as the server reported them, prefill estimated for a one-slot cache."
)
VERDICTS = ("preserved", "damage", "rescue", "both-fail", "noise", "error")
NO_FIGURE = "-"
_COST_FORMS = {"retention": ".0%", "turns": ".1f", "compactions": ".1f"}
REPORT = "report.html"
_LEADS = {
    "paired": "Does compaction break tasks? Each task was begun once, and then continued twice from the same "
    "point: with its full history, and with a compacted one.",
    "run": "Each task was run from its start under each arm. It is solved when its check passes.",
}
_COMMON_TERMS = {
    "Arm": "A strategy with its settings. So ledger@4000 is the strategy ledger at a budget of 4,000 tokens.",
    "95% interval": "Where the true rate probably lies. Arms whose intervals overlap cannot be ranked.",
    "Prefill": "The prompt tokens that the server has to read because they are not in its cache.",
}
_PAIRED_TERMS = {
    "Phase A": "The first steps of a task, run once and without compaction. --lead-steps sets how many.",
    "Full history (PRE)": "The task goes on from there with everything that happened in phase A.",
    "Compacted (POST)": "The task goes on from the same point, with what an arm keeps of that history.",
    "Preserved, both-fail": "Both runs of the pair passed the task's check, or neither did.",
    "Damage": "Only the full history passed. The rate is out of the tasks that pass with the full history.",
    "Rescue": "Only the compacted history passed. The rate is out of the tasks that the full one fails.",
    "Noise": "Damage and rescue are tried again on two more seeds. What shows on only one of three is noise.",
    "Retention": "The share of phase A's details, such as paths and errors, in the first request.",
}
_COLOURS = {"preserved": "good", "damage": "bad", "error": "warning"}


class Table(NamedTuple):
    title: str
    columns: list[str]  # one that starts with ">" is aligned right
    rows: list[list[str]]


def tables(report: Json) -> list[Table]:
    if report["study"] == "run":
        return [_tasks_solved(report["arms"])]
    if not _has_pairs(report):
        return []
    return [_damage_and_cost(report), _pairs(report["arms"])]


def _has_pairs(report: Json) -> bool:
    return any(task["arms"] for task in report["tasks"].values())


def _right(*names: str) -> list[str]:
    return [f">{name}" for name in names]


def _tasks_solved(arms: dict[str, Json]) -> Table:
    costs = ("turns", "compactions", "tokens", "prefill")
    rows = [
        [label, *_rate(arm["solved"]), str(arm["errors"]), *_costs(arm, *costs)]
        for label, arm in arms.items()
    ]
    return Table("Tasks solved", ["arm", *_right("solved", "95% interval", "errors", *costs)], rows)


def _damage_and_cost(report: Json) -> Table:
    costs = ("retention", "tokens", "prefill")
    rows = [
        [label, *_rate(arm["damage"]), _rate(arm["rescue"])[0], *_costs(arm, *costs)]
        for label, arm in report["arms"].items()
    ]
    rows.append(["full history", "", "", "", *_costs(report["pre"], *costs)])
    return Table("Damage and cost", ["arm", *_right("damage", "95% interval", "rescue", *costs)], rows)


def _pairs(arms: dict[str, Json]) -> Table:
    rows = [[label, *(str(arm["verdicts"][kind]) for kind in VERDICTS)] for label, arm in arms.items()]
    return Table("Pairs", ["arm", *_right(*VERDICTS)], rows)


def remarks(report: Json) -> list[str]:
    if report["study"] == "run":
        return list(report["notes"])
    found, solved = list(report["notes"]), report["solved_in_phase_a"]
    if solved and not _has_pairs(report):
        found.append(
            f"Nothing was compared: phase A solved {', '.join(solved)} before the history was compacted. "
            "Stop it sooner with a lower --lead-steps (for a fork, an earlier --turn), and a new --out."
        )
    elif solved:
        found.append(
            f"Solved in phase A, so not compared: {', '.join(solved)}. "
            "A lower --lead-steps would stop it sooner."
        )
    if _nothing_could_be_damaged(report):
        found.append(
            "No task passed with the full history, so compaction had nothing to damage. "
            "Allow more --steps, or use easier tasks or a stronger model."
        )
    return found


def _nothing_could_be_damaged(report: Json) -> bool:
    arms = report["arms"].values()
    return any(arm["rescue"]["of"] for arm in arms) and not any(arm["damage"]["of"] for arm in arms)


def _rate(rate: Json) -> list[str]:
    if not rate["of"]:
        return [NO_FIGURE, NO_FIGURE]
    low, high = rate["interval"]
    return [f"{rate['count']} of {rate['of']}", f"{low:.0%} to {high:.0%}"]


def _costs(costs: Json, *names: str) -> list[str]:
    return [
        NO_FIGURE if costs[name] is None else format(costs[name], _COST_FORMS.get(name, ",.0f"))
        for name in names
    ]


def write_page(report: Json, folder: Path) -> Path:
    paired = report["study"] == "paired"
    title = f"{'Paired continuation' if paired else 'Whole tasks'}: {report['model']}"
    warnings = "".join(f'<p class="warning">{escape(note)}</p>' for note in remarks(report))
    lead = f"<p>{_LEADS[report['study']]}</p>"
    parts = [f'<header><p class="brand">miniagent</p><h1>{escape(title)}</h1>{lead}{warnings}</header>']
    for table in tables(report):
        parts.append(_section(table._replace(rows=[[escape(cell) for cell in row] for row in table.rows])))
    parts.append(_section(_paired_tasks(report, folder) if paired else _whole_tasks(report, folder)))
    if report["errors"]:
        rows = [[escape(name), escape(cause)] for name, cause in report["errors"].items()]
        parts.append(_section(Table("Errors", ["run", "cause"], rows)))
    parts.append(_glossary(_PAIRED_TERMS | _COMMON_TERMS if paired else _COMMON_TERMS))
    write_atomically(folder / REPORT, page(title, "".join(parts), assets=["wide.js"]).encode(), 0o600)
    return folder / REPORT


def _section(table: Table) -> str:
    """The rows are HTML already."""
    kinds = [' class="number"' if name.startswith(">") else "" for name in table.columns]

    def row(tag: str, cells: Sequence[str]) -> str:
        inner = "".join(f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{inner}</tr>"

    head = row("th", [escape(name.removeprefix(">")) for name in table.columns])
    body = "".join(row("td", cells) for cells in table.rows)
    grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<section><h2>{table.title}</h2><div class="wide">{grid}</div></section>'


def _glossary(terms: dict[str, str]) -> str:
    rows = "".join(f"<dt>{term}</dt><dd>{escape(meaning)}</dd>" for term, meaning in terms.items())
    return f'<section><h2>What the words mean</h2><dl>{rows}</dl><p class="muted">{MEANS}</p></section>'


def _whole_tasks(report: Json, folder: Path) -> Table:
    rows = []
    for name, task in report["tasks"].items():
        row = [escape(name)]
        for label in report["arms"]:
            links = [_link(folder, _result(run), [(f"{name}, {label}", run)]) for run in task["arms"][label]]
            row.append(f'<div class="pairs">{"".join(links)}</div>')
        rows.append(row)
    return Table("Each task", ["task", *report["arms"]], rows)


def _paired_tasks(report: Json, folder: Path) -> Table:
    rows = []
    for name, task in report["tasks"].items():
        lead = task["phase_a"]
        words = "error" if lead["error"] else "solved it" if lead["passed"] else "not solved yet"
        link = _link(folder, words, [(f"{name}, phase A", lead)])
        squares = [_square(folder, name, label, task["arms"].get(label)) for label in report["arms"]]
        rows.append([escape(name), f'<div class="pairs">{link}</div>', *squares])
    return Table("Each task", ["task", "phase A", *report["arms"]], rows)


def _square(folder: Path, task: str, label: str, square: Json | None) -> str:
    if square is None:
        return '<span class="muted">not compared</span>'
    links = [
        _link(
            folder,
            f"{number}. full history {_result(pair['pre'])}, compacted {_result(pair['post'])}",
            [("Full history", pair["pre"]), (f"Compacted by {label}", pair["post"])],
            heading=f"{task}, pair {number}: {pair['class']}",
        )
        for number, pair in enumerate(square["seeds"], 1)
    ]
    verdict = square["verdict"]
    return f'<b class="{_COLOURS.get(verdict, "")}">{verdict}</b><div class="pairs">{"".join(links)}</div>'


def _result(run: Json) -> str:
    if run["error"]:
        return "had an error"
    return {True: "passed", False: "failed", None: "ran"}[run["passed"]]


def _link(folder: Path, words: str, runs: Sequence[tuple[str, Json]], heading: str = "") -> str:
    """Write the viewer's page for some runs, beside the last one's trace, and link to it."""
    try:
        traces = [(name, read_trace(folder / run["trace"])) for name, run in runs]
    except MiniagentError:  # the run failed before it had a trace
        return f'<div class="muted">{words}</div>'
    address = PurePosixPath(runs[-1][1]["trace"]).with_suffix(".html")
    back = "../" * len(address.parent.parts) + REPORT
    text = render(traces, heading=heading, back=back, unasked_what_ifs=False)
    write_atomically(folder / address, text.encode(), 0o600)
    return f'<a href="{quote(str(address))}">{words}</a>'
