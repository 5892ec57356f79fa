import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.finder import Index
from miniagent.finder.coverage import Suspicion, Tally
from miniagent.finder.failure import from_failure
from miniagent.structure.runs import Case, Place, Run

SHOP = {
    "shop/rates.py": "import os\n\nUNUSED = 1\n\n\n\n\n\nVAT = 0.3\n",
    "shop/cart.py": (
        "from shop.rates import VAT\n"
        "def total(prices):\n"
        "    return with_tax(sum(prices))\n"
        "def with_tax(net):\n"
        "    return net * (1 + VAT)\n"
        "def count(prices):\n"
        "    return len(prices)\n"
    ),
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef prices():\n    return [4, 6]\n",
    "tests/test_cart.py": (
        "from shop.cart import count, total\n"
        "def test_count(prices):\n"
        "    assert count(prices) == 2\n"
        "@pytest.mark.parametrize('gross', [12])\n"
        "def test_total(prices, gross):\n"
        "    assert total(prices) == gross\n"
    ),
}
IN_TEST = Place("tests/test_cart.py", 6, "test_total")


def write(project, files):
    for path, text in files.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_bytes(text.encode())
    return Index(project)


def failing(*frames, name="tests/test_cart.py::test_total[12]"):
    return Run("pytest", (Case(name, "failed", frames[0] if frames else None, frames),))


def names(found):
    return [unit.name for unit in found.units]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_test_comes_whole_with_its_fixture_and_then_what_it_calls(project, saved):
    found = from_failure(write(project, {path: saved(text) for path, text in SHOP.items()}), failing(IN_TEST))
    assert names(found) == ["test_total", "prices", "total", "with_tax", "VAT"]
    assert found.units[0][:3] == ("tests/test_cart.py", 4, 6)
    assert found.paths == ["shop/cart.py", "shop/rates.py"]


def test_a_test_is_found_by_its_name_when_the_run_has_no_place(project):
    assert names(from_failure(write(project, SHOP), failing()))[:1] == ["test_total"]


def test_the_innermost_frame_comes_before_its_callers(project):
    run = failing(IN_TEST, Place("shop/cart.py", 3), Place("shop/cart.py", 5))
    assert names(from_failure(write(project, SHOP), run))[2:] == ["with_tax", "total", "VAT"]


def test_lines_that_only_failing_tests_run_come_first_with_the_constants_that_they_use(project):
    lines = {
        "shop/cart.py": {3: Tally(1, 30), 5: Tally(1, 0), 7: Tally(0, 9)},
        "shop/rates.py": {9: Tally(0, 0)},
    }
    found = from_failure(write(project, SHOP), failing(IN_TEST), Suspicion(Tally(1, 40), lines))
    assert names(found)[2:] == ["with_tax", "VAT", "total"]


def test_of_a_long_function_the_suspect_part_is_shown_and_not_its_docstring(project):
    long = 'def total(prices):\n    """Adds.\n' + "    More.\n" * 50 + '    """\n' + "    step()\n" * 300
    lines = {number: Tally(1, 0 if number == 200 else 9) for number in range(54, 354)}
    index = write(project, SHOP | {"shop/cart.py": long})
    code = from_failure(index, failing(IN_TEST), Suspicion(Tally(1, 9), {"shop/cart.py": lines})).units[2:]
    assert code[0][1:3] == (1, 1)
    assert code[1].first <= 200 <= code[1].last < code[1].first + 30
    assert not any(unit.first <= 30 <= unit.last for unit in code)


def test_a_line_that_explains_every_failure_beats_one_that_explains_few(project):
    lines = {"shop/cart.py": {5: Tally(10, 60), 7: Tally(2, 0)}}
    found = from_failure(write(project, SHOP), failing(IN_TEST), Suspicion(Tally(10, 99), lines))
    assert names(found)[2:] == ["with_tax", "count"]


def test_of_a_long_table_the_row_that_the_test_names_is_shown(project):
    rows = "".join(f'    "{"gross" if row == 150 else row}": 1,\n' for row in range(4, 300))
    index = write(
        project, SHOP | {"shop/cart.py": f"def rate(key):\n    return RATES[key]\nRATES = {{\n{rows}}}"}
    )
    found = from_failure(index, failing(IN_TEST), Suspicion(Tally(1, 9), {"shop/cart.py": {2: Tally(1, 9)}}))
    assert [unit.first <= 150 <= unit.last for unit in found.units[2:]] == [True, False]


def test_of_a_long_test_the_lines_before_the_failure_are_shown(project):
    index = write(project, {"test_a.py": "def test_a():\n" + "    assert step()\n" * 200})
    found = from_failure(index, failing(Place("test_a.py", 100)))
    assert [unit[1:3] for unit in found.units] == [(1, 1), (85, 103)]


@pytest.mark.parametrize(
    ("files", "place", "expected"),
    [
        (
            {
                "src/sum.js": "const START = 1;\nexport function sum(a, b) {\n  return START + a + b;\n}\n",
                "test/all.js": "import { sum } from '../src/sum.js';\ndescribe('sum', () => {\n"
                "  it('adds', () => {\n    expect(sum(1, 2)).toBe(3);\n  });\n});\n",
            },
            Place("test/all.js", 4),
            [("test/all.js", 3), ("src/sum.js", 2), ("src/sum.js", 1)],
        ),
        (
            {
                "calc/maths.go": "package calc\nfunc Sum(a, b int) int {\n\treturn a - b\n}\n",
                "calc/all_test.go": "package calc\nfunc TestSum(t *testing.T) {\n\tSum(1, 2)\n}\n",
            },
            Place("calc/all_test.go", 3),
            [("calc/all_test.go", 2), ("calc/maths.go", 2)],
        ),
        (
            {
                "src/lib.rs": "pub fn sum(a: i32) -> i32 {\n    a - 1\n}\n#[cfg(test)]\nmod tests {\n"
                "    #[test]\n    fn adds() {\n        assert_eq!(super::sum(1), 2);\n    }\n}\n"
            },
            Place("src/lib.rs", 8),
            [("src/lib.rs", 6), ("src/lib.rs", 1)],
        ),
    ],
)
def test_other_languages(project, files, place, expected):
    assert [unit[:2] for unit in from_failure(write(project, files), failing(place)).units] == expected


def test_a_run_that_passes_brings_nothing(project):
    assert not from_failure(write(project, SHOP), Run("pytest", (Case("a", "passed"),)))


paths = st.sampled_from([*SHOP, "gone.py", "../outside.py", "<stdin>", "", ".env"])
places = st.builds(Place, paths, st.integers(0, 12))
tallies = st.builds(Tally, st.integers(0, 3), st.integers(0, 3))


@settings(max_examples=30)
@given(st.lists(places, max_size=3), st.dictionaries(paths, st.dictionaries(st.integers(-1, 12), tallies)))
def test_whatever_a_run_says_only_lines_of_the_projects_own_files_are_found(project, frames, lines):
    index = write(project, SHOP | {"../outside.py": "a = 1\n" * 12, ".env": "API_KEY=abc\n" * 12})
    found = from_failure(index, failing(*frames), Suspicion(Tally(3, 3), lines))
    for unit in found.units:
        assert 1 <= unit.first <= unit.last <= SHOP[unit.path].count("\n")
    assert set(found.paths) <= set(SHOP)
