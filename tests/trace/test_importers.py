import gzip
import json
import os
import threading
import tracemalloc

import pytest

from miniagent.errors import MiniagentError
from miniagent.history.events import Reply, Sidechain
from miniagent.history.fold import fold
from miniagent.history.rules import paired
from miniagent.trace.importers import log_file, open_log
from miniagent.trace.importers.log_file import zstd
from miniagent.trace.store import read_trace
from tests.support import ROOT, cli
from tests.trace import logs
from tests.trace.logs import LOGS, cc_reply, cc_user, said, write
from tests.trace.reading import cuts, history, last_request, of, sizes


def test_claude_code(load):
    trace = load(logs.CLAUDE_CODE)
    assert sizes(trace) == [1203, 403]
    first = of(trace, Reply)[0]
    assert (first.usage.completion_tokens, first.usage.cached_tokens) == (40, 1000)
    assert ([call.id for call in first.message.calls], first.message.reasoning) == (["a", "b"], "Read both.")
    assert [text for _, text in history(trace)] == ["Fix the parser.", "", "text of a", "text of b", "Fixed."]
    assert cuts(trace) == [(1500, 403)]
    assert last_request(trace) == ["Both files were read."]
    (side,) = of(trace, Sidechain)
    assert ([m.content for m in side.messages], side.usage[0].prompt_tokens) == (
        ["Look around.", "Nothing."],
        90003,
    )
    assert trace.header.notes == {"skipped": {"file-history-snapshot": 1, "progress": 1}}


def test_claude_code_subagent_files(tmp_path):
    folder = tmp_path / "session" / "subagents"
    folder.mkdir(parents=True)
    lines = [
        cc_user("x", None, "Search.", isSidechain=True, timestamp="2026-01-01T10:01:00Z"),
        cc_reply("y", "x", "m", said("Found."), isSidechain=True),
    ]
    own = write(folder / "agent-1.jsonl", lines)
    session = write(tmp_path / "session.jsonl", logs.CLAUDE_CODE)
    assert [side.name for side in of(open_log(session), Sidechain)] == ["subagent", "agent-1"]
    assert history(open_log(own)) == [("user", "Search."), ("assistant", "Found.")]
    write(own, [lines[0], {"type": "assistant", "message": 3}])
    with pytest.raises(MiniagentError, match=r"agent-1\.jsonl, line 2"):
        open_log(session)


def test_claude_code_rewind_and_repeated_lines(load):
    start = [cc_user("1", None, "One."), cc_reply("2", "1", "m1", said("Yes."))]
    regret = [cc_user("3", "2", "Oops."), cc_reply("4", "3", "m2", said("Done."))]
    trace = load([*start, *regret, *start, cc_user("5", "2", "Two."), cc_reply("6", "5", "m3", said("Ok."))])
    assert [text for _, text in history(trace)] == ["One.", "Yes.", "Two.", "Ok."]
    assert [message.content for message in of(trace, Sidechain)[0].messages] == ["Oops.", "Done."]


def test_codex(load):
    trace = load(logs.CODEX)
    assert sizes(trace) == [100, 200, 80]
    assert (trace.setup.model, trace.setup.window, trace.header.workspace) == ("gpt", 9000, "/p")
    messages = fold(trace.events).history
    assert [m.content for m in messages if m.role == "user" and not m.synthetic] == ["Fix the parser."]
    assert json.loads(messages[3].calls[0].arguments) == {"input": "*** Begin Patch"}
    assert cuts(trace) == [(200, 80)]
    assert last_request(trace) == [
        "Be brief.\n\nNo network.",
        "Fix the parser.",
        "[the log holds no readable summary]",
    ]


def test_codex_counts_written_before_their_response(load):
    call, output = logs.CODEX[13:15]
    early = [logs.codex_count(100, 100), call, output, logs.codex_count(300, 200), logs.CODEX[-2]]
    assert sizes(load([*logs.CODEX[:6], *early])) == [100, 200]


def test_pi(load):
    trace = load(logs.PI)
    assert sizes(trace) == [112, 113, 114]
    assert [text for _, text in history(trace)] == [
        "Fix the parser.",
        "",
        "a.py",
        "$ pwd\n/p",
        "Go on.",
        "Fixed.",
    ]
    assert [reply.kept for reply in of(trace, Reply)] == [True, False, True]
    assert (cuts(trace), last_request(trace)) == ([(500, 114)], ["Listed.", "Go on."])
    assert of(trace, Sidechain)[0].messages[0].content == "A dead end."


def test_early_pi_keeps_by_position(load):
    linear = [{k: v for k, v in entry.items() if k not in ("id", "parentId")} for entry in logs.PI[1:]]
    linear[-2] = {"type": "compaction", "summary": "Listed.", "firstKeptEntryIndex": 6}
    assert last_request(load([logs.PI[0], *linear])) == ["Listed.", "$ pwd\n/p", "Go on."]


def test_opencode(load):
    trace = load(logs.OPENCODE)
    assert sizes(trace) == [111, 112, 113]
    assert [text for role, text in history(trace) if role == "tool"] == ["text of a", "File not found"]
    assert (cuts(trace), last_request(trace)) == ([(112, 113)], ["Read a."])


def test_opencode_2(load):
    trace = load(logs.OPENCODE_2)
    assert (sizes(trace), trace.header.workspace, trace.setup.model) == ([111, 113], "/p", "qwen")
    assert [m.content for m in fold(trace.events).history if m.role == "user" and not m.synthetic] == [
        "Fix the parser."
    ]
    assert [text for role, text in history(trace) if role == "tool"] == ["text of a", "File not found"]
    assert (cuts(trace), last_request(trace)) == ([(111, 113)], ["Read a.\n\n[User]: Fix the parser."])


def test_atif(load):
    trace = load(logs.ATIF)
    assert sizes(trace) == [100, 200, 50]
    assert [text for _, text in history(trace)][1:] == ["Looking.", "a.py", "gone", "", "c.py", "Fixed."]
    assert of(trace, Reply)[0].message.reasoning == "List first."
    assert cuts(trace) == [(200, 50)]


def test_messages_get_no_invented_usage(load):
    assert sizes(load(logs.MESSAGES)) == [None, None]


def test_calls_and_results_are_paired_up(load):
    nameless = {"function": {"name": "bash", "arguments": {"command": "ls"}}}
    trace = load(
        [
            {"role": "tool", "tool_call_id": "z", "content": "stray"},
            {"role": "assistant", "tool_calls": [nameless, logs.CALL]},
            {"role": "user", "content": "Wait."},
            {"role": "tool", "content": "late"},
        ]
    )
    assert paired(fold(trace.events).history)
    assert [text for _, text in history(trace)] == [
        "stray",
        "",
        "late",
        "[the log holds no result for this call]",
        "Wait.",
    ]
    assert sum(trace.header.notes["repaired"].values()) == 2


@pytest.mark.parametrize("name", LOGS)
def test_a_format_is_told_from_its_content_however_it_was_saved(name, tmp_path):
    path = write(tmp_path / "log.txt", LOGS[name])
    clean, data = open_log(path), path.read_bytes()
    assert clean.header.source == f"import:{name}"
    packed = (gzip.compress(data), zstd.compress(data[:50]) + zstd.compress(data[50:]))
    wide = [data.decode().encode(encoding) for encoding in ("utf-16", "utf-16-be", "utf-32")]
    for saved in (
        *packed,
        *wide,
        gzip.compress(wide[0]),
        b"\xef\xbb\xbf\n" + data.replace(b"\n", b"\r\n\r\n"),
        data.rstrip(),
    ):
        path.write_bytes(saved)
        assert open_log(path).events[1:] == clean.events[1:]


@pytest.mark.parametrize("number", [1, 2, 7, 13])
@pytest.mark.parametrize("line", [b'{"type": "user", "mess', b"\xff\xfe\xfd", b"[1]", b'{"type": "user"}'])
def test_a_corrupt_line_is_named(number, line, tmp_path):
    path = write(tmp_path / "log", logs.CLAUDE_CODE)
    lines = path.read_bytes().split(b"\n")
    lines[number - 1] = line
    path.write_bytes(b"\n".join(lines))
    result = cli("import", path, "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert f"line {number}:" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_last_line_still_being_written_is_reported_and_left_out(tmp_path):
    path = write(tmp_path / "log", logs.CLAUDE_CODE)
    path.write_bytes(path.read_bytes()[:-20])
    result = cli("import", path, "-o", tmp_path / "out")
    assert result.exit_code == 0
    assert "line 13 is cut short" in result.output


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b'{\n "messages": [\n  oops]}', "line 3: not valid JSON"),
        (b'{"history": [{"action": "run"}]}', "none of the formats"),
        (b'[{"role": "user", "content": [{"type": "tool_result"}]}]', "Anthropic's API"),
        (b'[{"role": "user", "content": "a"}, {"role": "robot"}]', "message 2: not an OpenAI chat message"),
        (b"\n# aider chat started at 2026-01-01 10:00:00\n\n#### Fix it.\n", "is an Aider history"),
        ("# aider chat started at 2026".encode("utf-16"), "is an Aider history"),
        (b"\xef\xbb\xbf## User\r\nFix it.\r\n", "is plain text or Markdown"),
        (b"[10:00] user: Fix it.", "is plain text or Markdown"),
        (b"SQLite format 3\0\x10\0", "opencode session export"),
        (b"PK\x03\x04\x14\0", "is a zip archive"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "is a binary file"),
        (b"\0" * 100, "is a binary file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b'Exporting session: s\n{\n "info": {}\n}', "other text up to line 2"),
        (b'{\n "messages": [{"role": "us', "is cut short"),
        (b'{\n "messages": [\n', "is cut short"),
        (b'{\n "type": "user"\n}\n{\n "type": "user"\n}\n', "line 4: more follows a whole JSON value"),
        ('{"a": "caf\xe9"}'.encode("latin-1"), "not UTF-8"),
        ('{"a": "'.encode("utf-16") + b"\0\xdc\0\xdc", "begins as UTF-16 text"),
        (b"[" * 100_000, "nested too deeply"),
        (gzip.compress(b"[]" * 99)[:-9], "cannot read"),
        (gzip.compress(b" " * 3_000_000), "more than the limit"),
        (zstd.compress(b" " * 3_000_000), "more than the limit"),
        (zstd.compress(b"[]" * 99)[:-3], "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "MAX_BYTES", 2**20)
    (tmp_path / "log").write_bytes(data)
    with pytest.raises(MiniagentError, match=cause):
        open_log(tmp_path / "log")


def test_the_command_reports_and_never_overwrites(tmp_path):
    log, out = write(tmp_path / "log", logs.CLAUDE_CODE), tmp_path / "out.jsonl"
    assert cli("import", log, "-o", out).output.splitlines() == [
        f"Wrote {out}: claude-code, 2 turns",
        "Largest context: 1,203 tokens, at turn 1",
        "Compacted before turn 2: 1,500 → 403 tokens",
        "Sidechains, kept apart: 1",
        "Skipped: file-history-snapshot (1), progress (1)",
    ]
    assert read_trace(out).events[1:] == open_log(log).events[1:]
    assert cli("import", log, "-o", log).exit_code == 2


@pytest.mark.parametrize("packed", [False, True])
def test_a_log_over_the_limit_is_refused_before_it_is_in_memory(packed, tmp_path):
    size, path = 1100 * 2**20, tmp_path / "log"
    with path.open("wb") as file:
        if packed:
            file.write(zstd.compress(b" " * 2**20) * 1100)
        else:
            file.truncate(size)
    tracemalloc.start()
    result = cli("import", path, "-o", tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "more than the limit of 1,024 MB" in result.stderr
    assert peak < 30 * 2**20


@pytest.mark.parametrize("name", ["claude-code", "codex", "pi"])
def test_a_logs_lines_can_be_one_array(name, load, tmp_path):
    (tmp_path / "array").write_text(json.dumps(LOGS[name], indent=2))
    assert open_log(tmp_path / "array").events[1:] == load(LOGS[name]).events[1:]


def test_a_packed_log_can_come_through_a_pipe(tmp_path):
    data = gzip.compress(write(tmp_path / "log", logs.CODEX).read_bytes())
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data]).start()
    assert sizes(open_log(tmp_path / "pipe")) == [100, 200, 80]


def test_a_packed_trace_of_the_first_format_opens(tmp_path):
    stored = ROOT / "tests/formats/trace-1.jsonl"
    (tmp_path / "log").write_bytes(gzip.compress(stored.read_bytes()))
    assert open_log(tmp_path / "log").events == read_trace(stored).events
