"""A Jupyter notebook as the model reads and edits it: its cells, without the JSON and the images."""

import json
import re
from typing import Any

from pydantic import BaseModel, ValidationError

from miniagent.toolbox.edit_plan import EditPlan, plan_edit
from miniagent.toolbox.tool import ToolError

MAX_BYTES = 64 * 2**20
OUTPUT_CHARACTERS = 2000  # of one output

_Lines = str | list[str]
_INLINE_IMAGE = re.compile(r"data:(image/[\w+.-]+);base64,[\w+/=]+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class _Output(BaseModel):
    text: _Lines = ""
    data: dict[str, Any] = {}
    traceback: list[str] = []


class _Cell(BaseModel):
    cell_type: str
    source: _Lines
    outputs: list[_Output] = []
    attachments: dict[str, Any] | None = None


class _Notebook(BaseModel):
    cells: list[_Cell]


def cells_as_text(data: bytes) -> str | None:
    """None when it is no notebook, as in the middle of a merge."""
    cells = _cells(data.decode("utf-8-sig", errors="replace"))
    if cells is None:
        return None
    parts = []
    for number, cell in enumerate(cells, 1):
        parts += [f"[cell {number}: {cell.cell_type}]", _INLINE_IMAGE.sub(r"[\1]", _joined(cell.source))]
        parts += [f"[attached image: {name}]" for name in cell.attachments or ()]
        if cell.outputs:
            parts += [f"[output of cell {number}]", *map(_output_text, cell.outputs)]
    return "".join(part.removesuffix("\n") + "\n" for part in parts if part)


def plan_cell_edit(path: str, text: str, old: str, new: str) -> EditPlan | None:
    """An edit of the one cell whose source holds `old`. None when the text is no notebook."""
    cells = _cells(text.removeprefix("\ufeff"))
    if cells is None:
        return None
    sources = [_joined(cell.source) for cell in cells]
    quoted = " ".join(old.split())
    holding = [place for place, source in enumerate(sources) if quoted in " ".join(source.split())]
    if len(holding) > 1:
        numbers = f"{holding[0] + 1} and {holding[1] + 1}"
        raise ToolError(
            f"old_string occurs more than once (cells {numbers}). Nothing changed: quote more lines"
        )
    if not holding:
        return _plan_json_edit(path, text, old, new)
    (place,) = holding
    plan = plan_edit(f"{path} (cell {place + 1})", sources[place], old, new)  # a cell is no JSON file
    notebook = json.loads(text.removeprefix("\ufeff"))
    is_list = isinstance(cells[place].source, list)
    notebook["cells"][place]["source"] = plan.text.splitlines(keepends=True) if is_list else plan.text
    return plan._replace(text=_in_style_of(text, notebook), report=f"Edited cell {place + 1} of {path}.")


def _plan_json_edit(path: str, text: str, old: str, new: str) -> EditPlan:
    """The model may have seen the JSON itself, through a command."""
    if old not in text:
        raise ToolError(
            "old_string is not in any cell. Nothing changed: quote lines from the source of one cell"
        )
    plan = plan_edit(path, text, old, new)
    if _cells(plan.text.removeprefix("\ufeff")) is None:
        raise ToolError(f"that would leave {path} an invalid notebook. Nothing changed")
    return plan


def _in_style_of(text: str, notebook: Any) -> str:
    indent = re.match(r"\ufeff?\{\r?\n([ \t]*)", text)
    written = json.dumps(
        notebook, indent=indent[1] if indent else None, ensure_ascii=text.isascii() and "\\u" in text
    )
    if "\r\n" in text:
        written = written.replace("\n", "\r\n")
    return text[: text.index("{")] + written + text[text.rindex("}") + 1 :]


def _cells(text: str) -> list[_Cell] | None:
    try:
        return _Notebook.model_validate_json(text).cells
    except ValidationError:
        return None


def _output_text(output: _Output) -> str:
    images = [f"[{kind}]" for kind in output.data if kind.startswith("image/")]
    plain = output.data.get("text/plain", "")
    text = _joined(output.text) + _joined(plain) + _COLOUR.sub("", "\n".join(output.traceback))
    if len(text) > OUTPUT_CHARACTERS:
        half = OUTPUT_CHARACTERS // 2
        # At line ends, so that no secret is cut in two before it is masked.
        start, end = text[:half].rpartition("\n")[0], text[-half:].partition("\n")[2]
        text = f"{start}\n[{len(text) - len(start) - len(end):,} characters not shown]\n{end}"
    parts = [part for part in (text.strip("\n"), *images) if part]
    return "\n".join(parts or (f"[{kind}]" for kind in output.data))


def _joined(lines: Any) -> str:
    return "".join(map(str, lines)) if isinstance(lines, list) else str(lines)
