"""What `ledger` keeps of turns that are long gone."""

import json
import re
from pathlib import Path

import pytest

from miniagent import Compactor
from miniagent.wire.chat import to_wire
from tests.support import prose, says, step, user

SOURCE = "def total(items):\n    amount = sum(items)\n    return amount * 2\n"


def buried(first, budget=3000, turns=12, **options):
    compactor, history = Compactor(budget, **options), [user("Fix the totals."), *first]
    for number in range(turns):
        history += step("bash", prose(28, number), command=f"./report {number}")
        request = compactor.fit(map(to_wire, history))
    assert request[1]["content"].startswith("[Note by miniagent")
    return request[1]["content"]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("python -m unittest", ["FAIL: test_total (t.T)", "AssertionError: 6 != 3"]),
        ("pytest", ["E       assert 6 == 3", "FAILED tests/test_a.py::test_total - assert 6 == 3"]),
        ("npx jest", ["  ● cart › adds up", "    Expected: 3", "    Received: 6"]),
        ("npx vitest run", [" FAIL  src/cart.test.ts > adds up", "AssertionError: expected 6 to be 3"]),
        ("go test ./...", ["--- FAIL: TestTotal (0.00s)", "    cart_test.go:12: got 6, want 3"]),
        ("cargo test", ["thread 'total' panicked at src/lib.rs:9:5:", "  left: 6", " right: 3"]),
        ("make test", ["cart.c:4:9: error: 'amount' undeclared"]),
        ("pytest -x", ["Traceback (most recent call last):", "KeyError: 'price'"]),
    ],
)
def test_open_failures_stay_exactly(command, lines):
    note = buried(step("bash", "\n".join([prose(9), *lines, prose(9, 1), "[exit code 1]"]), command=command))
    assert all(line.strip() in note for line in lines) and "no file changed since" in note


@pytest.mark.parametrize(
    "first",
    [
        step("read_file", SOURCE, path="cart.py")
        + step(
            "edit_file",
            "Edited cart.py at line 3.",
            path="cart.py",
            old_string="amount * 2",
            new_string="amount",
        ),
        step(
            "Read",
            "".join(f"{n:6}\t{line}\n" for n, line in enumerate(SOURCE.splitlines(), 1)),
            file_path="cart.py",
        )
        + step(
            "Edit",
            "The file has been updated.",
            file_path="cart.py",
            old_string="amount * 2",
            new_string="amount",
        ),
        step("bash", SOURCE, command="cat cart.py")
        + step("bash", "", command="sed -i 's/amount \\* 2/amount/' cart.py"),
        step("bash", SOURCE, command="sed -n 1,3p cart.py")
        + step("bash", "", command=f"cat > cart.py <<'EOF'\n{SOURCE.replace(' * 2', '')}EOF"),
    ],
    ids=["own tools", "another agent's", "sed", "heredoc"],
)
def test_the_working_set_has_later_edits_applied(first):
    source = buried(first).partition("## Current text of files")[2].partition("\n## ")[0]
    assert "    amount = sum(items)\n    return amount\n" in f"{source}\n" and "* 2" not in source


def test_progress_and_the_users_words_stay():
    first = [
        *step("bash", "FAIL: test_total (t.T)\n[exit code 1]", command="pytest"),
        *step(
            "edit_file",
            "Error: old_string is not in the file.",
            path="cart.py",
            old_string="amont",
            new_string="x",
        ),
        *step(
            "edit_file",
            "Edited cart.py at line 3.",
            path="cart.py",
            old_string="amount * 2",
            new_string="amount + 0",
        ),
        says("I ruled out rounding as the cause of this."),
        user("Do NOT touch  the prices."),
    ]
    note = buried(first, budget=4000, turns=16)
    for kept in (
        "Do NOT touch  the prices.",
        "-amount * 2\n+amount + 0",
        "`amont` FAILED",
        ", files changed since",
    ):
        assert kept in note
    assert "ruled out rounding" in note.partition("The agent's own words")[2]


def test_a_large_file_keeps_the_region_being_edited_and_an_outline():
    text = "\n".join(
        f"def rule_{n}(order):\n    rate = order.base + {n}\n    return rate\n" for n in range(300)
    )
    change = {"path": "rules.py", "old_string": "order.base + 150\n", "new_string": "order.base - 150\n"}
    note = buried(
        step("read_file", text, path="rules.py") + step("edit_file", "Edited rules.py.", **change), 8000, 40
    )
    assert "def rule_150(order):\n    rate = order.base - 150" in note and "order.base + 151" in note
    assert note.count("order.base") < note.count("def rule_") < 300


def test_nothing_decays_along_a_chain_and_the_rest_can_be_read_back(home):
    first = step(
        "bash", "deployed 9f8e7d6c5b4a to https://shop.example/v2\nan ordinary remark", command="./deploy"
    )
    first += [says("It is at https://shop.example/v2, as 9f8e7d6c5b4a."), user("Keep the old API working.")]
    note = buried(first, turns=120)
    assert all(
        kept in note for kept in ("9f8e7d6c5b4a", "https://shop.example/v2", "Keep the old API working.")
    )
    whole = Path(re.search(r"/\S+history\.txt", note)[0])
    assert whole.is_relative_to(home) and "an ordinary remark" in whole.read_text()


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"returncode": 1, "output": text}, indent=2)])
def test_a_noisy_result_is_condensed_on_arrival(wrap):
    passing = "".join(f"\x1b[32mtest_{n} (t.T) ... ok\x1b[0m\n" for n in range(150))
    output = wrap(f"{passing}FAIL: test_total (t.T)\nAssertionError: 6 != 3\n{passing}")
    text = Compactor(30000).fit(map(to_wire, [user("Go."), *step("bash", output, command="pytest")]))[-1][
        "content"
    ]
    assert (
        len(text) < 1000
        and "AssertionError: 6 != 3" in text
        and "FAIL: test_total" in text
        and "[32m" not in text
    )
    assert Path(re.search(r"/\S+\.txt", text)[0]).read_text() == output


def test_the_models_note_loses_claims_that_the_record_lacks():
    said = "I read cart.py. The bug is in billing/tax.py. Next I run test_checkout. A KeyError appeared."
    options = {"settings": {"model_note": True}, "summarise": lambda prompt, limit: said}
    note = buried(step("read_file", SOURCE, path="cart.py"), **options)
    assert note.endswith("which may be wrong\nI read cart.py.")
