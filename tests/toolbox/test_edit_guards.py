import pytest

from miniagent.toolbox.edit_plan import plan_edit
from miniagent.toolbox.tool import ToolError

FUNCTIONS = "".join(f"def f{number}():\n    return {number}\n\n" for number in range(25))
FIRST = "def f0():\n    return 100\n"


@pytest.mark.parametrize(
    "comment",
    [
        "# ... rest of the functions unchanged",
        "# The other functions remain the same",
        "// ... existing code ...",
        "/* rest of file */",
        "<!-- unchanged -->",
        "# (remaining functions omitted for brevity)",
        "...",
        "# f1 to f24 unchanged",
        "# Other functions are not modified",
        "# etc.",
        "[snip]",
        "pass  # rest unchanged",
        "# 其余函数保持不变",
    ],
)
def test_a_comment_in_place_of_code_is_refused(comment):
    with pytest.raises(ToolError, match="would be lost"):
        plan_edit("a.txt", FUNCTIONS, FUNCTIONS, f"{FIRST}\n{comment}\n")


@pytest.mark.parametrize("new", [FIRST, f"# Only f0 is needed now.\n{FIRST}", ""])
def test_a_real_deletion_works(new):
    assert plan_edit("a.py", FUNCTIONS, FUNCTIONS, new).text == new


def test_such_a_comment_is_fine_when_nothing_is_lost():
    assert (
        "rest"
        in plan_edit("a.py", FUNCTIONS, "def f1():", "# The rest are unchanged since 2.0.\ndef f1():").text
    )


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", "def f():\n    return 1\n", "return 1", "return (1"),
        ("A.PY", "\ufeffif x:\r\n    y = 1\r\n", "    y = 1", "y = 2"),
        ("a.py", "x = 1\n", "1", '[f"{a}") for a in b]'),
        ("a.json", '{"a": 1, "b": 2}', ', "b": 2', ","),
        ("a.toml", 'a = "b"\n', '"b"', "b"),
    ],
)
def test_an_edit_that_breaks_the_syntax_is_refused(path, text, old, new):
    with pytest.raises(ToolError, match="break the syntax"):
        plan_edit(path, text, old, new)


def test_a_broken_file_can_be_mended_in_steps():
    assert plan_edit("a.py", "x = (\ny = [\n", "x = (", "x = ()").text == "x = ()\ny = [\n"


def test_a_new_file_that_does_not_parse_is_written_and_said_to_be_broken():
    assert "does not parse" in plan_edit("bad.json", None, "", "{").report


@pytest.mark.parametrize(("old", "new"), [("x = 1", "x = 1"), ("x  =  1", "x = 1")])
def test_an_edit_that_changes_nothing_is_refused(old, new):
    with pytest.raises(ToolError, match="nothing would change"):
        plan_edit("a.py", "x = 1\n", old, new)


def test_a_miss_shows_the_real_lines():
    with pytest.raises(ToolError, match="total = price \\* count"):
        plan_edit("a.py", "x = 1\ntotal = price * count\n", "total = cost * count", "total = 0")


@pytest.mark.parametrize(
    "new",
    [
        "  ...rest,",
        '"""Return a copy; the original is unchanged."""',
        "# Other errors are handled here",
        "...",
    ],
)
def test_a_small_edit_may_use_those_words(new):
    assert plan_edit("a.txt", "a\nb\nc\n", "a\nb\nc", new).text == f"{new}\n"


@pytest.mark.parametrize(
    ("path", "text", "new"),
    [("a.py", "x = 1\n", "type X = int\nx = 1"), ("web/tsconfig.json", "{}\n", "// strict\n{}")],
)
def test_what_only_our_parser_cannot_read_is_let_through(path, text, new):
    assert plan_edit(path, text, text.strip(), new).text == f"{new}\n"


def test_a_line_is_not_found_inside_longer_names():
    with pytest.raises(ToolError, match="not in the file"):
        plan_edit("a.py", "max_x = 10\n", "x = 1", "x = 2")
    assert plan_edit("a.py", "max_x = 1\nx = 1\n", "x = 1", "x = 2").text == "max_x = 1\nx = 2\n"


@pytest.mark.parametrize(("new", "is_said"), [("def f0():\n  return 0", True), ("return 0", False)])
def test_an_edit_that_was_made_before_is_said_to_be(new, is_said):
    with pytest.raises(ToolError, match="is not in the file") as refusal:
        plan_edit("a.py", FUNCTIONS, "def f0():\n    return -1", new)
    assert ("already has the new text" in str(refusal.value)) == is_said


@pytest.mark.parametrize(
    ("new", "written"),
    [
        ("y = 1\nx = y", "    y = 1\n    x = y\n"),
        ("if a:\n    x = 2\nelse:\n    x = 3", "    if a:\n        x = 2\n    else:\n        x = 3\n"),
        ("y = 1\n    x = y", "    y = 1\n    x = y\n"),
    ],
)
def test_lines_in_place_of_one_quoted_without_its_indentation_get_it(new, written):
    after, *_ = plan_edit("a.py", "def f(a):\n    x = 1\n    return x\n", "x = 1", new)
    assert after == f"def f(a):\n{written}    return x\n"


@pytest.mark.parametrize("body", ["pass", "raise NotImplementedError"])
def test_dots_may_replace_a_body_that_did_nothing(body):
    assert plan_edit("a.py", f"def f():\n    {body}\n", body, "...").text == "def f():\n    ...\n"
