"""Ways in which a note could say something false or misleading, with no workspace to look at."""

import re
from itertools import pairwise

import pytest

from miniagent import Compactor
from miniagent.wire.chat import to_wire
from tests.compaction.notes import SOURCE, buried, just_cut, note_in, request_for, section, typed
from tests.support import prose, says, step, user

FIX = {"path": "cart.py", "old_string": "amount * 2", "new_string": "amount + fee"}
FAILED = "FAILED tests/test_cart.py::test_total - assert 6 == 3\n1 failed in 0.1s"


def files_in(note):
    """The text that a note gives under each heading of a file."""
    blocks = re.split(r"^--- ", section(note, "File text"), flags=re.MULTILINE)[1:]
    return {block.partition(" (")[0]: block.partition("\n")[2] for block in blocks}


@pytest.mark.parametrize("line", ["# the list is truncated here", "note = '[3 lines cut]'"])
@pytest.mark.parametrize(
    "look", [{"name": "Read", "path": "cart.py"}, {"name": "bash", "command": "cat cart.py"}]
)
def test_an_edit_is_gone_once_a_read_shows_that_it_was_undone(look, line):
    text = f"{line}\n{SOURCE}"
    first = [*step(result=text, **look), *step("Edit", "Edited.", **FIX), *step(result=text, **look)]
    shown = section(just_cut(first), "File text")
    assert "amount * 2" in shown
    assert "fee" not in shown


@pytest.mark.parametrize(
    "command", ["cat cart.py; grep -rn total .", "grep -rn total . && cat cart.py", "cat cart.py; ls; echo x"]
)
def test_what_else_a_command_printed_is_not_part_of_a_file(command):
    note = just_cut(step("bash", f"{SOURCE}./shop.py:9:    return total(rows)", command=command))
    assert "total(rows)" in note
    assert "total(rows)" not in files_in(note).get("cart.py", "")


@pytest.mark.parametrize("gap", ["\t", "  "])
def test_line_numbers_are_not_a_files_text(gap):
    listing = "\n".join(f"{number:6}{gap}{line}" for number, line in enumerate(SOURCE.splitlines(), 1))
    assert files_in(just_cut(step("bash", listing, command="cat -n cart.py"))) == {"cart.py": SOURCE.strip()}


@pytest.mark.parametrize(
    "command",
    [
        "for f in cart.py; do sed -i 's/amount/x/' $f; done",
        "if true; then sed -i 's/amount/x/' cart.py; fi",
        "LC_ALL=C sed -i 's/amount/x/g' cart.py",
    ],
)
def test_no_old_text_is_shown_after_a_change_in_any_part_of_a_script(command):
    first = [*step("bash", SOURCE, command="cat cart.py"), *step("bash", "", command=command)]
    assert "amount" not in section(just_cut(first), "File text")


def test_a_run_is_not_given_as_its_last_line():
    output = f"{prose(30)}\n271 passed, 1 warning in 3.2s\nWarning: could not write report.json"
    assert "271 passed" in section(buried(step("bash", output, command="pytest")), "Last results")


def test_a_probe_keeps_its_finding():
    output = "loading\nrate for EUR is None\nrate for USD is 1.0\nclosing the pool\n[exit code 0]"
    assert "rate for EUR is None" in just_cut(step("bash", output, command="python probe.py"))


FRAMES = [f'  File "app/m{n}.py", line {n + 1}, in f{n}\n    return f{n + 1}(value_{n})' for n in range(30)]
OUTPUTS = {
    "two lists": "\n".join(
        [
            f"{title}:\n" + "\n".join(f"  {title}/file_{n}.py" for n in range(60))
            for title in ("added", "gone")
        ]
    ),
    "a traceback": "\n".join(["Traceback (most recent call last):", *FRAMES, "KeyError: 'price'"]),
}


@pytest.mark.parametrize("command", ["pytest", "./report", "cat a.log"])
@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_lines_that_were_not_neighbours_never_look_so(output, command):
    note, lines = just_cut(step("bash", f"{output}\n[exit code 1]", command=command)), output.split("\n")
    shown = [line.removeprefix("> ") for line in note.split("\n")]
    pairs = [pair for pair in pairwise(shown) if set(pair) <= set(lines)]
    assert pairs
    assert set(pairs) <= set(pairwise(lines))
    assert re.search(r"\[\d+ lines cut", note)


def test_an_error_comes_with_the_frame_that_raised_it():
    note = buried(step("bash", f"{OUTPUTS['a traceback']}\n[exit code 1]", command="python test_app.py"))
    assert "in f29\n>     return f30(value_29)\n> KeyError: 'price'" in note


@pytest.mark.parametrize(
    "later",
    [
        step("bash", "Successfully installed pytest", command="pip install pytest"),
        step("bash", "3 passed\n[exit code 0]", command="(cd . && pytest -q)"),
    ],
    ids=["an install", "a rerun in brackets"],
)
def test_a_missing_command_is_no_standing_result(later):
    missing = step("bash", "bash: pytest: command not found\n[exit code 127]", command="pytest -q")
    assert "not found" not in section(just_cut([*missing, *later]), "Last results")


def test_a_failure_behind_a_pipe_is_not_given_as_a_pass():
    runs = [m for n in (1, 2) for m in step("bash", f"{FAILED} {n}\n[exit code 0]", command="pytest | tail")]
    assert not re.search(r"covered by.*exit 0", just_cut(runs))


def test_a_pass_in_another_folder_ends_no_failure():
    failing = step("bash", f"{FAILED}\n[exit code 1]", command="cd api && pytest")
    note = buried([*failing, *step("bash", "3 passed\n[exit code 0]", command="cd web && pytest")])
    assert "assert 6 == 3" in section(note, "Last results")
    assert "covered by" not in note


def test_a_file_that_was_only_searched_for_is_named_only_in_that_search():
    note = just_cut(step("bash", "", command="find . -name legacy_rates.py"))
    assert [line for line in note.split("\n") if "legacy_rates.py" in line] == [
        "[14] $ find . -name legacy_rates.py"
    ]


def test_a_read_does_not_look_failed_when_a_search_after_it_matches_nothing():
    first = step("bash", f"{SOURCE}[exit code 1]", command="cat cart.py; grep -n fee cart.py")
    note = just_cut(first)
    assert "amount = sum(items)" in note
    assert not re.search("exit 1|FAILED|failed", note)


def test_files_that_touch_and_mv_made_are_listed():
    note = buried(step("bash", "", command="touch pkg/__init__.py && mv /tmp/cart.py ."))
    assert section(note, "Files that calls have changed").startswith("cart.py, pkg/__init__.py\n")


@pytest.mark.parametrize(
    ("first", "line"),
    [
        (
            step("Read", prose(30), file_path="a.txt", offset=40, limit=30),
            "read part, from line 40, of a.txt",
        ),
        (step("Read", prose(30), file_path="a.txt", limit=30), "read part, from line 1, of a.txt"),
        (
            typed(step("read_file", prose(30), path="a.txt", limit=30), path="a.txt", lines=(1, 30)),
            "read lines 1-30 of a.txt",
        ),
    ],
)
def test_a_part_that_was_read_is_not_logged_as_the_file(first, line):
    assert line in just_cut(first)


def test_a_document_that_was_only_mentioned_gives_way_to_the_work():
    first = step("read_file", prose(40, 77), path="API.md")
    work = [m for n in range(14) for m in step("read_file", prose(40, n), path=f"src/{n}.txt")]
    note = note_in(request_for([user("Add paging. The endpoints are in API.md."), *first, *work], 4000))
    assert "API.md" not in files_in(note)
    assert "nstructions" not in note


def test_a_long_command_is_cut_between_words():
    paths = [f"services/billing/module_{n}/handler.py" for n in range(12)]
    (line,) = re.findall(r"\$ ./show (.*)", just_cut(step("bash", "", command=f"./show {' '.join(paths)}")))
    assert {*paths} > {*line.split()} - {"…"}
    assert "…" in line


@pytest.mark.parametrize("strategy", ["ledger", "layered"])
def test_the_model_is_never_shown_saying_what_it_did_not_say(strategy):
    code = f"Like this:\n```\n{prose(32)}\n```"
    write = step("edit_file", "Created a.txt.", code, path="a.txt", old_string="", new_string=prose(400))
    talk = [says("Which?"), user("The first."), says("And then?"), user("The second.")]
    for history in ([user("Go."), *write], [user("Go."), *talk, *write, says(code), user("Yes.")]):
        given = [to_wire(message) for message in [user("Here is the folder."), *history]]
        request = Compactor(3000, strategy).fit(given)
        replies = [one for one in request if one["role"] == "assistant" and one not in given]
        # The first stands between the caller's own two messages, which may not be joined.
        assert [one["content"][:18] for one in replies] == ["Go on.", "[Note by miniagent"]
        assert not re.search(r"no reply|lines? of code", str(request))


def test_what_a_tool_says_of_an_image_is_not_the_files_text():
    assert files_in(just_cut(step("read", "Read image file [image/png]", path="shot.PNG"))) == {}


def test_the_output_of_an_unknown_tool_is_given_and_not_judged():
    note = just_cut(step("poll", "find: 'proc/1': Permission denied", session=1))
    assert "Permission denied" in note
    assert "FAILED" not in note


def test_a_script_that_is_written_run_and_removed_at_once_has_still_run():
    script = "for p in glob('*.py'): open(p, 'w').write('')"
    command = f"cat > fix.py <<'E'\n{script}\nE\npython fix.py\nrm fix.py"
    note = just_cut([*step("Read", SOURCE, path="cart.py"), *step("bash", "", command=command)])
    assert "cart.py" not in files_in(note)
    assert "may have changed other files" in section(note, "Files that calls have changed")


def test_an_old_error_is_not_shown_in_the_place_of_a_newer_one():
    errors = ["NameError: name 'fee'", "KeyError: 'price'"]
    note = just_cut([m for one in errors for m in step("bash", f"{one}\n[exit code 1]", command="./app")])
    assert [one in note for one in errors] == [False, True]


def test_a_terminals_screen_is_not_numbered_as_the_last_commands_lines():
    screen = f"root@box:/app# sed -n 1,3p cart.py\n{SOURCE}root@box:/app#"
    assert "cart.py" not in files_in(just_cut(step("bash", screen, command="sed -n 900,903p cart.py")))


def test_short_lines_of_an_edit_go_when_a_later_edit_replaces_them():
    first = step(
        "Edit", "Edited.", path="a.js", old_string="x", new_string="      `\n      showTotals()\n      }"
    )
    wider = {
        "old_string": "begin()\n      `\n      showTotals()\n      }",
        "new_string": "begin()\nshowAll()",
    }
    shown = files_in(just_cut([*first, *step("Edit", "Edited.", path="a.js", **wider)]))["a.js"]
    assert "showAll()" in shown
    assert not re.search("[`}]", shown)


def test_a_removal_is_shown_though_the_file_is():
    removal = step(
        "Edit", "Edited.", path="cart.py", old_string="sum(items)\n    check()", new_string="sum(items)"
    )
    text = SOURCE.replace("sum(items)", "sum(items)\n    check()")
    assert "> -    check()" in just_cut([*step("Read", text, path="cart.py"), *removal])


def test_a_script_that_prints_bare_verdicts_is_not_cut_to_its_passes():
    cases = [
        f"total({n}) = {n}\nExpected: {word!r}\n{'✗ FAIL' if n in (17, 23) else '✓ PASS'}\n"
        for n, word in enumerate(prose(40).split("\n"))
    ]
    note = just_cut(step("bash", "\n".join(cases), command="python test_cases.py"))
    assert note.count("✗ FAIL") == 2
    assert "total(17) = 17" in note


def test_a_survey_keeps_where_it_has_looked_before_long_thoughts():
    looks = [step("bash", "", prose(12, n), command=f"grep -rn name_{n} src") for n in range(12)]
    note = just_cut([message for look in looks for message in look], 6000)
    assert all(f"name_{n} src (no output)" in note for n in range(12))


def test_code_that_is_cut_from_the_agents_words_says_where_it_is():
    words = f"I replaced it with:\n```python\n{SOURCE * 3}```\nThat ends the doubling."
    note = just_cut(step("bash", "ok", words, command="./app"))
    assert re.search(r"with:\n… \[cut; all of it is at history line \d+\]\nThat ends", note)


def test_a_to_do_list_does_not_pass_for_the_state_of_the_work():
    note = buried(step("TodoWrite", "Saved.", todos=[{"content": "Mend total", "status": "pending"}]))
    assert "(later steps may have done more of it)\nAt step 1: 0 of 1 items done. Left: Mend total" in note


def test_a_search_is_not_called_empty_when_its_output_may_come_with_a_later_call():
    first, empty = step("bash", "", command="grep -n total cart.py")
    second, screen = step("bash", "$ grep -n total cart.py\n3:def total(rows):\n$ ls\ncart.py", command="ls")
    note = just_cut([says("", *first.calls, *second.calls), empty, screen])
    assert "grep -n total cart.py" in note and "no output" not in note
