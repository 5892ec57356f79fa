"""The page in headless Chromium."""

import re

import pytest

from miniagent.history.events import Added, End, Observed, Reply, Request, RulerSpec
from miniagent.history.fold import fold, turns
from miniagent.history.messages import Message, Result
from miniagent.history.profile import Profile
from miniagent.lab.compare import Lab
from miniagent.trace.importers import open_log
from miniagent.trace.store import new_header, write_trace
from tests.report.pages import LAYERED, chat, embedded, in_view, made, recorded, shows, steps
from tests.support import prose, says, step, user
from tests.trace.logs import CLAUDE_CODE, write

HOSTILE = '</script><!--<script><img src="x.png" onerror="document.title=1"> {title} \u2028'


def test_mouse_and_keyboard_move_bar_and_transcript_together(visit, examples):
    page, last = visit(examples), len(list(turns(open_log(LAYERED).events)))
    chart = page.locator("#context .chart")
    tick = chart.locator("text.middle", has_text="4").bounding_box()
    chart.click(position={"x": tick["x"] - chart.bounding_box()["x"], "y": 150})
    assert shows(page, 4)
    for key, turn in [("ArrowRight", 5), ("End", last), ("ArrowRight", last), ("Home", 1)]:
        page.keyboard.press(key)
        assert shows(page, turn)
    page.get_by_role("button", name="Turn 2", exact=True).click()
    assert shows(page, 2)


def test_a_compaction_shows_before_and_after(visit, tmp_path):
    page = visit(made(tmp_path, write(tmp_path / "log", CLAUDE_CODE)))
    page.locator("button.tile", has_text="Compactions").click()
    page.locator(".compaction .before .changed summary").evaluate_all(
        "rows => rows.forEach(row => row.click())"
    )
    page.locator(".compaction .before .message").first.wait_for()
    before, after = (page.locator(".compaction .scroller").nth(side).inner_text() for side in (0, 1))
    assert "text of a" in before
    assert "text of a" not in after
    assert "Both files were read." in after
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
    cells = page.locator(".what-ifs tr:has([aria-pressed=true]) td").all_inner_texts()
    assert cells[0].removeprefix("≈ ") == f"{result['tokens']:,}"
    assert ["lost" in cell for cell in cells[3:]] == [row["kept"] is False for row in result["checklist"]]
    history = fold(lab.trace.events).history
    origins = [entry["source"] and history[entry["source"]].origin for entry in result["entries"]]
    unsent = [  # calls as text leave these out
        entry["role"] == "assistant" and origin in ("briefing", "filler")
        for entry, origin in zip(result["entries"], origins, strict=True)
    ]
    assert page.locator("#what-if-detail .message").count() == unsent.count(False)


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
    assert page.title() == "<img src=x> · miniagent"
    assert page.locator("img").count() == 0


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


def test_a_bar_that_jumps_says_what_was_added_and_links_to_it(visit, tmp_path):
    large = step("bash", prose(1500), command="cat build.log")
    log = chat(tmp_path / "log", user("Go."), *steps(8), *large, *steps(8))
    page = visit(made(tmp_path, log, "--strategy", "none"))
    tick, chart = page.locator("#context text.middle", has_text="10"), page.locator("#context .chart")
    chart.click(position={"x": tick.bounding_box()["x"] - chart.bounding_box()["x"] + 5, "y": 150})
    assert re.fullmatch(r"\+1\d,\d{3} tokens since turn 9", page.locator(".added > b").inner_text())
    link = page.locator(".added button").first
    assert link.inner_text() == "Result: bash cat build.log"
    link.click()
    assert page.locator(".found pre").text_content() == large[1].content
    assert in_view(page.locator(".found"), page.locator("#transcript"))
    assert chart.get_attribute("aria-valuenow") == "10"


def test_the_largest_result_opens_as_the_whole_output(visit, tmp_path):
    asked, clipped = step("bash", prose(40), command="pytest")
    whole = Added(message=clipped, output=prose(400))
    trace = recorded(tmp_path / "trace", user("Go."), asked, whole, *steps(3))
    page = visit(made(tmp_path, trace, "--strategy", "none"))
    page.locator("#context .chart").press("End")
    page.locator("button.tile", has_text="Largest result").click()
    assert page.locator(".found .whole pre").text_content() == whole.output
    assert in_view(page.locator(".found .whole pre"), page.locator(".scroller:has(.found)"))


def test_the_largest_result_is_the_largest_before_clipping(visit, tmp_path):
    asked, clipped = step("bash", "cut short", command="pytest")
    events = [*step("bash", prose(30), command="ls"), asked, Added(message=clipped, output=prose(400))]
    page = visit(made(tmp_path, recorded(tmp_path / "trace", user("Go."), *events), "--strategy", "none"))
    assert "bash pytest" in page.locator("button.tile", has_text="Largest result").inner_text()


def test_without_the_runs_tokenizer_estimates_are_marked(visit, tmp_path):
    ruler = RulerSpec(kind="template", name=str(tmp_path / "gone"), sha256="0" * 64)
    turn = [Request(tokens=5000, parts={"user": 5000}), Reply(message=says("Done."))]
    trace = recorded(tmp_path / "trace", user("Go."), *turn, ruler=ruler, budget=8000)
    path = made(tmp_path, trace, "--strategy", "none")
    page = visit(path)
    assert f"--tokenizer {ruler.name}" in page.locator("header p.warning").inner_text()
    assert {text[0] for text in page.locator(".head .number").all_inner_texts()} == {"≈"}
    assert "Local count\t5,000" in page.locator("#figures").inner_text()
    (run,) = embedded(path.read_text())
    assert run["recorded_sizes"] == run["budgets"][0]["rows"][0]["sizes"]


def test_on_a_phone_the_what_ifs_keep_their_names_and_show_the_share_lost(visit, tmp_path):
    said = [user(f"Also keep rule number {number} in mind.") for number in range(4)]
    history = [user("Go."), says("Yes."), said[0], *step("bash", prose(150), command="ls"), says("Yes.")]
    for message in said[1:]:
        history += [message, says("Yes.")]
    page = visit(made(tmp_path, chat(tmp_path / "log", *history), "--budget", 1000, "--strategy", "truncate"))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".what-ifs td.partly").all_inner_texts() == ["1 of 4 lost"]
    frame, name = page.locator("#what-if .wide"), page.locator(".what-ifs tbody th")
    assert frame.evaluate("frame => { frame.scrollLeft = 9999; return frame.scrollLeft }") > 100
    assert name.bounding_box()["x"] == pytest.approx(frame.bounding_box()["x"], abs=1)


def test_runs_that_hit_the_turn_limit_show_their_checks_result(visit, tmp_path):
    traces = [
        recorded(tmp_path / name, user("Go."), *steps(1), End(status="unfinished", check_passed=passed))
        for name, passed in (("one", True), ("two", False))
    ]
    page = visit(made(tmp_path, *traces, "--strategy", "none"))
    outcomes = page.locator("#side-by-side tr", has_text="Outcome").locator("td").all_inner_texts()
    assert outcomes == ["unfinished, check passed", "unfinished, check failed"]
    assert page.locator("header .badge.good").inner_text() == "unfinished, check passed"


def test_origins_results_profile_observations_and_times_are_shown(visit, tmp_path):
    asked, answered = step("bash", "1 failed", command="pytest")
    events = [
        user("Go."),
        Request(),
        Reply(
            message=asked.model_copy(update={"reasoning": "Test first."}),
            seconds=12.0,
            first_token_seconds=0.84,
        ),
        answered.model_copy(update={"result": Result(status="failed", exit_code=3)}),
        Message(role="user", content="Use tabs.", origin="steer"),
        Observed(kind="file", question={"path": "a.py"}, answer={"text": "x = 1"}),
        says("Done."),
    ]
    profile = Profile(name="qwen3", sampling={"top_k": 20}, reasoning_field="reasoning_content")
    page = visit(made(tmp_path, recorded(tmp_path / "trace", *events, profile=profile), "--strategy", "none"))
    assert page.locator("#transcript .tag").all_inner_texts() == ["exit 3", "typed during the job"]
    assert "profile: qwen3: top_k 20, reasoning sent back" in page.locator("header").inner_text()
    assert "first token after\t0.84 s" in page.locator("#figures").inner_text()
    page.locator(".observed summary").click()
    assert "a.py" in page.locator(".observed pre").inner_text()


def test_a_long_transcript_is_drawn_in_parts_and_every_turn_can_be_reached(visit, tmp_path):
    log = chat(
        tmp_path / "log", user("Go."), *steps(900), *step("bash", prose(30), command="cat a"), *steps(99)
    )
    page = visit(made(tmp_path, log))
    assert page.locator(".turn").count() == 300
    assert page.locator("#context svg *").count() < 100
    assert "--budget" in page.locator("#what-if").inner_text()
    page.get_by_role("button", name="Show the turns after 300").click()
    assert shows(page, 301)
    page.locator("button.tile", has_text="Largest result").click()
    assert shows(page, 901)
    page.locator("#context .chart").press("Home")
    assert shows(page, 1)
