"""What is kept is kept whole, the rest is named, and a rebuild leaves room to work in."""

import difflib
import re

import pytest

from miniagent import Compactor
from miniagent.compaction.engine import Resources
from miniagent.compaction.registry import make_policy
from miniagent.lab.simulate import ARCHIVE, Cache, FlatCounter, feed
from miniagent.structure.outputs import cut_output
from miniagent.tokens.estimate import Estimate
from miniagent.wire.chat import to_wire
from tests.compaction.notes import buried, filler, just_cut, note_in, request_for, section
from tests.support import prose, says, step, user

both = pytest.mark.parametrize("strategy", ["ledger", "layered"])


def function(name, lines, indent=""):
    body = [f"    {name}_{n} = compute({n}, order.rate)" for n in range(lines)]
    return "".join(f"{indent}{line}\n" for line in [f"def {name}(order):", *body, f"    return {name}_0"])


def documented_class(name):
    docstring = "".join(f"    {line}\n" for line in ['"""', *prose(25, len(name)).split("\n"), '"""'])
    methods = (function(f"{name.lower()}_{part}", 9, "    ") for part in ("start", "parse", "stop"))
    return f"class {name}:\n{docstring}\n" + "\n".join(methods)


def on_arrival(output, command, strategy):
    history = [user("Go."), *step("bash", output, command=command)]
    return Compactor(2500, strategy).fit(map(to_wire, history))[-1]["content"]


def test_the_function_being_worked_on_comes_before_search_hits():
    source = "\n".join(function(f"rule{n}", 12) for n in range(12))
    hits = "\n".join(f"pkg/module_{n}.py:{n + 3}:import rules" for n in range(18))
    first = [
        *step("bash", source, command="cat rules.py"),
        *step(
            "bash", hits, "The rate is lost in rule7. I will see who imports it.", command="grep -rn rules ."
        ),
    ]
    shown = section(just_cut(first, 5000), "File text")
    assert function("rule7", 12).strip() in shown
    assert "--- pkg/" not in shown
    assert re.search(r"\[left out.*rule\d", shown)


@both
def test_the_class_that_is_needed_next_comes_before_the_finished_one_and_docstrings(strategy):
    change = {
        "old_string": "compute(3, order.rate)\n        command_start_4",
        "new_string": "3\n        four",
    }
    first = [
        *step("read_file", f"{documented_class('Command')}\n\n{documented_class('Group')}", path="core.py"),
        *step("edit_file", "Edited core.py.", path="core.py", **change),
    ]
    shown = section(just_cut(first, 5500, strategy), "File text")
    assert all(function(f"group_{part}", 9, "    ").strip() in shown for part in ("start", "parse", "stop"))
    assert '"""' not in shown


def test_a_survey_keeps_its_findings():
    searches = {
        word: [f"src/{word}/m{n}.py:{n + 10}:    x = {word}({n})" for n in range(count)]
        for word, count in (("alpha", 13), ("beta", 20), ("gamma", 38))
    }
    first = [
        m for word, hits in searches.items() for m in step("bash", "\n".join(hits), command=f"rg -n {word}")
    ]
    reads = [m for n in range(6) for m in step("read_file", prose(110, n), path=f"other/{n}.txt")]
    note = note_in(request_for([user("Where is each used?"), *first, *reads], 8000))
    assert [hit for hits in searches.values() for hit in hits if hit.split(":")[0] not in note] == []


def test_hits_that_are_cut_are_named_by_file_and_definition():
    hits = [f"[file: {name}.py]\n[in {name}_total]\n7:{prose(3, 1).replace(chr(10), ' ')}" for name in "abcd"]
    text = cut_output("\n".join(hits), 500, is_search=True)
    assert text.startswith(hits[0])
    assert text.endswith("c.py (c_total), d.py (d_total)]")


def test_the_newest_reply_keeps_its_code_when_the_user_answers_it():
    draft = f"I would write:\n```python\n{function('total', 8)}```"
    history = [
        user("Go."),
        *filler(8),
        says(draft),
        user("Do that."),
        *step("read_file", prose(150), path="a"),
    ]
    assert function("total", 8) in note_in(request_for(history, 4000))


def test_commands_that_changed_the_source_outlive_later_searches():
    changes = [f"sed -i '{n}s/rate/fee/' cart.py" for n in (3, 9)]
    first = [m for command in changes for m in step("bash", "", command=command)]
    first += [m for n in range(40) for m in step("bash", prose(8, n), command=f"grep -rn word{n} src")]
    note = buried(first, turns=0)
    assert all(command in note for command in changes)


@both
def test_a_diff_keeps_whole_hunks_and_names_the_others(strategy):
    old = "\n".join(function(f"rule{n}", 14) for n in range(24))
    new = old.replace("compute(7,", "compute(8,").replace("def rule20", f"{function('added', 9)}\ndef rule20")
    lines = difflib.unified_diff(old.split("\n"), new.split("\n"), "a/rules.py", "b/rules.py", lineterm="")
    diff = "\n".join(lines)
    text = on_arrival(diff, "git diff", strategy)
    hunks = ["@@ -" + hunk for hunk in diff.split("\n@@ -")[1:]]
    shown = [hunk for hunk in hunks if hunk.split("\n")[0] in text.split("\n")]
    assert all(hunk in text for hunk in shown)
    assert "+    return added_0" in text
    assert f"[{len(hunks) - len(shown)} hunks left out: rules.py @@ -" in text


def six_failures():
    lines = ["." * 72 + f" [{n * 9:3}%]" for n in range(11)] + [" FAILURES ".center(80, "=")]
    for n in range(6):
        lines += [f" test_case_{n} ".center(80, "_"), "", f"    def test_case_{n}():"]
        lines += [f"        {line}" for line in prose(22, n).split("\n")]
        lines += [f">       assert total({n}) == 3", f"E       assert {n + 10} == 3", ""]
        lines += [f"tests/test_cart.py:{n * 30 + 24}: AssertionError"]
    lines += [" short test summary info ".center(80, "=")]
    lines += [f"FAILED tests/test_cart.py::test_case_{n} - assert {n + 10} == 3" for n in range(6)]
    return "\n".join([*lines, "6 failed, 792 passed in 2.10s", "[exit code 1]"])


@both
def test_a_test_run_keeps_each_failure(strategy):
    note = buried(step("bash", six_failures(), command="pytest -q"), 6000, 24, strategy=strategy)
    for text in (on_arrival(six_failures(), "pytest -q", strategy), note):
        assert all(f"test_case_{n}" in text and f"assert {n + 10} == 3" in text for n in range(6))
        assert "6 failed, 792 passed" in text
        assert "....." not in text
        assert "[1 line cut]" not in text


def test_a_test_run_keeps_what_a_failing_test_printed():
    captured = f"AssertionError\n{' Captured stdout call '.center(80, '-')}\nthe rate is None"
    assert "the rate is None" in on_arrival(
        six_failures().replace("AssertionError", captured, 1), "pytest", "ledger"
    )


def talk(turns):
    return [m for n in range(turns) for m in (says(prose(6, n)), user(f"Never use {n}. {prose(8, n + 500)}"))]


def short_turns(turns):
    return [
        m for n in range(turns) for m in step("bash", prose(4, n), prose(2, n + 500), command=f"./try {n}")
    ]


LONG_JOBS = {
    "much talk": [user("Hello."), *talk(150)],
    "a long task and short turns": [user(prose(130)), *short_turns(220)],
    "a named document": [
        user("Follow SPEC.md."),
        *step("read_file", prose(300), path="SPEC.md"),
        *talk(40),
        *short_turns(150),
    ],
}


@pytest.mark.parametrize("history", LONG_JOBS.values(), ids=LONG_JOBS)
def test_a_rebuild_frees_nearly_half_of_the_budget_and_the_waiting_is_bounded(history):
    counter = FlatCounter(Estimate())
    stops = [at for at, message in enumerate(history) if message.role == "assistant"]
    cache, left = Cache(counter), []
    for fed in feed(history, stops, make_policy("ledger", {}), Resources(8000, counter, ARCHIVE)):
        cache.send(fed.context.messages)
        left += [done.after for done in fed.compactions if done.layer == "ledger"]
    assert len(left) >= 3
    assert max(left) <= 8000 * 0.55
    assert cache.read <= 1.6 * counter.count(history[: stops[-1]])


def test_the_rest_gives_way_to_a_task_and_a_request_that_pass_the_ceiling():
    task, request = user(prose(220)), user(prose(220, 1))
    history = [task, *short_turns(5), says("Done."), request, *short_turns(40)]
    counter = FlatCounter(Estimate())
    stops = [at for at, message in enumerate(history) if message.role == "assistant"]
    for fed in feed(history, stops, make_policy("ledger", {}), Resources(8000, counter, ARCHIVE)):
        if fed.compactions:
            break
    assert {task, request} <= set(fed.context.messages)
    assert 0.55 * 8000 < counter.count([task, request]) > fed.tokens - 800


@both
def test_a_stated_conclusion_comes_before_file_text_in_the_smallest_note(strategy):
    found = "In rules.py, rule0 takes the rate twice, and it should take the fee."
    said = ["", f"{found} Before I change it, I will read the code nearby.", "I will read on.", ""]
    reads = [
        step("read_file", "\n".join(function(f"rule{4 * n + k}", 6) for k in range(4)), words, path=f"{n}.py")
        for n, words in enumerate(said)
    ]
    history = [user(prose(58)), *(m for read in reads for m in read), says("Ready."), user("Make the edit.")]
    assert found in note_in(request_for(history, 1800, strategy))


def test_a_long_definition_that_was_just_read_outlasts_a_survey_in_a_small_note():
    hits = "\n".join(f"src/m{n}.py:{n + 10}:    x = lookup({n})" for n in range(40))
    first = [m for word in ("alpha", "beta", "gamma") for m in step("bash", hits, command=f"rg -n {word}")]
    source = f"{function('start', 36)}\n{function('describe', 3)}"
    first += step("read_file", source, "Both `describe` and its caller must change.", path="core.py")
    shown = section(just_cut(first, 3600), "File text")
    assert function("start", 36).strip() in shown
    assert function("describe", 3).strip() in shown


def test_the_code_for_this_request_comes_before_what_was_said_of_an_earlier_one():
    earlier = [m for n in range(14) for m in step("bash", "ok", prose(7, n), command=f"./tidy {n}")]
    rules = [function(f"rule{n}", 22) for n in range(3)]
    reads = [m for n, rule in enumerate(rules) for m in step("read_file", rule, path=f"rule{n}.py")]
    checks = [m for n in range(2) for m in step("bash", "ok", command=f"./check {n}")]
    note = just_cut([*earlier, says("Tidied."), user("Now mend the rules."), *reads, *checks], 8000)
    assert [rule for rule in rules if rule.strip() not in note] == []
