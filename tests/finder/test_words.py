"""From a request's words to code."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.finder import Index, from_words
from tests.finder.projects import BASKET, SHOP, filler, write


@pytest.fixture
def shop(project):
    write(project, SHOP)
    return Index(project)


@pytest.mark.parametrize(
    "text",
    [
        "apply_discount takes too much off",
        "修复apply_discount的问题",
        "I get 'a discount cannot exceed the whole price'",
        "The basket's discount is wrong for a high percent",
        "--apply-discount takes too much off",
        "TypeError\n    at Basket.apply_discount (/srv/app/shop/basket.py:9:2)",
        "Look at src/shop/basket.py:245",
        'File "/home/kim/.venv/lib/python3.12/site-packages/shop/basket.py", line 9, in apply_discount',
        'File "C:\\Users\\kim\\shop\\basket.py", line 9, in apply_discount\r\n',
    ],
)
def test_each_kind_of_clue_leads_to_the_definition(shop, text):
    best = from_words(shop, text).units[0]
    assert (best.path, best.name) == ("src/shop/basket.py", "Basket.apply_discount")


@pytest.mark.parametrize(
    "text",
    [
        *("Commit what is staged", "thanks", "run the tests", "The tests fail. Fix the code.", "", "?"),
        "What is the capital of Peru?",
        "frobnicate_widget is broken",
        'File "/usr/lib/python3.12/mail/shipping.py", line 2, in send',
    ],
)
def test_words_that_point_nowhere_bring_nothing(shop, text):
    assert not from_words(shop, text)


def test_a_test_that_is_named_is_not_demoted(shop):
    assert from_words(shop, "test_apply_discount is flaky").paths[0] == "tests/test_basket.py"
    assert (
        from_words(shop, "Extend tests/test_basket.py for apply_discount").paths[0] == "tests/test_basket.py"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.go", "package a\nfunc (s *Shop) roundPrice() int {\n\treturn 1\n}\n"),
        ("a.rs", "impl Shop {\npub fn roundPrice() -> i32 {\n    1\n}\n}\n"),
        ("a.ts", "let a;\nexport const roundPrice = () => {\n  return 1;\n};\n"),
        ("A.java", "class A {\nint roundPrice() {\n  return 1;\n}\n}\n"),
        ("a.c", "int a;\nint roundPrice(void) {\n  return 1;\n}\n"),
        ("a.rb", "class A\ndef roundPrice\n  1\nend\nend\n"),
        ("a.swift", "let a = 1\nfunc roundPrice() -> Int {\n  return 1\n}\n"),
        ("a.sh", "a=1\nroundPrice() {\n  echo 1\n}\n"),
        ("a.lua", "\nfunction roundPrice()\n  return 1\nend\n"),
    ],
)
def test_every_language_is_searched(shop, project, name, text):
    write(project, {name: "\ufeff" + text.replace("\n", "\r\n")})
    assert from_words(shop, "roundPrice is off by one").units[0][:3] == (name, 2, 4)


@pytest.mark.parametrize("changed", ["a.py", "b.py"])
@pytest.mark.parametrize("known_by", ["time", "git"])
def test_a_recent_change_decides_between_equals(project, changed, known_by):
    write(project, {"a.py": BASKET, "b.py": BASKET})
    if known_by == "time":
        os.utime(project / ({"a.py", "b.py"} - {changed}).pop(), (0, 0))
    else:
        commit = "git -c user.name=a -c user.email=a@example.com -c commit.gpgSign=false commit -qm a"
        subprocess.run(f"git init -q && git add {changed} && {commit}", shell=True, check=True)
    assert from_words(Index(project), "apply_discount").paths[0] == changed


def test_a_long_docstring_is_left_out(project):
    write(
        project,
        {
            "a.py": 'def round_price(x):\n    """\n    Round it.\n'
            + "    More.\n" * 30
            + '    """\n    return x\n'
        },
    )
    units = from_words(Index(project), "round_price").units
    assert [(unit.first, unit.last) for unit in units] == [(35, 35), (1, 3)]


def test_of_a_huge_function_the_part_with_the_words_is_shown(project):
    steps = "    total = total + 1\n" * 500
    write(project, {"a.py": f"def add_up():\n{steps}    check_overflow(total)\n{steps}", "b.py": filler("b")})
    part, heading = from_words(Index(project), "check_overflow fails").units
    assert 1 < part.first <= 502 <= part.last < 1000
    assert heading.first == 1


@given(st.lists(st.sampled_from(["basket.py", ":", "9", "/", "\\", "`", "\n", "postage", "("]) | st.text()))
def test_whatever_the_words_the_units_are_real(shop, pieces):
    for unit in from_words(shop, "".join(pieces)).units:
        assert 1 <= unit.first <= unit.last <= len(shop.lines(unit.path))
