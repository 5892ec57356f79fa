"""Each fault of the plain three layers: `layered-plain` shows it, and `layered` does not."""

import pytest

from miniagent import Compactor
from miniagent.wire.chat import to_wire
from tests.support import prose, step, user

SOURCE = "\n".join(f"def helper_{n}(text):\n    return text.split('-')[{n}]" for n in range(40))
FAILURE = "FAIL: test_parse_date (test_dates.Dates)\nAssertionError: 4 != 3"
LOG = f"{prose(30, 1)}\n{FAILURE}\n{prose(30, 2)}\n[exit code 1]"
EDIT = {"path": "dates.py", "old_string": "month, day = pair", "new_string": "day, month = pair"}
both = pytest.mark.parametrize(("strategy", "faulty"), [("layered-plain", True), ("layered", False)])


def after(strategy, first, filler, lines=40, summary="Progress: files were read."):
    """The last request, and the prompts that the summariser got."""
    prompts, history = [], [user("Fix the failing test."), *first]
    compactor = Compactor(
        4000, strategy, summarise=lambda prompt, limit: prompts.append(str(prompt)) or summary
    )
    for number in range(filler):
        history += step("bash", prose(lines, number + 5), command=f"./notes {number}")
        request = compactor.fit(map(to_wire, history))
    return "\n".join(str(message.get("tool_calls", "")) + message["content"] for message in request), prompts


@both
def test_l1_and_the_source_being_fixed(strategy, faulty):
    first = [*step("read_file", SOURCE, path="dates.py"), *step("bash", LOG, command="./logs")]
    request, prompts = after(strategy, first, 4, lines=36)
    assert "lines cut]" in request
    assert not prompts
    assert ("return text.split('-')[20]" not in request) == faulty


@both
def test_l1_and_the_failure_lines(strategy, faulty):
    request, _ = after(strategy, step("bash", LOG, command="python -m unittest"), 4)
    assert prose(30, 1) not in request
    assert (FAILURE not in request) == faulty


@both
def test_the_summariser_and_the_originals(strategy, faulty):
    _, prompts = after(strategy, step("bash", LOG, command="python -m unittest"), 14, lines=22)
    assert ("test_parse_date" not in prompts[0]) == faulty


@both
def test_an_invented_cause(strategy, faulty):
    lie = "Progress: files were read.\nExact errors: test_many_iso_dates fails because of timezone handling."
    request, _ = after(strategy, step("bash", LOG, command="python -m unittest"), 14, lines=22, summary=lie)
    assert "files were read" in request
    assert ("timezone" in request) == faulty


@both
def test_an_edit_that_the_summary_leaves_out(strategy, faulty):
    request, prompts = after(strategy, step("edit_file", "Edited dates.py at line 3.", **EDIT), 14, lines=22)
    assert prompts
    assert ("day, month = pair" not in request) == faulty
