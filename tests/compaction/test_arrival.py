"""Condensing a result before the server first reads it."""

import json
import random
import re
from pathlib import Path

import pytest

from miniagent import Compactor
from miniagent.text.shorten import clip, uncoloured
from miniagent.wire.chat import to_wire
from tests.support import prose, step, user

both = pytest.mark.parametrize("strategy", ["ledger", "layered"])


def shown(output, budget=8000, strategy="ledger"):
    history = [user("Go."), *step("bash", output, command="./run")]
    return Compactor(budget, strategy).fit(map(to_wire, history))[-1]["content"]


def word(chance):
    return "".join(chance.choices("abcdefghijklmnop", k=7))


LOGS = {
    "levels": lambda n, chance: f"2031-01-02 10:00:{n % 60:02} INFO worker {n} took job {n * 31}",
    "names": lambda n, chance: f"> Task :{word(chance)}:{word(chance)} UP-TO-DATE",
    "no pattern": lambda n, chance: prose(1, n),
}


@both
@pytest.mark.parametrize("budget", [4000, 8000])
def test_data_that_fits_is_shown_whole(strategy, budget):
    rows = "\n".join(f"{n}|customer {n:03}|2031-01-{n % 28 + 1:02}|{n * 37}" for n in range(90))
    assert shown(rows, budget, strategy) == rows


@both
@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(
    "line",
    [
        "BUILD SUCCESSFUL in 41s",
        "2031-01-02 10:00:07 INFO all 42 migrations verified",
        "e: file:///src/Cart.kt:12:5 Unresolved reference: amount",
        "rspec ./spec/cart_spec.rb:12 # Cart adds up its items",
        "frobnicator gave up: the widget is inside out",
    ],
)
def test_a_rare_line_outlives_common_ones(strategy, log, line):
    chance = random.Random(0)
    lines = [LOGS[log](n, chance) for n in range(600)]
    output = "\n".join([*lines[:311], line, *lines[311:]])
    text = shown(output, strategy=strategy)
    assert line in text
    assert len(text) < 3000
    assert line in clip(output, 1000, "a file")


def test_a_rare_line_outlives_hundreds_that_look_like_failures():
    noise = [f"error: retrying request {n}" for n in range(300)]
    assert "disk quota reached" in clip("\n".join([*noise, "disk quota reached", *noise]), 600, "a file")


@both
def test_a_short_output_is_shown_as_a_terminal_leaves_it(strategy):
    lines = [f"step {n} done" for n in range(12)]
    frames = "".join(f"\r{percent}%" for percent in range(0, 101, 5))
    output = "".join(f"\x1b[32m{line}\x1b[0m\n" for line in lines) + frames
    assert shown(output, strategy=strategy) == "\n".join([*lines, "100%"])


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("a\r\nb\r\n", "a\nb\n"),
        ("1%\x1b[2K\x1b[1G99%", "99%"),
        ("start\none 1%\ntwo 1%\n\x1b[2Aone 100%\ntwo 100%\nend", "start\none 100%\ntwo 100%\nend"),
        ("one 1%\ntwo 1%\n\x1b[2Aone done\r\x1b[2Bend", "one done\ntwo 1%\nend"),
        ("wait |\b/\b-\bdone", "wait done"),
        ("\x1b]0;title\x07\x1b(Btext", "text"),
    ],
)
def test_redrawn_text_has_its_last_state(printed, left):
    assert uncoloured(printed) == left


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"returncode": 1, "output": text}, indent=2)])
def test_passing_tests_are_counted_and_the_whole_output_is_kept(wrap):
    passing = "".join(f"\x1b[32mtest_{n} (t.T) ... ok\x1b[0m\n" for n in range(150))
    output = wrap(f"{passing}FAIL: test_total (t.T)\nAssertionError: 6 != 3\n{passing}")
    text = shown(output, 30000)
    assert len(text) < 1000
    assert "FAIL: test_total (t.T)\nAssertionError: 6 != 3" in text
    assert Path(re.search(r"/\S+\.txt", text)[0]).read_text() == output
