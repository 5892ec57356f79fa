"""A study's report as tables, which the terminal and the HTML page both show, and that page."""

from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from miniagent.history.messages import Json
from miniagent.report.page import page
from miniagent.report.viewer import render
from miniagent.trace.store import read_trace
from miniagent.workspace.files import write_atomically

LEGEND = {
    "paired": "Damage is over the tasks that PRE passed, and rescue over those that it failed. "
    "Each stands at two of three seeds, and is noise otherwise. "
    "Retention is the share of the history's details in the first request. ",
    "run": "A task is solved when its check passes. ",
}
MEANS = (
    "Costs are means for a cell: tokens as the server reported them, prefill estimated for a one-slot cache."
)


class Table(NamedTuple):
    title: str
    columns: list[str]  # one that starts with ">" is aligned right
    rows: list[list[str]]


def tables(report: Json) -> list[Table]:
    arms: dict[str, Json] = report["arms"]
    if report["study"] == "run":
        columns = [
            "arm",
            ">solved",
            ">95% interval",
            ">errors",
            ">turns",
            ">compactions",
            ">tokens",
            ">prefill",
        ]
        rows = [
            [
                label,
                *_rate(arm["solved"]),
                str(arm["errors"]),
                *_costs(arm, "turns", "compactions", "tokens", "prefill"),
            ]
            for label, arm in arms.items()
        ]
        return [Table("Tasks solved", columns, rows)]
    costs, kinds = (
        ("retention", "tokens", "prefill"),
        ("preserved", "damage", "rescue", "both-fail", "noise", "error"),
    )
    rows = [
        [label, *_rate(arm["damage"]), _rate(arm["rescue"])[0], *_costs(arm, *costs)]
        for label, arm in arms.items()
    ]
    return [
        Table(
            "Damage and cost",
            ["arm", ">damage", ">95% interval", ">rescue", *(f">{name}" for name in costs)],
            [*rows, ["PRE", "", "", "", *_costs(report["pre"], *costs)]],
        ),
        Table(
            "Pairs",
            ["arm", *(f">{kind}" for kind in kinds)],
            [[label, *(str(arm["verdicts"][kind]) for kind in kinds)] for label, arm in arms.items()],
        ),
    ]


def remarks(report: Json) -> list[str]:
    solved = report.get("solved_in_phase_a")
    return [
        *report["notes"],
        *([f"Solved in phase A, so not paired: {', '.join(solved)}."] if solved else []),
    ]


def _rate(rate: Json) -> list[str]:
    if not rate["of"]:
        return ["0 of 0", "-"]
    return [f"{rate['count']} of {rate['of']}", "{:.0%} to {:.0%}".format(*rate["interval"])]


def _costs(costs: Json, *names: str) -> list[str]:
    forms = {"retention": ".0%", "turns": ".1f", "compactions": ".1f"}
    return ["-" if costs[name] is None else format(costs[name], forms.get(name, ",.0f")) for name in names]


def write_page(report: Json, folder: Path) -> Path:
    title = f"{'Paired continuation' if report['study'] == 'paired' else 'Whole tasks'}: {report['model']}"
    body = f'<header><p class="brand">miniagent</p><h1>{escape(title)}</h1>'
    body += "".join(f'<p class="warning">{escape(note)}</p>' for note in remarks(report)) + "</header>"
    for table in tables(report):
        body += _section(table._replace(rows=[list(map(escape, row)) for row in table.rows]))
    rows = [
        [escape(name), *(_square(task, label, folder) for label in report["arms"])]
        for name, task in report["tasks"].items()
    ]
    body += _section(Table("Each task", ["task", *report["arms"]], rows))
    if errors := [[escape(name), escape(cause)] for name, cause in report["errors"].items()]:
        body += _section(Table("Errors", ["cell", "cause"], errors))
    body += f"<footer>{escape(LEGEND[report['study']] + MEANS)}</footer>"
    write_atomically(path := folder / "report.html", page(title, body).encode(), 0o600)
    return path


def _section(table: Table) -> str:
    """The rows are HTML already."""
    kinds = [' class="number"' * name.startswith(">") for name in table.columns]
    head = "".join(
        f"<th{kind}>{escape(name.lstrip('>'))}</th>" for kind, name in zip(kinds, table.columns, strict=True)
    )
    rows = "".join(
        f"<tr>{''.join(f'<td{kind}>{text}</td>' for kind, text in zip(kinds, row, strict=True))}</tr>"
        for row in table.rows
    )
    grid = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
    return f'<section><h2>{table.title}</h2><div class="wide">{grid}</div></section>'


def _link(run: Json, label: str = "") -> str:
    word = "error" if run["error"] else {True: "pass", False: "fail", None: "ran"}[run["passed"]]
    return f'<a href="{quote(run["trace"])}">{label} {word}</a>'


def _square(task: Json, label: str, folder: Path) -> str:
    if "phase_a" not in task:
        return " · ".join(map(_link, task["arms"][label]))
    if (square := task["arms"].get(label)) is None:
        return _link(task["phase_a"], "phase A")
    verdict, first = square["verdict"], square["seeds"][0]
    lines = [f"{_link(seed['pre'], 'PRE')} · {_link(seed['post'], 'POST')}" for seed in square["seeds"]]
    if first["class"] in ("damage", "rescue", "unchecked"):  # the pairs that a person will want to read
        both = Path(first["post"]["trace"]).with_suffix(".html")
        opened = [(side.upper(), read_trace(folder / first[side]["trace"])) for side in ("pre", "post")]
        write_atomically(folder / both, render(opened).encode(), 0o600)
        lines.append(f'<a href="{quote(str(both))}">side by side</a>')
    colour = {"preserved": "good", "damage": "bad", "error": "warning"}.get(verdict, "")
    return f'<b class="{colour}">{verdict}</b><div class="muted">{"<br>".join(lines)}</div>'
