import json

import pytest

from miniagent.compaction.registry import strategies
from miniagent.history.fold import turns
from miniagent.history.messages import Message
from miniagent.lab import checklist
from miniagent.lab.compare import Lab
from miniagent.lab.judge.needs import Needs
from miniagent.lab.simulate import FlatCounter
from miniagent.trace.importers import open_log
from miniagent.wire.chat import to_wire
from tests.fake_server import FakeServer
from tests.support import ROOT, SMOL, cli, says, step, user

SOURCE = "1\tdef parse(text):\n2\t    day, month = split(text)\n3\t    return MONTHS.index(month)"


def history():
    swap = {"old_string": "day, month = split(text)", "new_string": "month, day = split(text)"}
    return [
        user("Fix the date parser."),
        *step("read_file", SOURCE, path="dates.py"),
        *step("edit_file", "ok", path="dates.py", **swap),
        *step("bash", "FAIL: test_parse (t.T)\nAssertionError: 2 != 3", command="test"),
        *[m for _ in range(6) for m in step("bash", "word " * 400, command="ls")],
        *step(
            "edit_file", "ok", path="dates.py", old_string="MONTHS.index(month)", new_string="number(month)"
        ),
        says("Done."),
    ]


def save(folder, messages, usage=True):
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    counts = [
        {"index": at, "prompt_tokens": 500 * n, "completion_tokens": 10} for n, at in enumerate(replies, 1)
    ]
    path = folder / "log.json"
    path.write_text(json.dumps({"messages": list(map(to_wire, messages)), "usage": counts * usage}))
    return path


@pytest.fixture
def lab(tmp_path):
    return Lab(open_log(save(tmp_path, history())), tuning={"pi_reserve": 1000, "opencode_output": 1000})


def test_the_ruler_the_line_and_the_moment_each_move_the_turn(lab):
    rows = {row["name"]: row for row in lab.triggers(4000)}
    # Before turn 6, usage is 2,510 and the new result adds 500 for Pi and 515 for Codex.
    fires = [rows[name]["fires"] for name in ("pi", "opencode", "codex", "pi-end-of-run")]
    assert fires == [6, 7, 8, None]
    assert [rows[name]["fires"] for name in ("gemini-cli", "kimi-code")] == [5, 7]
    assert rows["pi-end-of-run"]["crosses"] == 6
    assert "only after the run" in rows["pi-end-of-run"]["why"]
    assert all(row["fires"] is None and "at most" in row["why"] for row in lab.triggers(40_960))


def test_the_end_of_run_moment_comes_with_the_next_prompt(tmp_path):
    lab = Lab(open_log(save(tmp_path, [*history(), user("More."), says("Done.")])))
    assert {row["name"]: row["fires"] for row in lab.triggers(18_000)}["pi-end-of-run"] == 12


@pytest.mark.parametrize("path", sorted(ROOT.glob("traces/examples/*.jsonl")), ids=lambda path: path.stem)
def test_a_ruler_of_usage_reads_what_the_run_counted(path):
    trace = open_log(path)
    curves = {curve["name"]: curve["readings"] for curve in Lab(trace).curves}
    for turn in list(turns(trace.events))[:-1]:
        if turn.reply and turn.reply.kept:
            counted = turn.reply.usage.prompt_tokens if turn.reply.usage else turn.request.tokens
            assert curves["opencode"][turn.number] > counted == curves["gemini-cli"][turn.number]


def test_each_edit_that_stands_counts_once():
    def edit(old, new, path="a.py"):
        return step("edit_file", "ok", path=path, old_string=old, new_string=new)

    messages = [
        user("Fix it."),
        *edit("", "a new file's text", "new.py"),
        *edit("first = wrong()", "first = right()"),
        *edit("second = right()", "second = worse()"),
        Message(role="user", content="Taken back.", synthetic=True, origin="taken_back", paths=("a.py",)),
        *step("read_file", "first = right()\nsecond = right()", path="a.py"),
        *edit("third = wrong()", "third = right()"),
    ]
    wanted = checklist.wanted(Needs(messages), len(messages))
    assert wanted["edits made"] == ["new.py", "first = right()", "third = right()"]


def lost(result):
    return {row["item"]: row["missing"] for row in result["checklist"] if row["missing"]}


def test_the_checklist_names_what_is_lost(lab):
    assert lost(lab.what_if("none", 1500, 10)) == lost(lab.what_if("none", 1500)) == {}
    assert not lab.what_if("none", 1500)["fits"]
    assert lost(lab.what_if("truncate", 1500, 10)) == {
        "source being edited": ["MONTHS.index(month)"],
        "last failure": ["FAIL: test_parse (t.T)", "AssertionError: 2 != 3"],
        "edits made": ["month, day = split(text)"],
    }
    assert lost(lab.what_if("truncate", 1500))["source being edited"] == ["def parse(text):"]


def test_estimators_are_compared_with_usage_or_with_nothing(lab, tmp_path):
    found = lab.estimators(9)
    row = next(row for row in found["rows"] if row["name"] == "pi")
    assert (found["real"], row["error"]) == (4500, row["tokens"] / 4500 - 1)
    found = Lab(open_log(save(tmp_path, history(), usage=False))).estimators()
    assert found["real"] is None
    assert all(row["error"] is None for row in found["rows"])


def test_work_grows_in_step_with_the_turns(tmp_path, monkeypatch):
    counted = []
    original = FlatCounter.message
    monkeypatch.setattr(FlatCounter, "message", lambda *both: counted.append(1) or original(*both))

    def work(turns):
        counted.clear()
        messages = [
            user("task"),
            *(m for _ in range(turns) for m in step("bash", "word " * 40, command="ls")),
        ]
        Lab(open_log(save(tmp_path, messages, usage=False))).what_if("micro", 500)
        return len(counted)

    assert work(1000) < 7 * work(200)


def test_the_command(tmp_path):
    log = save(tmp_path, history())
    shown = cli("compare", log, "--budget", 1500, "--strategy", "truncate,corecoder,codex").stdout
    assert "no model was given" in shown
    assert "AssertionError: 2 != 3" in shown
    result = json.loads(cli("compare", log, "--turn", 3, "--json").stdout)
    assert result["largest_request"] == {"turn": 11, "tokens": 5500, "source": "server usage"}
    assert {row["turn"] for row in result["strategies"]} == {3}
    assert {row["strategy"] for row in result["strategies"]} >= set(strategies()) - {"none"}
    refused = cli("compare", log, "--turn", 12)
    assert refused.exit_code == 2
    assert "turns 1 to 11" in refused.stderr
    assert cli("compare", save(tmp_path, [user("Hello")])).exit_code == 2


def test_a_model_writes_the_summaries_when_one_is_given(tmp_path):
    arguments = ("compare", save(tmp_path, history()), "--budget", 1500, "--strategy", "codex", "--json")
    with FakeServer(summary="FAIL: test_parse (t.T) AssertionError: 2 != 3") as server:
        (row,) = json.loads(cli(*arguments, "--base-url", server.url).stdout)["strategies"]
    assert row["summaries"] == len(server.summaries) > 0
    assert not row["stand_in"]
    assert "last failure" not in lost(row)


def test_a_what_if_with_the_runs_own_settings_gives_the_runs_own_sizes(tmp_path, smol):
    path = tmp_path / "run.jsonl"
    options = ("--model", "scripted", "--strategy", "truncate", "--budget", 5000, "--tokenizer", SMOL)
    cli("run", ROOT / "tasks/parse_date_verbose", *options, "--trace", path)
    trace = open_log(path)
    result = Lab(trace).what_if("truncate", 5000)
    assert result["compactions"]
    assert result["sizes"] == [turn.request.tokens for turn in turns(trace.events)]
