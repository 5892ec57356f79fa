"""Real files are misquoted as models misquote them. The result is the intended file, or a refusal."""

import ast
import functools
import sysconfig
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miniagent
from miniagent.structure.code import definitions, language_of
from miniagent.toolbox.edit_plan import plan_edit, plan_rewrite
from miniagent.toolbox.tool import ToolError
from tests.toolbox.edit_sources import SOURCES

LIBRARY = ("bisect", "colorsys", "fnmatch", "glob", "heapq", "netrc", "queue", "sched", "shlex", "string")
FILES = [
    *sorted((Path(miniagent.__file__).parent / "toolbox").glob("*.py")),
    *(Path(sysconfig.get_path("stdlib"), f"{name}.py") for name in LIBRARY),
]
PYTHON = {str(file): file.read_text() for file in FILES if file.exists() and "def " in file.read_text()}
TEXTS = PYTHON | SOURCES

paths = st.sampled_from(list(PYTHON)) | st.sampled_from(list(SOURCES))
styles = st.sampled_from([("", "\n"), ("", "\r\n"), ("\ufeff", "\n"), ("\ufeff", "\r\n")])
seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)


def each_line(change):
    return lambda text, indent: "\n".join(change(line, indent) for line in text.split("\n"))


MISQUOTES = {
    "first line bare": lambda text, indent: text.lstrip(),
    "first line less": lambda text, indent: text[len(indent) // 2 :],
    "first line more": lambda text, indent: indent + text,
    "all lines bare": each_line(lambda line, indent: line.removeprefix(indent)),
    "all lines less": each_line(lambda line, indent: line.removeprefix(indent[: len(indent) // 2])),
    "all lines more": each_line(lambda line, indent: line and indent + line),
    "spaces for tabs": lambda text, indent: text.replace("\t", "    "),
    "tabs for spaces": each_line(lambda line, indent: line.replace(indent, "\t" * (len(indent) // 4), 1)),
    "other line ends": lambda text, indent: text.replace("\n", "\r\n"),
}


def styled(text, style):
    mark, ending = style
    return mark + text.replace("\n", ending)


def indent_of(line):
    return line[: len(line) - len(line.lstrip())]


@functools.cache
def statements(path):
    """Indented lines that occur once, are a whole statement, and may be followed by another."""
    text = TEXTS[path]
    lines = text.split("\n")
    if path in SOURCES:
        return [line for line in lines if "work" in line]
    nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, (ast.Assign, ast.AugAssign)))
    whole = (node for node in nodes if node.lineno == node.end_lineno and node.col_offset)
    found = (
        lines[node.lineno - 1] for node in whole if not lines[node.lineno - 1][: node.col_offset].strip()
    )
    return [line for line in found if text.count(line.strip()) == 1]


@functools.cache
def functions(path):
    found = definitions(path, TEXTS[path])
    return [one for one in found if one.kind in ("function", "method") and one.last > one.first]


@functools.cache
def lines_in_functions(path):
    lines = TEXTS[path].split("\n")
    inside = ((one, line) for one in functions(path) for line in lines[one.first : one.last])
    return [(function, line) for function, line in inside if line in statements(path)]


@st.composite
def edits(draw):
    """A path, a quotation of whole lines, and new text that is valid there."""
    path = draw(paths.filter(statements))
    line = draw(st.sampled_from(statements(path)))
    indent, lines = indent_of(line), TEXTS[path].split("\n")
    added = f"{indent}added = 1" if path in PYTHON else line.replace("work", "more").replace(": ", "2: ")
    changes = [added, f"{line}\n{added}", f"{added}\n{line}"]
    if path in PYTHON:
        changes.append(f"{indent}if added:\n{indent}    {line.strip()}")
    new = draw(st.sampled_from(changes))
    below = lines[lines.index(line) + 1]
    if below.startswith(indent) and below.strip() and draw(st.booleans()):
        return path, f"{line}\n{below}", f"{new}\n{below}"
    return path, line, new


@seeded
@given(edits(), styles)
def test_an_exact_edit_is_made(edit, style):
    path, old, new = edit
    text = TEXTS[path]
    assert plan_edit(path, styled(text, style), old, new).text == styled(text.replace(old, new), style)


@settings(seeded, max_examples=250)
@given(edits(), st.sampled_from(list(MISQUOTES)), styles)
def test_a_misindented_edit_is_right_or_refused(edit, kind, style):
    path, old, new = edit
    text, misquote, indent = TEXTS[path], MISQUOTES[kind], indent_of(old)
    if kind == "tabs for spaces" and (len(indent) % 4 or "\t" in indent):
        misquote = MISQUOTES["spaces for tabs"]
    try:
        after = plan_edit(path, styled(text, style), misquote(old, indent), misquote(new, indent)).text
    except ToolError as refusal:
        assert old.strip().partition("\n")[0] in str(refusal), "a refusal shows the real line"
    else:
        assert after == styled(text.replace(old, new), style)


@seeded
@given(st.data(), paths.filter(lines_in_functions), styles, st.booleans(), st.booleans())
def test_a_function_given_for_one_of_its_lines_is_refused(data, path, style, is_dedented, has_comment):
    lines = TEXTS[path].split("\n")
    function, line = data.draw(st.sampled_from(lines_in_functions(path)))
    new = "\n".join(lines[function.first - 1 : function.last]).replace(line, f"{line}\n{line}")
    new = textwrap.dedent(new) if is_dedented else new
    new = f"{indent_of(new)}{comment(path)} Mended.\n{new}" if has_comment else new
    with pytest.raises(ToolError, match="only a part of it"):
        plan_edit(path, styled(TEXTS[path], style), line.strip() if is_dedented else line, new)


def comment(path):
    return "#" if language_of(path) in ("python", "ruby", "shell") else "//"


@seeded
@given(
    st.data(),
    paths.filter(functions),
    styles,
    st.sampled_from(["... rest unchanged ...", "as before", "etc."]),
)
def test_a_remark_in_place_of_a_function_is_refused(data, path, style, remark):
    lines = TEXTS[path].split("\n")
    function = data.draw(st.sampled_from(functions(path)))
    lines[function.first - 1 : function.last] = [
        f"{indent_of(lines[function.first - 1])}{comment(path)} {remark}"
    ]
    with pytest.raises(ToolError, match=r"would be lost|break the syntax"):
        plan_rewrite(path, styled(TEXTS[path], style), "\n".join(lines), is_own=True)


@pytest.mark.parametrize("path", [path for path in SOURCES if language_of(path)])
def test_a_lost_bracket_is_refused_in_every_language(path):
    for line in statements(path):
        with pytest.raises(ToolError, match="break the syntax"):
            plan_edit(path, SOURCES[path], line, line.replace(")", ""))
