"""The tests of the task that tools/record_examples.py makes from miniagent's own package."""

import unittest
from pathlib import Path

from miniagent.structure.runs import Case, Run, describe, read_run, trend


def failing(message: str) -> Run:
    return Run("unittest", (Case("test_total", "failed", message=message),), passed=3)


class RunsTest(unittest.TestCase):
    def test_a_skipped_test_has_not_passed(self) -> None:
        run = read_run(f"..s\n{'-' * 70}\nRan 3 tests in 0.001s\n\nOK (skipped=1)\n", Path())
        self.assertEqual(run and (run.passed, run.skipped), (2, 1))

    def test_another_address_is_the_same_failure(self) -> None:
        first, second = failing("<Cart at 0x7f3a9c10>"), failing("<Cart at 0x7f88b2d0>")
        self.assertEqual(trend(second, [first], ()), "same")

    def test_a_file_that_does_not_load_is_counted_once(self) -> None:
        run = Run("unittest", (Case("test_cart", "crashed", loading=True),), passed=2)
        summary = describe(run, lambda path, line: "", 500).splitlines()[-1]
        self.assertEqual(summary, "1 did not load, 2 passed.")
