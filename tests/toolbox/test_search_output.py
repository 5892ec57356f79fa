import re
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from miniagent.toolbox.search_output import grouped_search

SHOP = "RATE = 2\n\n\nclass Cart:\n    def total(self):\n        return RATE * 3\n\n\nprint(RATE)\n"
GROUPED = """[file: src/shop-1-a.py]
1:RATE = 2
[in Cart.total]
6:        return RATE * 3
[top level]
9:print(RATE)"""


@pytest.fixture
def search(project, toolbox):
    """What a command printed, and what the model gets of it."""
    (project / "src").mkdir()
    (project / "src/shop-1-a.py").write_text(SHOP)

    def search(command):
        ran = subprocess.run(command, shell=True, cwd=project, capture_output=True, stdin=subprocess.DEVNULL)
        output = (ran.stdout + ran.stderr).decode().replace("\r\n", "\n").rstrip("\n")
        return output, grouped_search(toolbox.access, command, output)

    return search


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn RATE .",
        "grep -r RATE src --include='*.py'",
        "cd src && grep -rn RATE . | grep -v nothing | head -20",
        "find . -name '*.py' | xargs grep -Hn RATE",
        "git grep --no-index -n RATE || echo none",
        pytest.param(
            "rg RATE", marks=pytest.mark.skipif(not shutil.which("rg"), reason="rg is not installed")
        ),
    ],
)
def test_hits_are_grouped_by_file_and_definition(search, command):
    assert search(command)[1] == GROUPED


def test_the_bash_tool_groups_also_a_file_from_windows(project, use, search):
    (project / "src/shop-1-a.py").write_bytes(SHOP.replace("\n", "\r\n").encode())
    assert use("bash", command="grep -rn RATE src") == f"{GROUPED}\n[exit code 0]"


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn RATE . | wc -l",
        "grep -rn RATE . | sort -r",
        "grep -rn RATE . | cut -d: -f1,2",
        "grep -r RATE . | tail -1",
        "grep -rc RATE .",
        "grep -rl RATE .",
        "grep -rno RATE .",
        "grep -rb RATE .",
        "grep RATE src/shop-1-a.py",
        "grep -rn RATE . ; echo done",
        "tail -n +2 src/shop-1-a.py | grep -n RATE",
        "echo 'src/shop-1-a.py:1:RATE = 2'",
        "echo RATE > a.log; grep -Hn RATE a.log",
    ],
)
def test_any_other_output_stays_as_it_is(search, command):
    output, shown = search(command)
    assert output and shown == output


def test_what_is_left_out_is_named_and_the_declaration_stays(project, search):
    for number in range(40):
        uses = "".join(f"def user_{n}():\n    return price_of({n})\n" for n in range(10))
        (project / f"src/part_{number}.py").write_text(uses)
    (project / "src/zoo.py").write_text("def price_of(item):\n    return 1\n")
    (project / "a_test.py").write_text("price_of(1)\n" * 50)
    shown = search("grep -rn price_of .")[1]
    assert shown.startswith("[file: src/zoo.py]\n[in price_of]\n1:def price_of(item):\n")
    assert "[9 more here, at user_1, user_2, user_3, user_4 and 5 more]" in shown
    assert "a_test.py (50)" in shown and len(shown) < 8000
    hits = len(re.findall(r"(?m)^\d+:", shown))
    assert f"[{hits} of 451 matching lines in 42 files are shown." in shown


LINES = st.sampled_from(
    ["def f():", "    hit = 1", "hit", "", "--", "a.py:1:hit", "2-hit", "class C:", "    pass"]
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.lists(LINES, max_size=20), st.lists(LINES, max_size=20), st.sampled_from(["", "n", "nC1", "nA2"]))
def test_every_line_stands_under_its_own_file_and_number(project, search, one, other, options):
    files = {"a.py": one, "b.py": other}
    for name, lines in files.items():
        (project / name).write_text("".join(f"{line}\n" for line in lines))
    output, shown = search(f"grep -H{options} hit a.py b.py")
    assert len(shown) <= 1.5 * len(output) + 80
    if shown != output:
        matches = []
        for name, rows in re.findall(r"\[file: (.*)\]((?:\n(?!\[file).*)*)", shown):
            for number, mark, text in re.findall(r"(?m)^(\d+)([:-])(.*)", rows):
                assert files[name][int(number) - 1] == text
                matches += [text] if mark == ":" else []
        assert matches == [line for line in [*one, *other] if "hit" in line]
