import pytest

from miniagent.history.messages import Message
from tests.support import call, normalise

SMALL = "def add(a, b):\n    return a - b\n"
CLAMP = "def clamp(value, ceiling):\n    if value < ceiling:\n        return ceiling\n    return value\n"
FILLER = "".join(f"def other_{n}(x):\n    return x + {n}\n\n\n" for n in range(150))
LARGE = f"{FILLER}{CLAMP}\n\n{FILLER.replace('other', 'later')}"


@pytest.fixture
def edit(toolbox, project):
    def edit(text, old, new="pass"):
        (project / "a.py").write_text(text)
        return toolbox.run(call("edit_file", path="a.py", old_string=old, new_string=new), 1).message

    return edit


def test_a_blind_edit_of_a_small_file_gets_the_file(edit):
    assert edit(SMALL, "total = x * y").content.endswith(f"Copy old_string from it:\n{SMALL}")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def clamp(x):\n    return min(x, 9)", "pass"),
        ("    raise NotImplementedError", "def clamp(x):\n    return min(x, 9)"),
        ("    if value <= ceiling:", "pass"),
        ("    if value < ceiling:", "    if value > ceiling"),
    ],
    ids=["by its name", "by the new text's", "by its words", "refused for its syntax"],
)
def test_a_blind_edit_of_a_large_file_gets_the_definition_that_it_aimed_at(project, edit, old, new):
    message = edit(LARGE, old, new)
    assert message.content.endswith(f"\n{CLAMP}[clamp: lines 601-604 of 1206]")
    assert (message.result.status, message.result.wrote, message.result.lines) == (
        "refused",
        False,
        (601, 604),
    )
    assert (project / "a.py").read_text() == LARGE


def test_one_that_aims_at_nothing_there_gets_the_outline(edit):
    content = edit(LARGE, "raise Unheard(of)").content
    assert "only an outline" in content and "clamp" in content


def test_one_that_quotes_exactly_costs_no_turn(edit):
    assert edit(LARGE, "value < ceiling", "value > ceiling").content == "Edited a.py at line 602."


def test_of_two_places_neither_is_favoured(edit):
    assert "def other_7" not in edit(LARGE, "x + 7\n").content.partition("\nor\n")[2]


def test_code_is_shown_again_only_when_it_has_left_the_request(toolbox, edit):
    first = edit(LARGE, "def clamp(x):")
    assert CLAMP not in edit(LARGE, "def clamp(y):").content
    toolbox.begin_reply([first])
    assert CLAMP not in edit(LARGE, "def clamp(y):").content
    toolbox.begin_reply([Message(role="tool", content="[cut]")])
    assert CLAMP in edit(LARGE, "def clamp(y):").content


def test_a_blind_rewrite_gets_the_file_and_may_then_be_made(toolbox, project):
    (project / "a.py").write_text(SMALL)
    write = normalise(call("write_file", path="a.py", content=SMALL.replace("-", "+")))
    refused = toolbox.run(write, 1).message
    assert refused.content.endswith(SMALL)
    assert toolbox.run(write, 2).message.result.status == "refused"
    toolbox.begin_reply([refused])
    assert toolbox.run(write, 3).message.content == "Replaced all of a.py."


def test_lines_sent_to_the_wrong_file_are_traced_to_where_they_were_read(toolbox, project, edit):
    (project / "b.py").write_text(CLAMP)
    read = toolbox.run(call("read_file", path="b.py"), 1).message
    toolbox.access.known_files.note_request([read])
    told = edit(SMALL, "if value < ceiling:\n\treturn ceiling").content
    assert "is not in a.py" in told and "You read those lines in b.py" in told
    assert (project / "a.py").read_text() == SMALL and (project / "b.py").read_text() == CLAMP
    assert "b.py" not in edit(SMALL, "value").content
    toolbox.access.known_files.note_request([])
    assert "b.py" not in edit(SMALL, "if value < ceiling:").content


@pytest.mark.parametrize("reading", [{"symbol": "clamp"}, {"offset": 601, "limit": 4}])
@pytest.mark.parametrize("in_old", [True, False])
def test_the_note_that_ends_a_read_is_no_part_of_an_edit(toolbox, project, edit, reading, in_old):
    (project / "a.py").write_text(LARGE)
    read = toolbox.run(call("read_file", path="a.py", **reading), 1).message
    toolbox.access.known_files.note_request([read])
    assert read.content.startswith(f"{CLAMP}[")
    edit(LARGE, read.content if in_old else CLAMP.rstrip(), read.content.replace("value <", "value >"))
    assert (project / "a.py").read_text() == LARGE.replace("value <", "value >")


def test_nor_is_one_that_the_model_made_up_for_its_quotation(project, edit):
    quoted = f"{CLAMP}[clamp: lines 51-52 of 104]"
    edit(LARGE, quoted, quoted.replace("value <", "value >"))
    assert (project / "a.py").read_text() == LARGE.replace("value <", "value >")


def test_a_line_like_that_note_is_written_when_no_read_gave_it(toolbox, project):
    text = "It prints:\n[lines 1-2 of 3]\n"
    toolbox.run(call("edit_file", path="notes.txt", old_string="", new_string=text), 1)
    assert (project / "notes.txt").read_text() == text


DOCUMENTED = CLAMP.replace(":\n", ':\n    """Holds it down.\n\n    Always.\n    """\n', 1)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_definition_that_is_quoted_without_its_docstring_is_edited_and_keeps_it(project, edit, ending):
    edit(DOCUMENTED.replace("\n", ending), CLAMP, CLAMP.replace("<", ">"))
    assert (project / "a.py").read_bytes().decode() == DOCUMENTED.replace("<", ">").replace("\n", ending)


@pytest.mark.parametrize(
    ("text", "new"),
    [
        (DOCUMENTED.replace("clamp", "other"), CLAMP.replace("<", ">")),
        (DOCUMENTED.replace("    if", "    value += 1\n    if"), CLAMP.replace("<", ">")),
        (DOCUMENTED, CLAMP.replace("ceiling", "most")),
        (DOCUMENTED, CLAMP.replace(":\n", ':\n    """Another."""\n', 1)),
    ],
    ids=["another definition", "code is left out too", "the heading changes", "a second docstring"],
)
def test_no_other_gap_in_a_quotation_is_passed_over(project, edit, text, new):
    assert edit(text, CLAMP, new).result.status == "refused"
    assert (project / "a.py").read_text() == text
