"""What the page says of each request, against the requests themselves, on every stored trace."""

import base64
import json

import pytest

from miniagent.history.events import Added, Reply, Request, Setup, Summary
from miniagent.history.fold import turns
from miniagent.history.messages import Message, Usage
from miniagent.lab.compare import Lab
from miniagent.report.viewer import render
from miniagent.trace.importers import open_log
from miniagent.trace.store import read_trace, write_trace
from miniagent.wire import chat, formats
from tests.agent.test_going_back import talking
from tests.fake_server import FakeServer
from tests.report.pages import ATTEMPTS, LAYERED, STORED_TRACES, data_of, embedded, recorded, texts_in
from tests.support import DONE, cli, edit, job, says, step, user

each_stored_trace = pytest.mark.parametrize("path", STORED_TRACES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def shown_requests(run):
    """The texts that the page's data gives for each turn."""
    pieces = []
    for turn in run["turns"]:
        pieces = pieces[: turn["body"]["same"]] + turn["body"]["rest"]
        fields = [field for number in pieces for field in run["pieces"][number]["fields"]]
        yield [
            value if isinstance(value, str) else run["messages"][value]["text"]
            for kind, _, value in fields
            if kind == "text"
        ]


def test_the_stored_traces_are_of_every_format():
    assert {read_trace(path).header.format for path in STORED_TRACES} == {1, 2, 3}


@each_stored_trace
def test_the_page_holds_each_request_and_claims_nothing_that_it_lacked(path):
    run, earlier = data_of(path), []
    recorded_turns = turns(read_trace(path).events)
    for turn, shown, texts in zip(recorded_turns, run["turns"], shown_requests(run), strict=True):
        body = formats.body(turn.setup, turn.messages, turn.request.options)
        assert chat.digest(body) == turn.request.digest
        assert shown["body"]["matches"]
        assert texts == texts_in(body)
        added = [run["messages"][number]["text"] for number in shown["added"]]
        assert all(text.strip() in "\n".join(texts) for text in added)
        new = [entry.message for entry in turn.entries if entry.source not in earlier]
        assert {message.content for message in new if message.role in ("user", "tool")} <= set(added) | {
            entry.message.content for entry in turn.entries if entry.source is None
        }
        earlier += [entry.source for entry in turn.entries if entry.source is not None]
        for entry in turn.entries:
            original = entry.source is not None and run["messages"][run["history"][entry.source]]
            if original and entry.message in new and "hidden" not in original:
                assert original["sent"]["turn"] <= turn.number
                assert run["messages"][original["sent"]["as"]]["text"] == entry.message.content
    assert {at for at, number in enumerate(run["history"]) if "sent" in run["messages"][number]} <= set(
        earlier
    )


def test_a_request_that_was_changed_afterwards_is_not_passed_off_as_sent(tmp_path):
    events = read_trace(LAYERED).events
    at = next(at for at, event in enumerate(events) if isinstance(event, Request)) + 1
    write_trace(tmp_path / "trace", [*events[:at], Added(message=user("Unsent.")), *events[at:]])
    matches = [turn["body"]["matches"] for turn in data_of(tmp_path / "trace")["turns"][:2]]
    assert matches == [True, False]


def edits_made(path, strategy="none", budget=100_000):
    return Lab(open_log(path)).what_if(strategy, budget)["checklist"][-1]


def test_an_edit_counts_once_and_not_at_all_when_it_was_taken_back():
    assert edits_made(LAYERED)["of"] == 2
    assert edits_made(ATTEMPTS, "ledger", 8000) == {
        "item": "edits made",
        "kept": True,
        "of": 2,
        "missing": [],
    }


@pytest.fixture
def calc(project):
    (project / "calc.py").write_text("def double(x):\n    return x + 2\n")
    (project / "tests.py").write_text("from calc import *\n\nassert double(3) == 6, double(3)\n")


def marks(run):
    return [message.get("taken_back") for message in run["messages"] if message["text"].startswith("Edited")]


def test_a_take_back_of_several_turns_marks_each_of_their_edits(calc):
    script = [
        edit("calc.py", "x + 2", "x + 4 + 0"),
        edit("calc.py", "def double(x):", "def double(x, y=0):"),
        DONE,
    ]
    script += [edit("calc.py", "x + 2", "x + x + 0"), DONE]
    check = "python3 -B tests.py 2>&1; date +%N > report.txt; python3 -B tests.py 2>/dev/null"
    with FakeServer(script) as server:
        made = job(server, "--check", check, "--attempts", 2, "--check-retries", 0, text="Fix calc.py.")
    run = data_of(made.path)
    assert marks(run) == [3, 3, None]
    assert edits_made(made.path)["of"] == 1
    after_turn_3 = [action["rule"] for action in run["actions"] if action["turn"] == 3]
    assert (after_turn_3[0], after_turn_3[-1]) == ("take-back", "attempts")
    assert run["times"]["checks"] > 0


def test_an_undo_marks_its_edits_and_a_redo_clears_them(calc):
    with FakeServer([edit("calc.py", "x + 2", "x + x"), DONE]) as server:
        path = job(server).path
    for command, expected in (("undo", [2]), ("redo", [None])):
        assert cli(command, "--yes").exit_code == 0
        assert marks(data_of(path)) == expected


def test_the_finders_code_is_told_from_a_named_file(calc, project):
    (project / "notes.txt").write_text("Keep it short.\n")
    with FakeServer([DONE]) as server:
        run = data_of(job(server, text="Read notes.txt, and say what `double` does.").path)
    assert [(action["action"], action["detail"].split(":")[0]) for action in run["actions"][:2]] == [
        ("Read a named file", "notes.txt"),
        ("The finder added", "calc.py"),
    ]


def test_the_total_includes_summaries(tmp_path):
    summary = Summary(
        messages=(), max_tokens=9, text="So far.", usage=Usage(prompt_tokens=700, completion_tokens=50)
    )
    turn = [Request(), Reply(message=DONE, usage=Usage(prompt_tokens=1000, completion_tokens=5))]
    facts = data_of(recorded(tmp_path / "trace", user("Go."), summary, *turn))["facts"]
    assert facts["Total tokens"] == "1,755 (server usage, with summaries)"


@pytest.mark.parametrize(
    ("written", "native", "left_out"),
    [
        ("Look.\n<tool_call>{}</tool_call>\nThen I will stop.", False, "Then I will stop."),
        ("Look.\n<tool_call>{}</tool_call>\n", False, None),
        ("Look.\n<tool_response>It is empty.", True, "<tool_response>It is empty."),
    ],
)
def test_words_that_a_reply_lost_are_given(tmp_path, written, native, left_out):
    kept = step("bash", "", say="Look.", command="ls")[0]
    text = written.format(json.dumps({"name": "bash", "arguments": {"command": "ls"}}))
    reply = Reply(message=kept, received=says(text, *kept.calls * native))
    shown = data_of(recorded(tmp_path / "trace", user("Go."), Request(), reply))["messages"][1]
    assert shown["received"].startswith(text)
    assert shown.get("left_out") == left_out


def test_a_conversation_with_a_rewind_and_an_image_is_shown_as_the_server_got_it(project):
    (project / "a").write_text("one\n")
    (project / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"pixels" * 50)
    script = [edit("a", "one", "two"), DONE, edit("a", "two", "three"), DONE, edit("a", "two", "four"), DONE]
    with talking(project, script) as (talk, requests):
        talk.send("First.")
        talk.send("Second.")
        talk.rewind()
        talk.send("Look at @shot.png")
    run = data_of(talk.path)
    assert list(shown_requests(run)) == list(map(texts_in, requests))
    assert "image_url" in str(run["pieces"])
    assert base64.b64encode(b"pixels" * 5).decode()[4:-4] not in str(run)
    assert [made["layer"] for made in run["compactions"]] == ["rewind"]
    assert [run["messages"][number]["text"] for number in run["turns"][4]["added"]] == ["Look at @shot.png"]
    assert not any("taken_back" in run["messages"][number] for number in run["history"])


@pytest.mark.parametrize("wire", ["messages", "responses"])
def test_a_request_in_another_wire_format_is_shown_in_that_format(tmp_path, wire):
    messages = [Message(role="system", content="Be brief."), user("Go."), *step("bash", "a.py", command="ls")]
    body = formats.body(Setup(wire=wire), messages, {"model": "m"})
    events = [
        *(Added(message=one) for one in messages),
        Request(digest=chat.digest(body), options={"model": "m"}),
    ]
    run = data_of(recorded(tmp_path / "trace", *events, wire=wire))
    assert next(shown_requests(run))[:-1] == ["Be brief.", "Go.", '{"command": "ls"}', "a.py"]
    assert {"messages": "tool_result", "responses": "function_call_output"}[wire] in str(run["pieces"])


def test_redaction_reaches_the_requests(calc):
    with FakeServer([DONE]) as server:
        path = job(server, text="Look in /home/ada/x.").path
    text = render([("run", read_trace(path))], redact=True, unasked_what_ifs=False)
    assert "/home/ada" not in text
    (run,) = embedded(text)
    assert "Look in ~/x." in next(shown_requests(run))
    assert run["turns"][0]["body"]["matches"] is None
    assert "options" not in [piece["role"] for piece in run["pieces"]]


def test_the_what_ifs_have_every_strategy(examples):
    rows = embedded(examples.read_text())[0]["budgets"][0]["rows"]
    assert {row["strategy"] for row in rows} >= {"ledger", "gemini-cli", "kimi-code"}
