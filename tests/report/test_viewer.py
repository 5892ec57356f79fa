"""The page's data, and the page itself in headless Chromium."""

import json
import os
import re
import shutil
import subprocess

import pytest

from miniagent.cli.commands.view import open_in_browser
from miniagent.history.events import Added, Request
from miniagent.history.fold import turns
from miniagent.history.messages import Message
from miniagent.lab.compare import Lab
from miniagent.report.viewer import render
from miniagent.trace.importers import open_log
from miniagent.trace.store import new_header, write_trace
from miniagent.wire.chat import to_wire
from tests.support import ROOT, cli, says, step, user
from tests.trace.logs import CLAUDE_CODE, LOGS, write

LAYERED, TRUNCATE = (ROOT / f"traces/examples/scripted-{name}.jsonl" for name in ("layered", "truncate"))
HOSTILE = '</script><!--<script><img src="x.png" onerror="document.title=1"> {title} \u2028'


def embedded(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.DOTALL)[1])["runs"]


def chat(path, *messages):
    return write(path, {"messages": [to_wire(message) for message in messages]})


def made(folder, *arguments):
    assert cli("view", *arguments, "-o", folder / "page.html").exit_code == 0
    return folder / "page.html"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return made(tmp_path_factory.mktemp("page"), LAYERED, TRUNCATE)


@pytest.fixture(scope="module")
def browser():
    if not (program := os.environ.get("MINIAGENT_TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, or its path in MINIAGENT_TEST_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. Any other request, script error or breach of the page's policy fails the test."""
    page, faults, allowed = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
    page.on("request", lambda request: request.url in allowed or faults.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))

    def open_page(path):
        allowed.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def shows(page, turn):
    """The bar and the transcript agree on the turn, and the turn is in view."""
    page.locator(f'#context .chart[aria-valuenow="{turn}"]').wait_for()
    block, frame = page.locator(".turn[aria-current]"), page.locator("#transcript").bounding_box()
    box = block.bounding_box()
    seen = frame["y"] - box["height"] < box["y"] < frame["y"] + frame["height"]
    return seen and block.get_attribute("data-turn") == str(turn)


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
    steps = [message for number in range(20) for message in step("bash", f"<{number}> output", command="ls")]
    text = made(tmp_path, chat(tmp_path / "log", user("Go."), *steps, says("Done."))).read_text()
    assert text.count("u003c3> output") == 1


def test_mouse_and_keyboard_move_bar_and_transcript_together(visit, examples):
    page, last = visit(examples), len(list(turns(open_log(LAYERED).events)))
    chart = page.locator("#context .chart")
    tick = chart.locator("text.middle", has_text="4").bounding_box()
    chart.click(position={"x": tick["x"] - chart.bounding_box()["x"], "y": 150})
    assert shows(page, 4)
    for key, turn in [("ArrowRight", 5), ("End", last), ("ArrowRight", last), ("Home", 1)]:
        page.keyboard.press(key)
        assert shows(page, turn)
    page.locator('[data-turn="3"] .message').first.click()
    assert shows(page, 3)
    page.get_by_role("button", name="Turn 2", exact=True).focus()
    assert shows(page, 2)
    page.locator("#transcript").hover()
    page.mouse.wheel(0, 100_000)
    assert shows(page, last)


def test_the_largest_result_and_its_whole_output(visit, examples):
    page, trace = visit(examples), open_log(LAYERED)
    results = [event for event in trace.events if isinstance(event, Added) and event.message.role == "tool"]
    size = Lab(trace).counter.message
    largest = max(results, key=lambda event: size(event.message))
    page.locator("button.tile", has_text="Largest result").click()
    assert page.locator(".found pre").first.text_content() == largest.message.content
    page.locator(".found summary").click()
    assert page.locator(".found details pre").text_content() == largest.output


def test_what_the_model_saw_is_the_request(visit, examples):
    page = visit(examples)
    page.get_by_role("button", name="What the model saw").click()
    for turn in turns(open_log(LAYERED).events):
        page.locator("#request .more").evaluate_all("buttons => buttons.forEach(button => button.click())")
        expected = [
            text
            for message in turn.messages
            for text in (message.content, *(f"{call.name} {call.arguments}" for call in message.calls))
            if text.strip()
        ]
        assert page.locator("#request [data-message] pre").all_text_contents() == expected
        page.locator("#context .chart").press("ArrowRight")


def test_a_compaction_shows_before_and_after(visit, tmp_path):
    page = visit(made(tmp_path, write(tmp_path / "log", CLAUDE_CODE)))
    page.locator("button.tile", has_text="Compactions").click()
    before, after = (page.locator(".compaction .scroller").nth(side).inner_text() for side in (0, 1))
    assert ("text of a" in before, "text of a" in after, "Both files were read." in after) == (
        True,
        False,
        True,
    )
    assert "1,500 → 403" in page.locator(".compaction summary").first.inner_text()
    assert "not in the log" in page.locator("#figures").inner_text()
    page.locator(".sidechain summary").click()
    assert page.locator(".sidechain pre").first.text_content() == "Look around."


def test_the_sliders_show_what_python_computed(visit, examples):
    page, lab = visit(examples), Lab(open_log(LAYERED))
    page.get_by_label("Window", exact=True).press("Home")
    verdicts = [
        f"fires at turn {row['fires']}" if row["fires"] else "never fires" for row in lab.triggers(1000)
    ]
    assert page.locator(".trigger > .row > :last-child").all_inner_texts() == verdicts
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.get_by_label("Budget", exact=True).press(key)
    page.locator("#what-if").get_by_role("button", name="truncate").click()
    result = lab.what_if("truncate", 2400)
    marks = [{True: "✓ kept", False: "✗ lost", None: "–"}[row["kept"]] for row in result["checklist"]]
    cells = page.locator(".what-ifs tr:has([aria-pressed=true]) td").all_inner_texts()
    assert (cells[0], cells[3:]) == (f"{result['tokens']:,}", marks)
    assert page.locator("#what-if-detail .message").count() == len(result["entries"])


def test_two_runs_side_by_side_in_both_schemes_on_a_phone(visit, examples):
    page = visit(examples)
    assert page.locator("#side-by-side .warning").all_inner_texts() == ["Scripted", "Scripted"]
    page.locator("nav").get_by_role("button", name="scripted-truncate").click()
    assert "strategy: truncate" in page.locator(".run header").inner_text()
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_timeout(200)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_hostile_text_stays_text(visit, tmp_path):
    calls = step(HOSTILE, HOSTILE, say=HOSTILE, **{HOSTILE: HOSTILE})
    page = visit(made(tmp_path, chat(tmp_path / "<img src=x>.json", user(HOSTILE), *calls, says("\ud800"))))
    assert page.locator("#transcript pre").first.text_content() == HOSTILE
    assert (page.title(), page.locator("img").count()) == ("<img src=x> · miniagent", 0)


def test_redaction_reaches_everything_embedded(visit, tmp_path):
    key = "sk-" + "a1B2" * 10
    output = f"/Users/ada/x {key}\n" * 200
    log = chat(
        tmp_path / "log", user(key), *step("bash", output, command=f"cd /home/ada\n{key}"), says("Ok.")
    )
    assert "ada/" in made(tmp_path, log).read_text()
    path = made(tmp_path, log, "--redact")
    assert not re.search("/ada|a1B2|/home/", path.read_text())
    assert visit(path).locator("#transcript pre").first.text_content() == "[redacted]"


def test_a_trace_without_turns_still_shows_its_messages(visit, tmp_path):
    write_trace(tmp_path / "trace", [new_header("chat"), Added(message=Message(role="user", content="Hi."))])
    assert visit(made(tmp_path, tmp_path / "trace")).locator("pre").all_text_contents() == ["Hi."]


def test_the_longest_history(visit, shared, tmp_path):
    # At this budget few strategies have much to do, which keeps the test short.
    path = made(tmp_path, shared / "corpus/sessions/pi--before-compaction.json.gz", "--budget", 2_000_000)
    page, last = visit(path), len(embedded(path.read_text())[0]["turns"])
    assert last >= 433
    page.locator("#context .chart").press("End")
    assert shows(page, last)
    assert page.locator("#context svg *").count() < 100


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
