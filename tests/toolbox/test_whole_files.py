"""A model's own `write_file`, and an edit that gives a whole function for a part of it."""

import pytest

from miniagent.toolbox.aliases import normalise
from miniagent.toolbox.edit_plan import plan_edit
from miniagent.toolbox.schema import SCHEMAS
from miniagent.toolbox.tool import ToolError
from tests.support import call

LONG = "".join(f"value_{number} = {number}\n" for number in range(20))


@pytest.fixture
def write(toolbox):
    def write_file(path, content):
        return toolbox.run(normalise(call("write_file", path=path, content=content)), 1).message.content

    return write_file


def test_a_file_that_the_model_made_can_be_written_anew(project, use, write):
    assert write("a.py", "x = 1\n") == "Created a.py."
    use("edit_file", path="a.py", old_string="1", new_string="2")
    assert write("a.py", "y = 3\n") == "Replaced all of a.py."
    assert (project / "a.py").read_text() == "y = 3\n"
    assert "overwrite" not in SCHEMAS["edit_file"]["properties"]


def test_a_file_that_it_has_read_keeps_its_line_endings_and_mark(project, use, write):
    (project / "a.py").write_bytes(b"\xef\xbb\xbfx = 1\r\ny = 2\r\n")
    use("read_file", path="a.py")
    write("a.py", "x = 5\nz = 6\n")
    assert (project / "a.py").read_bytes() == b"\xef\xbb\xbfx = 5\r\nz = 6\r\n"


@pytest.mark.parametrize("case", ["unread", "read in part", "changed since", "not UTF-8", "masked"])
def test_text_that_it_has_not_seen_is_never_overwritten(project, use, write, case):
    file = project / (".env" if case == "masked" else "a.txt")
    file.write_bytes(b"caf\xe9\n" if case == "not UTF-8" else b"API_TOKEN=q8Zr2LxV9wKp4TnB7\ntwo\n")
    if case != "unread":
        use("read_file", path=file.name, limit=1 if case == "read in part" else 0)
    if case == "changed since":
        file.write_text("the user's new work\n")
    before = file.read_bytes()
    assert "have not read the whole" in write(file.name, "gone\n")
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("value_3 = 30\n", "would be lost"),
        ("# ... rest unchanged\n", "in place of code"),
        (f"{LONG}(", "syntax"),
    ],
)
def test_a_part_or_broken_code_is_not_taken_for_the_whole(project, use, write, new, cause):
    (project / "a.py").write_text(LONG)
    use("read_file", path="a.py")
    assert cause in write("a.py", new)
    assert (project / "a.py").read_text() == LONG


def test_an_empty_quotation_still_never_overwrites(project, use, write):
    write("a.py", "x = 1\n")
    assert "only creates" in use("edit_file", path="a.py", old_string="", new_string="import os\n")


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "after"),
    [
        (
            "a.py",
            'def f(x):\r\n    """Doc."""\r\n    pass\r\n\r\ny = 1\r\n',
            "pass",
            'def f(x):\n    """Doc."""\n    return x',
            'def f(x):\r\n    """Doc."""\r\n    return x\r\n\r\ny = 1\r\n',
        ),
        (
            "a.py",
            "class A:\n    def f(self):\n        x = 1\n        return x\n",
            "        x = 1",
            "def f(self):\n    x = 2\n    return x\n",
            "class A:\n    def f(self):\n        x = 2\n        return x\n",
        ),
        (
            "a.js",
            "export function f() {\n  return 0;\n}\n",
            "return 0;",
            "export function f() {\n  return 1;\n}",
            "export function f() {\n  return 1;\n}\n",
        ),
        (
            "a.py",
            "def f():\n    pass\n",
            "    pass",
            "    def inner():\n        pass",
            "def f():\n    def inner():\n        pass\n",
        ),
    ],
)
def test_a_whole_function_in_place_of_its_body_replaces_the_function(path, text, old, new, after):
    assert plan_edit(path, text, old, new).text == after


def test_unless_lines_that_were_not_quoted_would_be_lost():
    with pytest.raises(ToolError, match=r"(?s)would go inside that definition.*check\(x\)"):
        plan_edit("a.py", "def f(x):\n    check(x)\n    return 0\n", "return 0", "def f(x):\n    return x")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a: port 1\nb: port 1\n", "either\na: port 1\nor\nb: port 1"),
        ("[a]\nport 1\n[b]\nport 1\n", "either\n[a]\nport 1\nor\n[b]\nport 1"),
        ("port 1, port 1\n", "whole line:\nport 1, port 1"),
    ],
)
def test_a_quotation_that_fits_twice_is_shown_both_places(text, shown):
    with pytest.raises(ToolError) as refusal:
        plan_edit("a.txt", text, "port 1", "port 2")
    assert str(refusal.value).endswith(shown)
