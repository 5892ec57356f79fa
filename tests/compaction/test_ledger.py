"""What `ledger` keeps of turns that are long gone, with no workspace to look at."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent import Compactor
from miniagent.compaction.record.checks import invocation
from miniagent.history.messages import Message, as_text
from miniagent.wire.chat import to_wire
from tests.compaction.notes import SOURCE, buried, filler, note_in, request_for, section, text_in, typed
from tests.support import prose, says, step, user

FIX = {"path": "cart.py", "old_string": "amount * 2", "new_string": "amount"}
FAILED = "FAILED tests/test_cart.py::test_total - assert 6 == 3\n1 failed\n[exit code 1]"
PASSED = "3 passed in 0.1s\n[exit code 0]"


def read_cart():
    return step("read_file", SOURCE, path="cart.py")


def fix_cart():
    return step("edit_file", "Edited cart.py at line 3.", **FIX)


def long_read(path, lines, seed=0):
    return step("read_file", prose(lines, seed), path=path)


def assert_snapshot(name, text):
    """Set MINIAGENT_TEST_UPDATE=1 to store the new text, and then read the difference."""
    path = Path(__file__).with_name("snapshots") / f"{name}.txt"
    if os.environ.get("MINIAGENT_TEST_UPDATE"):
        path.write_text(text + "\n", "utf-8")
    assert text + "\n" == path.read_text("utf-8")


def test_a_whole_note_of_a_debugging_job():
    history = [
        user("The totals are wrong. Fix them, and follow NOTES.md."),
        *step("read_file", "Prices are in cents.\nNever use floats.", path="NOTES.md"),
        *step("bash", f"{prose(60)}\n{FAILED}", "First the tests.", command="pytest -q"),
        *step("read_file", SOURCE, "The bug is in the cache.", path="cart.py"),
        *step("bash", "hits: 0\n[exit code 0]", command="python3 -m cache --stats"),
        *step(
            "edit_file",
            "Error: old_string is not in cart.py.",
            "I misread that.",
            **FIX | {"old_string": "amont"},
        ),
        *step("edit_file", "Edited cart.py at line 3.", "total() doubles the amount.", **FIX),
        *long_read("CHANGES", 290),
    ]
    assert_snapshot("debugging", note_in(request_for(history, 3900)))


def test_a_whole_request_of_a_conversation():
    refusal = "Error: not done: the user declined this edit. They say: never rename total"
    history = [
        user("Tidy up cart.py."),
        *step("bash", prose(130), command="./history"),
        *read_cart(),
        *step("edit_file", refusal, path="cart.py", old_string="total", new_string="sum_up"),
        says("I could:\n1. add types\n2. drop the doubling\n3. add a test"),
        user("Do 2 and 3."),
        *fix_cart(),
        *long_read("tests.txt", 200, 1),
    ]
    shown = [f"=== {message.role}\n{as_text(message)}" for message in request_for(history, 3900)[:-1]]
    assert_snapshot("conversation", "\n".join(shown))


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("python -m unittest", ["FAIL: test_total (t.T)", "AssertionError: 6 != 3"]),
        ("pytest", ["E       assert 6 == 3", "FAILED tests/test_a.py::test_total - assert 6 == 3"]),
        ("npx jest", ["  ● cart › adds up", "    Expected: 3", "    Received: 6"]),
        ("npx vitest run", [" FAIL  src/cart.test.ts > adds up", "AssertionError: expected 6 to be 3"]),
        ("go test ./...", ["--- FAIL: TestTotal (0.00s)", "    cart_test.go:12: got 6, want 3"]),
        ("cargo test", ["thread 'total' panicked at src/lib.rs:9:5:", "  left: 6", " right: 3"]),
        ("make test", ["cart.c:4:9: error: 'amount' undeclared"]),
        ("pytest -x", ["Traceback (most recent call last):", "KeyError: 'price'"]),
        ("./gradlew build", ["e: Cart.kt:4:9 Unresolved reference: amount"]),
    ],
)
def test_open_failures_stay_exactly(command, lines):
    output = "\n".join([prose(20), *lines, prose(20, 1), "[exit code 1]"])
    results = section(buried(step("bash", output, command=command)), "Last results")
    assert f"$ {command} [exit 1, step 1" in results
    assert [line for line in lines if line not in results] == []


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        ("pytest -q", "python -m pytest -v --tb short"),
        ("pytest tests/test_cart.py::test_total -x", "cd . && uv run pytest tests/ 2>&1 | tail -3"),
        ("pytest", "pytest ./tests/test_cart.py"),
        ("python3 -m unittest tests.test_cart", "PYTHONPATH=. pytest"),
        ("pytest", "make test"),
    ],
)
def test_a_pass_under_another_command_ends_a_failure(failing, passing):
    note = buried(
        [*step("bash", FAILED, command=failing), *fix_cart(), *step("bash", PASSED, command=passing)]
    )
    assert "assert 6 == 3" not in note
    assert section(note, "Last results").endswith("> 3 passed in 0.1s")


@pytest.mark.parametrize("passing", ["pytest tests/test_tax.py", "pytest -k tax", "cargo test", "ruff check"])
def test_a_pass_of_something_else_does_not(passing):
    note = buried([*step("bash", FAILED, command="pytest"), *step("bash", PASSED, command=passing)])
    assert "assert 6 == 3" in section(note, "Last results")


@pytest.mark.parametrize("command", ["git checkout main", "pip install pytest", "ls tests", "python app.py"])
def test_a_command_that_only_names_tests_is_no_check(command):
    assert not invocation(command.split()).is_check


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (step("edit_file", "Created it.", path="/tmp/scratch.txt", old_string="", new_string="x"), "]"),
        (step("bash", "", command="echo x > scratch.txt"), "]"),
        (fix_cart(), "] Edited since: cart.py"),
    ],
)
def test_only_a_file_that_was_there_makes_a_pass_stale(change, ending):
    note = buried([*step("bash", PASSED, command="pytest"), *change])
    assert section(note, "Last results").split("\n")[0].endswith(ending)


def test_a_run_that_has_not_ended_is_no_pass():
    started = step("bash", "Command running in background with ID: b1.", command="pytest")
    note = buried([*step("bash", FAILED, command="pytest"), *started])
    assert "assert 6 == 3" in section(note, "Last results")


def test_the_jobs_own_check_has_its_last_status():
    failing = Message(role="user", content=f"The check fails:\n{FAILED}", synthetic=True, origin="check")
    first = [says("Done."), failing]
    assert "The job's check [failed" in buried(first)
    note = buried([*first, *typed(fix_cart(), path="cart.py", wrote=True, check_passed=True)])
    assert section(note, "Last results").startswith("The job's check [passed")
    assert "assert 6 == 3" not in note


@pytest.mark.parametrize(
    "first",
    [
        read_cart() + fix_cart(),
        step(
            "Read",
            "".join(f"{n:6}\t{line}\n" for n, line in enumerate(SOURCE.splitlines(), 1)),
            file_path="cart.py",
        )
        + step("Edit", "The file has been updated.", file_path="cart.py", old_string=" * 2", new_string=""),
        step("bash", SOURCE, command="sed -n 1,3p cart.py")
        + step("bash", "", command=f"cat > cart.py <<'EOF'\n{SOURCE.replace(' * 2', '')}EOF"),
    ],
    ids=["own tools", "another agent's", "heredoc"],
)
def test_file_text_has_later_edits_applied_and_says_when_it_was_seen(first):
    source = section(buried(first), "File text, as seen")
    assert re.match(r"--- cart.py \((whole|parts), steps? [0-9-]+\)", source)
    assert re.search(r"    amount = sum\(items\)\n    return amount$", source, re.MULTILINE)


def test_text_goes_after_an_edit_that_matched_it_only_loosely():
    loose = step(
        "edit_file", "Edited.", path="cart.py", old_string="\treturn  amount", new_string="\treturn 0"
    )
    assert "amount * 2" not in buried(read_cart() + loose)


def test_an_insertion_stands_at_its_line():
    insert = step("editor", "Edited.", command="insert", path="cart.py", insert_line=1, new_str="    check()")
    assert "\n[from line 2]\n    check()\n[other lines left out]" in buried(read_cart() + insert)


@pytest.mark.parametrize(
    "command",
    [
        "black .",
        "ruff format cart.py",
        "make fmt",
        "./scripts/reformat.sh",
        "git checkout other-branch",
        "git pull",
        "sed -i '2d' cart.py",
        "grep -rl amount . | xargs sed -i 's/amount/sum/'",
        "python3 -c \"open('cart.py', 'w').write('')\"",
        "./generate > cart.py",
    ],
)
def test_text_that_may_have_changed_is_left_out(command):
    assert "sum(items)" in buried(read_cart() + fix_cart())
    assert "sum(items)" not in buried(read_cart() + fix_cart() + step("bash", "", command=command))


@pytest.mark.parametrize(
    "first",
    [
        step("bash", f"{SOURCE}1 passed", command="cat cart.py; pytest"),
        step(
            "bash", "def total(items):\n    return amount * 2", command="cat cart.py | grep -e def -e return"
        ),
        typed(step("bash", "cat: cart.py: unreadable", command="cat cart.py"), status="failed", exit_code=1),
        typed(step("bash", "Error: no.", command="cat > cart.py <<E\nx = 1\nE"), status="declined"),
    ],
    ids=["with a program's output", "filtered", "failed", "declined"],
)
def test_what_is_not_a_files_text_is_not_shown_as_such(first):
    assert "--- cart.py" not in buried(first, turns=9)


def test_overlapping_ranges_are_not_taken_for_one_stretch():
    first = step("bash", "a = 1\nb = 2\nb = 2\nc = 3", command="sed -n 1,2p cart.py; sed -n 2,3p cart.py")
    assert section(buried(first, turns=9), "File text").startswith("--- output of step 1, which read cart.py")


def test_text_goes_when_a_later_result_shows_that_the_file_has_moved():
    def listing(numbers, shift=0):
        return "\n".join(f"{n + shift:6}→price_{n} = compute_the_price({n})" for n in numbers)

    change = {
        "file_path": "a.py",
        "old_string": "= compute_the_price(30)",
        "new_string": "= compute_the_price(30) ",
    }
    snippet = listing(range(26, 30), shift=2)
    first = [
        *step("Read", listing(range(1, 31)), file_path="a.py"),
        *step("Edit", f"Updated:\n{snippet}", **change),
    ]
    source = section(buried(first), "File text")
    assert "\n[from line 28]\nprice_26 = " in source
    assert "price_3 = " not in source


def test_different_scripts_are_no_repeats():
    scripts = (f"cat > a.py <<E\nprint({n})\nE\npython3 a.py > /dev/null" for n in range(2))
    assert "before)" not in buried([m for script in scripts for m in step("bash", "", command=script)])


def test_a_file_that_was_moved_is_listed_as_gone():
    changed = section(
        buried([*fix_cart(), *step("bash", "", command="git mv cart.py basket.py")]), "Files that"
    )
    assert changed == "basket.py\nDeleted or moved: cart.py"


def test_an_empty_suite_does_not_hide_the_tests_that_ran():
    output = f"test result: ok. 2 passed\n{prose(15)}\ntest result: ok. 0 passed\n[exit code 0]"
    first = [
        *step("bash", "[package]", command="test -f a && cat a"),
        *step("bash", output, command="cargo test"),
    ]
    results = section(buried(first), "Last results")
    assert results.startswith("$ cargo test")
    assert "2 passed" in results


def test_an_edit_that_git_took_back_is_not_listed_as_standing():
    note = buried(read_cart() + fix_cart() + step("bash", "", command="git checkout -- cart.py"))
    assert section(note, "Files that calls have changed").startswith("Since put back")
    assert "+amount" not in note


def test_an_undo_of_many_files_names_no_false_one():
    paths = tuple(f"f{n}.py" for n in range(22))
    edits = [
        m for path in paths for m in step("edit_file", "Edited.", path=path, old_string="a", new_string="b")
    ]
    text = f"[undo] The user took back your last changes to: {', '.join(paths[:20])} and 2 more"
    undo = Message(role="user", content=text, synthetic=True, origin="undo", paths=paths)
    note = buried([*edits, says("Done."), undo], budget=5000, turns=20)
    assert section(note, "Files that calls have changed").startswith("Since put back")
    assert "2 more" not in note
    assert "\nb\n" not in note


@pytest.mark.parametrize(
    ("first", "shown"),
    [
        (step("read_file", "ERROR_CODES = {404: 'not found'}", path="codes.py"), "\nERROR_CODES = {404"),
        (typed(step("read_file", "Error: none", path="a.txt"), path="a.txt", lines=(1, 1)), "\nError: none"),
        (step("edit_file", "Edited denied_hosts.py.", **FIX | {"path": "denied_hosts.py"}), "\namount"),
        (step("Edit", "The file denied.py has been updated.", **FIX | {"path": "denied.py"}), "\namount"),
        (step("Grep", "Found 19 files\na.py", pattern="total"), "> Found 19 files"),
    ],
)
def test_a_success_is_never_taken_for_a_failure(first, shown):
    note = note_in(request_for([user("Go."), *long_read("old", 220), *first, *long_read("new", 60, 1)]))
    assert shown in note
    assert "FAILED" not in note


@pytest.mark.parametrize(
    "look", [{"name": "read_file", "path": "t.tsv"}, {"name": "bash", "command": "cat t.tsv"}]
)
def test_a_first_column_that_counts_is_no_line_number(look):
    table = "\n".join(f"{n}\tname{n}\t{n * 7}" for n in range(1, 41))
    first = step(result=table, **look)
    assert request_for([user("Go."), *first])[-1].content == table
    assert table in note_in(
        request_for([user("Go."), *long_read("old", 200), *first, *long_read("new", 60, 1)])
    )


@given(st.lists(st.integers(0, 25), min_size=8, max_size=14), st.integers(0, 6), st.integers(1200, 4000))
def test_a_correction_never_goes_before_its_error(lengths, gap, budget):
    said = [prose(lines, seed) for seed, lines in enumerate(lengths)]
    said[0] = "The bug is in the cache."
    said[1 + gap] += "\nI misread that. Rounding in total() drops the cents.\n" + prose(gap)
    turns = [
        m for n, words in enumerate(said) for m in step("bash", prose(20, n), words, command=f"./try {n}")
    ]
    request = text_in(request_for([user("Go."), *turns], budget))
    assert "Rounding in total()" in request or "in the cache" not in request


def test_the_agents_words_stay_whole_and_in_order():
    said = [
        "The bug is in the cache.",
        "I misread that output. Rounding in total() drops the cents.",
        "Right.",
    ]
    note = buried([m for words in said for m in step("bash", "ok", words, command="./probe")])
    assert re.findall(r"^\[[123]\] (.*)", note, re.MULTILINE) == said


def test_repeats_are_counted_and_indents_are_kept():
    note = buried([m for _ in range(7) for m in step("bash", "", command="sed -i 's/^if/    if/' a.py")])
    assert note.count("s/^if/    if/") == 1
    assert "(and 6 times before)" in note


def test_a_large_file_keeps_the_place_being_edited_and_is_capped():
    text = "\n".join(
        f"def rule_{n}(order):\n    rate = order.base + {n}\n    return rate\n" for n in range(300)
    )
    change = {"path": "rules.py", "old_string": "order.base + 150\n", "new_string": "order.base - 150\n"}
    history = [
        user("Go."),
        *step("read_file", text, path="rules.py"),
        *step("edit_file", "Edited.", **change),
    ]
    note = note_in(request_for([*history, *long_read("new", 400)], 8000))
    assert "def rule_150(order):\n    rate = order.base - 150" in note
    assert note.count("order.base") < 100


def test_nothing_decays_along_a_chain_and_the_rest_can_be_read_back_in_a_shell(tmp_path):
    history = [
        user("Fix the totals."),
        *step("bash", f"{prose(20)}\nan ordinary remark\n{prose(20, 1)}", command="./deploy"),
        says("It is at https://shop.example/v2, as 9f8e7d6c5b4a."),
        user("Keep the old API working."),
        says("I will."),
        user("Go on."),
    ]
    compactor = Compactor(3000, archive=tmp_path / "Application Support")
    for turn in range(60):
        history += filler(1) if turn % 2 else step("bash", prose(300, turn), command="./long")
        request = compactor.fit(map(to_wire, history))
    note = request[1]["content"]
    assert "9f8e7d6c5b4a" in note
    assert ": Keep the old API working." in note
    path = re.search(r"text is in (.*)\]", note)[1]
    assert subprocess.call(f"grep -q 'an ordinary remark' {path}", shell=True) == 0


def test_the_models_checkpoint_is_one_question_after_the_last_request():
    asked, sent = [], []
    said = (
        "Found: I read cart.py. The bug is in billing/tax.py. Next I run test_checkout. A KeyError appeared."
    )
    compactor = Compactor(
        3000, settings={"model_note": True}, summarise=lambda prompt, limit: asked.append(prompt) or said
    )
    history = [user("Fix the totals."), *read_cart()]
    while not asked:
        history += filler(1)
        sent.append(compactor.fit(map(to_wire, history)))
    (prompt,) = asked
    assert prompt[: len(sent[-2])] == sent[-2]
    assert prompt[-1]["content"].endswith("Next:")
    assert sent[-1][1]["content"].endswith("which may be wrong\nFound: I read cart.py.")


def test_no_model_is_asked_by_default():
    assert buried(read_cart(), summarise=lambda prompt, limit: pytest.fail("it was asked"))
