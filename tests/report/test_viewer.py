"""The page's data, and the command that writes it."""

import shutil
import subprocess

import pytest

from miniagent.cli.commands.view import open_in_browser
from miniagent.history.events import Added, Request
from miniagent.history.fold import turns
from miniagent.history.messages import Message
from miniagent.lab.compare import Lab
from miniagent.report import viewer, what_ifs
from miniagent.report.viewer import render
from miniagent.tokens.estimate import Estimate
from miniagent.trace.importers import open_log
from tests.report.pages import LAYERED, chat, embedded, made, recorded, steps
from tests.support import ROOT, cli, prose, says, step, user
from tests.trace.logs import CLAUDE_CODE, LOGS, write


def test_bars_are_the_recorded_counts(examples):
    run = embedded(examples.read_text())[0]
    requests = [event for event in open_log(LAYERED).events if isinstance(event, Request)]
    assert [turn["local"] for turn in run["turns"]] == [request.tokens for request in requests]
    assert run["facts"]["Total tokens"].endswith("(local count of prompts)")


@pytest.mark.parametrize("name", LOGS)
def test_an_imported_bar_counts_what_was_in_the_context(name, tmp_path):
    trace = open_log(write(tmp_path / "log", LOGS[name]))
    (run,) = embedded(render([(name, trace)]))
    count = Lab(trace).counter.count
    assert [turn["local"] for turn in run["turns"]] == [count(turn.messages) for turn in turns(trace.events)]


def test_a_message_is_stored_once(tmp_path):
    text = made(tmp_path, chat(tmp_path / "log", user("Go."), *steps(20), says("Done."))).read_text()
    assert text.count('"output 3"') == 1


def test_the_page_goes_to_the_data_folder_and_never_over_its_input(tmp_path, home):
    log = write(tmp_path / "log.jsonl", CLAUDE_CODE)
    assert cli("view", log).output == f"{home / 'views/log.html'}\n"
    assert cli("view", log, "-o", log).exit_code == 2


def test_a_browser_opens_only_on_a_desktop(monkeypatch, tmp_path):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: started.append(command))
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    for display in ("", ":0"):
        monkeypatch.setenv("DISPLAY", display)
        open_in_browser(tmp_path)
    assert started == [["xdg-open", tmp_path]]


@pytest.mark.parametrize("held", [b'{"role": "user"}\n', b"<!doctype html><title>Mine</title>", b"\x1f\x8b"])
def test_a_file_of_another_kind_is_never_overwritten(held, tmp_path):
    log, other = chat(tmp_path / "log", user("Go.")), tmp_path / "other.html"
    other.write_bytes(held)
    for command in ("view", "import"):
        assert "never overwritten" in cli(command, log, "-o", other).stderr
        assert other.read_bytes() == held


def test_a_page_replaces_an_earlier_page(tmp_path):
    made(tmp_path, chat(tmp_path / ("x" * 200), user("First.")))
    assert "Second." in made(tmp_path, chat(tmp_path / "log", user("Second."))).read_text()


def test_a_long_history_gets_only_the_what_ifs_that_are_asked_for(tmp_path, monkeypatch):
    log = chat(tmp_path / "log", user("Go."), *steps(what_ifs.SHORT_TURNS + 1))
    tried, what_if = [], Lab.what_if
    monkeypatch.setattr(Lab, "what_if", lambda lab, *choice: tried.append(choice) or what_if(lab, *choice))
    made(tmp_path, log)
    assert tried == []
    made(tmp_path, log, "--strategy", "truncate")
    assert tried == [("truncate", 8000)]
    assert cli("view", log, "--strategy", "nonsense").exit_code == 2


def test_the_usual_budget_holds_an_agents_large_prompt(tmp_path):
    log = chat(tmp_path / "log", Message(role="system", content=prose(600)), user("Go."), *steps(31))
    (run,) = embedded(made(tmp_path, log, "--strategy", "truncate").read_text())
    assert run["first_budget"] == 16_000


def test_a_large_history_is_counted_from_samples_and_says_so(tmp_path, monkeypatch):
    output = (ROOT / "tests/tokens/code_sample.txt").read_text() * 7 + "修复" * 3000
    log = chat(tmp_path / "log", user("Go."), *step("bash", output, command="cat a"), says("Done."))
    monkeypatch.setattr(viewer, "SAMPLED_FROM", 10_000)
    monkeypatch.setattr(what_ifs, "SHORT_CHARACTERS", 5000)
    (run,) = embedded(made(tmp_path, log).read_text())
    assert "sampled" in run["ruler"]
    assert run["messages"][2]["tokens"] == pytest.approx(Estimate().text(output), rel=0.25)


def test_megabytes_of_clipped_output_are_not_counted_whole(tmp_path):
    asked, clipped = step("bash", "cut short", command="make")
    line = "gcc -c part.c\n"
    trace = recorded(tmp_path / "trace", user("Go."), asked, Added(message=clipped, output=line * 100_000))
    (run,) = embedded(made(tmp_path, trace, "--strategy", "none").read_text())
    assert run["messages"][2]["output_sampled"]
    assert run["messages"][2]["output_tokens"] == pytest.approx(Estimate().text(line * 100) * 1000, rel=0.15)
