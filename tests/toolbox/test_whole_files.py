"""A model's own `write_file`, and new files."""

import pytest

from miniagent.history.messages import Message
from miniagent.toolbox.edit_plan import plan_edit, plan_rewrite
from miniagent.toolbox.tool import ToolError
from tests.support import SCHEMAS, call, normalise

LONG = "".join(f"value_{number} = {number}\n" for number in range(20))


@pytest.fixture
def use(use, toolbox):
    """Each result is then in the request that the next call answers."""

    def call_and_send(name, **arguments):
        result = use(name, **arguments)
        toolbox.begin_reply([Message(role="tool", content=result)])
        return result

    return call_and_send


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
    write("a.py", "x = 1\nz = 6\n")
    assert (project / "a.py").read_bytes() == b"\xef\xbb\xbfx = 1\r\nz = 6\r\n"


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


@pytest.mark.parametrize("sent", [None, "one\n[cut]"], ids=["in the same reply", "cut by a compaction"])
def test_a_read_counts_only_while_the_model_has_it_whole(project, toolbox, write, sent):
    (project / "a.txt").write_text("one\ntwo\n")
    toolbox.run(call("read_file", path="a.txt"), 1)
    if sent:
        toolbox.begin_reply([Message(role="tool", content=sent)])
    assert "have not read the whole" in write("a.txt", "gone\n")


@pytest.mark.parametrize("old", ["url =", "url = nothing like it"])
def test_a_refusal_never_shows_a_part_of_a_secret(project, use, old):
    secret = "ghp_" + "q8Zr2LxV9wKp4TnB7" * 2 + "Aa"
    (project / "a.txt").write_text("".join(f"url = {' ' * pad}{secret}\n" for pad in (170, 270)))
    assert secret[:12] not in use("edit_file", path="a.txt", old_string=old, new_string="x")


@pytest.mark.parametrize("new", ["port: 2\n", "user: me\nmode: fast\nlog: on\n"], ids=["to change", "to add"])
def test_nor_is_a_part_of_a_small_file_of_the_users(project, use, write, new):
    (project / "a.yaml").write_text("host: db\nport: 1\nname: shop\n")
    use("read_file", path="a.yaml")
    assert "would be lost" in write("a.yaml", new)


def test_an_empty_quotation_still_never_overwrites(project, use, write):
    write("a.py", "x = 1\n")
    assert "only creates" in use("edit_file", path="a.py", old_string="", new_string="import os\n")


THREE = "def a():\n    return 1\n\n\ndef b():\n    x = 2\n    return x\n\n\ndef c():\n    return 3\n"
WITHOUT_C = THREE.partition("def c")[0] + "def d():\n    y = 4\n    return y\n\n\n"


@pytest.mark.parametrize(
    "remark",
    [
        "# ... rest of the file unchanged ...",
        "# c stays",
        "# der Rest bleibt",
        "...",
        '"""The rest is unchanged."""',
    ],
)
@pytest.mark.parametrize("is_own", [True, False])
def test_a_remark_in_place_of_a_definition_is_refused_though_the_file_grows(remark, is_own):
    with pytest.raises(ToolError, match="`c` would be lost"):
        plan_rewrite("a.py", THREE, f"{WITHOUT_C}{remark}\n", is_own=is_own)


@pytest.mark.parametrize("body", ["...", "pass  # unchanged", "# same as before\n    pass"])
def test_so_is_one_in_place_of_a_body(body):
    new = THREE.replace("x = 2\n    return x", body) + "\n\ndef d():\n    y = 4\n    return y\n"
    with pytest.raises(ToolError, match="in place of code"):
        plan_rewrite("a.py", THREE, new, is_own=True)


def test_so_is_one_in_place_of_lines_that_define_nothing():
    with pytest.raises(ToolError, match="in place of code"):
        plan_rewrite("a.py", f"{THREE}a()\n", f"{THREE}x = 1\n# the remaining code stays\n", is_own=True)


def test_a_write_may_drop_a_definition_and_is_told_so():
    assert plan_rewrite("a.py", THREE, WITHOUT_C, is_own=False).report.endswith("no longer defines `c`.")


def test_a_renamed_definition_is_not_lost():
    new = THREE.replace("def b", "# The same as a, doubled.\ndef twice")
    assert plan_rewrite("a.py", THREE, new, is_own=False).report == "Replaced all of a.py."


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("NOTES.md", r"# Notes\n\n- it's one\n- it's two\n"),
        ("a.txt", r"one\ntwo"),
        ("a.py", r"# A script.\nprint('a\n')"),
        ("a.py", r"import os\nprint(os.name)" + "\n"),
        ("a.sh", r"#!/bin/sh\necho hi\n"),
        ("a.json", r'{\n  "a": 1\n}'),
        (".gitignore", r"dist\r\nbuild\r\n"),
    ],
)
def test_a_file_with_escaped_line_breaks_is_not_made(path, text):
    with pytest.raises(ToolError, match="real line breaks"):
        plan_edit(path, None, "", text)


def test_nor_are_they_put_into_a_file():
    with pytest.raises(ToolError, match="real line breaks"):
        plan_edit("a.md", "# A\ntext\n", "# A", r"# A\n\nMore.")
    with pytest.raises(ToolError, match="real line breaks"):
        plan_rewrite("a.md", "# A\n", r"# A\n\nMore.", is_own=True)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", r'print("é\nb\n", r"\n", f"{1}\n")'),
        ("a.js", r"export const lines = (s) => s.split(/\r?\n/).join(`\n`);"),
        ("a.sh", r"""printf 'a\nb\n' "c\n" $'\n'"""),
        ("a.c", r"""char *a = "a\n", b = '\n';"""),
        ("a.json", r'{"a": "b\nc\n"}'),
        ("a.md", r"Lines end in \n, or in `\r\n`."),
        ("a.md", "Two lines:\n" + r"a\nb\nc"),
        ("a.bat", r"cd C:\new\notes"),
        ("a.tex", r"\newpage\noindent"),
    ],
)
def test_an_honest_backslash_n_is_left_alone(path, text):
    assert plan_edit(path, None, "", text).text == text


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
