import json
import os
import subprocess

import pytest

from miniagent.history.events import Added, End, Observed, Reply, Request, Setup
from miniagent.history.fold import fold, turns
from miniagent.history.messages import Call, Message, Result
from miniagent.history.profile import Profile
from miniagent.trace.export import as_atif, as_json
from miniagent.trace.importers import open_log
from miniagent.trace.store import Trace, new_header, write_trace
from tests.support import ROOT, SHARED, cli, says, step, user
from tests.trace.logs import LOGS, MESSAGES, write

GARBLED = [
    new_header("run"),
    Setup(scripted=True),
    Added(message=user("Go.")),
    Request(),
    Reply(message=says("", Call(id="a", name="bash", arguments='{"command": '))),
    Added(message=Message(role="tool", content="not JSON", call_id="a")),
]


def test_messages_come_back_as_they_went_in(tmp_path):
    cli("import", write(tmp_path / "log", MESSAGES), "-o", tmp_path / "trace")
    assert json.loads(cli("export", tmp_path / "trace", "--format", "messages").stdout) == MESSAGES


@pytest.mark.parametrize("name", LOGS)
def test_exports_open_again(name, tmp_path):
    trace = open_log(write(tmp_path / "log", LOGS[name]))
    write_trace(tmp_path / "trace", trace.events)
    opened = {}
    for format in ("json", "atif"):
        assert cli("export", tmp_path / "trace", "--format", format, "-o", tmp_path / format).output == ""
        opened[format] = open_log(tmp_path / format).events
    assert opened["json"] == trace.events
    plain = [[m.model_copy(update={"raw": None}) for m in fold(e).history] for e in opened.values()]
    assert plain[0] == plain[1]


def test_atif_labels_a_script_and_keeps_garbled_arguments():
    trajectory = as_atif(Trace(GARBLED))
    assert trajectory["notes"].startswith("Scripted")
    assert trajectory["steps"][1]["tool_calls"][0]["arguments"] == {"input": '{"command": '}
    assert trajectory["final_metrics"] == {"total_steps": 2}


def typed_events():
    briefing, listing = step("bash", "a.py", command="ls")
    failed = step("bash", "1 failed", command="pytest")
    return [
        new_header("run"),
        Setup(profile=Profile(name="qwen3")),
        Added(message=user("Go.")),
        Added(message=briefing.model_copy(update={"origin": "briefing", "synthetic": True})),
        Added(message=listing),
        Observed(kind="file"),
        Request(),
        Reply(message=failed[0], seconds=2.0, first_token_seconds=0.5),
        Added(message=failed[1].model_copy(update={"result": Result(status="failed", exit_code=1)})),
        End(status="unfinished", check_passed=False),
    ]


def test_atif_holds_origins_outcomes_and_times(tmp_path):
    events = typed_events()
    trajectory = as_atif(Trace(events))
    assert trajectory["agent"]["extra"]["profile"] == {"name": "qwen3"}
    assert trajectory["steps"][1]["extra"] == {"synthetic": True, "origin": "briefing"}
    assert trajectory["steps"][2]["extra"] == {
        "seconds": 2.0,
        "first_token_seconds": 0.5,
        "outcomes": {events[-2].message.call_id: {"status": "failed", "exit_code": 1}},
    }
    assert trajectory["final_metrics"]["extra"] == {"status": "unfinished", "check_passed": False}
    assert len(list(turns(open_log(write(tmp_path / "atif", trajectory)).events))) == 1
    assert open_log(write(tmp_path / "json", as_json(Trace(events)))).events == events


def test_an_input_or_a_trace_is_never_overwritten(tmp_path):
    log = write(tmp_path / "log", MESSAGES)
    write_trace(tmp_path / "trace", GARBLED)
    for target in (log, tmp_path / "trace"):
        before = target.read_bytes()
        assert cli("export", log, "-o", target).exit_code == 2
        assert target.read_bytes() == before


VALIDATE = """
import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    print(validator.validate(path) or (path, validator.get_errors()))
"""


def test_atif_passes_its_own_validator(tmp_path):
    if not (python := os.environ.get("MINIAGENT_TEST_HARBOR")):
        pytest.skip("set MINIAGENT_TEST_HARBOR to a Python that has the harbor package")
    write_trace(tmp_path / "garbled", GARBLED)
    write_trace(tmp_path / "typed", typed_events())
    inputs = [
        tmp_path / "garbled",
        tmp_path / "typed",
        *(write(tmp_path / name, log) for name, log in LOGS.items()),
    ]
    inputs += [*ROOT.glob("traces/examples/*.jsonl"), *SHARED.glob("corpus/sessions/*")]
    inputs += SHARED.glob("corpus/native/*/*.*")
    outputs = [tmp_path / f"{number}.json" for number in range(len(inputs))]
    for path, output in zip(inputs, outputs, strict=True):
        assert cli("export", path, "--format", "atif", "-o", output).exit_code == 0
    checked = subprocess.run([python, "-c", VALIDATE, *outputs], capture_output=True, text=True, check=True)
    assert checked.stdout.splitlines() == ["True"] * len(outputs)
    print(f"{len(outputs)} trajectories are valid")
