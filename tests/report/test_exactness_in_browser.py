"""What the page shows of requests, take-backs and times, at a laptop's width and a phone's."""

import pytest

from miniagent.history.events import Added, Compaction, Replacement, Reply, Request, Summary
from miniagent.history.fold import turns
from miniagent.trace.store import read_trace
from miniagent.wire import formats
from tests.report.pages import ATTEMPTS, LAYERED, STORED_TRACES, in_view, page_of, recorded, steps, texts_in
from tests.support import DONE, prose, step, user

EVERY_REQUEST = """() => {
  const next = document.querySelector("[aria-label='Next turn']"), shown = [];
  for (let more = true; more; next.click()) {
    document.querySelectorAll("#request .more").forEach((button) => button.click());
    shown.push([...document.querySelectorAll("#request pre")].map((pre) => pre.textContent));
    more = !next.disabled;
  }
  return shown;
}"""


def test_what_the_model_got_is_the_request_of_every_turn_of_every_stored_trace(visit, tmp_path):
    page = visit(page_of(tmp_path, *STORED_TRACES))
    for at, path in enumerate(STORED_TRACES):
        page.locator("nav button").nth(at).dispatch_event("click")
        page.locator("button", has_text="What the model got").dispatch_event("click")
        bodies = [
            formats.body(t.setup, t.messages, t.request.options) for t in turns(read_trace(path).events)
        ]
        assert page.evaluate(EVERY_REQUEST) == list(map(texts_in, bodies)), path


def test_the_first_request_lists_nothing_that_was_removed_before_it(visit_at_each_width, tmp_path):
    cut = Compaction(
        layer="drop", before=900, after=30, what="", replacements=(Replacement(start=1, stop=3),)
    )
    events = [Added(message=message) for message in step("bash", prose(80), command="cat gone.log")]
    page = visit_at_each_width(
        page_of(tmp_path, recorded(tmp_path / "trace", user("Go."), *events, cut, DONE))
    )
    assert page.locator(".added li button").all_inner_texts() == ["User: Go."]
    assert "never sent" in page.locator("#transcript .message", has_text="bash cat gone.log").inner_text()


def test_a_condensed_result_stands_as_it_was_sent_below_its_longer_forms(visit_at_each_width, tmp_path):
    page = visit_at_each_width(page_of(tmp_path, LAYERED))
    page.locator("button.tile", has_text="Largest result").click()
    card = page.locator(".found")
    number = int(card.locator(".caption").inner_text().removeprefix("As the model got it in turn "))
    card.locator(".body .more").click()
    sent = list(turns(read_trace(LAYERED).events))[number - 1].messages[-1].content
    assert card.locator(".body pre").text_content() == sent
    assert len(card.locator(".whole pre").first.text_content()) > 3 * len(sent)
    assert card.locator(".whole").count() == 2
    page.locator("#context .chart").press("ArrowRight")
    largest = page.locator(".added li .number").first.inner_text()
    assert int(largest.strip("≈ ").replace(",", "")) < 1200


def test_a_take_back_a_fresh_start_and_lost_words_stand_where_they_belong(visit_at_each_width, tmp_path):
    page = visit_at_each_width(page_of(tmp_path, ATTEMPTS))

    def turns_with(text):
        blocks = page.locator(".turn", has=page.locator(".tag", has_text=text))
        return blocks.evaluate_all("blocks => blocks.map(block => block.dataset.turn)")

    assert turns_with("edits taken back") == turns_with("taken back after turn 3") == ["3"]
    assert turns_with("words left out") == ["2"]
    assert page.locator(".left-out pre").inner_text().endswith("month and day.")
    assert "(no reply)" not in page.locator("#transcript").inner_text()  # plain calls never send it
    page.locator("#actions li", has_text="Took back edits").locator("button").click()
    assert page.locator(".turn[aria-current]").get_attribute("data-turn") == "3"
    assert in_view(page.locator(".found"), page.locator("#transcript"))
    page.locator("button.tile", has_text="Compactions").click()
    after = page.locator("#compaction-0 .after .changed").inner_text()
    assert "dateparse.py" in after and "So far:" in after


def test_reading_the_cause_of_a_jump_leaves_its_list_in_place(visit_at_each_width, tmp_path):
    large = step("bash", prose(300), command="cat build.log")
    page = visit_at_each_width(page_of(tmp_path, recorded(tmp_path / "t", user("Go."), *large, *steps(12))))
    page.locator("#context .chart").press("ArrowRight")
    figures, cursor = page.locator("#figures").inner_text(), page.locator("#context .cursor")
    page.locator(".added button").first.click()
    place = cursor.get_attribute("x")
    page.locator("#transcript").evaluate("transcript => { transcript.scrollTop = transcript.scrollHeight }")
    page.locator(f'#context .cursor:not([x="{place}"])').wait_for()
    page.locator('[data-turn="13"] .message').first.click()
    assert page.locator("#figures").inner_text() == figures


@pytest.mark.parametrize("runs", [2, 9])
def test_a_table_that_is_cut_off_says_so(visit_at_each_width, tmp_path, runs):
    traces = [recorded(tmp_path / f"a_long_name_of_run_{at}", user("Go."), DONE) for at in range(runs)]
    page = visit_at_each_width(page_of(tmp_path, *traces))
    is_cut = runs > 2 or page.viewport_size["width"] < 400
    assert page.locator("#side-by-side .wide").evaluate("e => e.scrollWidth > e.clientWidth") == is_cut
    page.locator("#side-by-side .sideways", has_text="columns").wait_for(
        state="visible" if is_cut else "hidden"
    )


def test_the_time_is_given_by_kind_for_the_run_and_for_a_turn(visit_at_each_width, tmp_path):
    asked, answered = step("bash", "ok", command="make")
    events = [
        *(user("Go."), Request(), Reply(error="503", kept=False, seconds=1.0)),
        *(Request(), Reply(message=asked, seconds=12.0, prompt_seconds=2.0, thinking_seconds=6.0)),
        *(Added(message=answered, seconds=3.0), Summary(messages=(), max_tokens=9, seconds=4.0), DONE),
    ]
    page = visit_at_each_width(page_of(tmp_path, recorded(tmp_path / "trace", *events)))
    assert page.locator("#time .legend > span").all_inner_texts() == [
        "reading the prompt 2.00 s (10%)",
        "thinking 6.00 s (30%)",
        "writing the answer 4.00 s (20%)",
        "calls 3.00 s (15%)",
        "summaries 4.00 s (20%)",
        "requests, not split 1.00 s (5%)",
    ]
    page.locator("#context .chart").press("ArrowRight")
    assert "Time\t15 s" in page.locator("#figures").inner_text()
