"""The code and the tests of the small projects in tools/run_projects.py.

In every language `double` is right, `total` gives a wrong result, `first` crashes, and one test is skipped.
"""

PYTHON = """\
def double(n):
    return n * 2


def total(prices):
    print("adding", prices)
    return sum(prices) + 1


def first(items):
    return items[0]
"""
PYTEST = """\
import pytest

from shop import double, first, total


def test_double():
    assert double(2) == 4


class TestCart:
    @pytest.mark.parametrize("note", ["a - b.c"])
    def test_total(self, note):
        assert total([1, 2]) == 3


def test_first():
    assert first([]) == 0


@pytest.mark.skip
def test_later():
    pass
"""
UNITTEST = '''\
import unittest

from shop import double, first, total


class Cart(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(2), 4)

    def test_total(self):
        """Prices are added up."""
        self.assertEqual(total([1, 2]), 3)

    def test_first(self):
        with self.subTest(size=0):
            self.assertEqual(first([]), 0)

    @unittest.skip("not yet")
    def test_later(self):
        pass
'''
SCRIPT = """\
from shop import double, first, total

assert double(2) == 4
assert total([1, 2]) == 3, object()
assert first([]) == 0
"""
PYTEST_ODDITIES = """\
import subprocess
import sys

import pytest


@pytest.fixture
def broken():
    raise OSError("no database")


def test_setup(broken):
    pass


def test_chained():
    try:
        {}["key"]
    except KeyError as error:
        raise ValueError("no such key") from error


def test_raises():
    with pytest.raises(ValueError):
        pass


def test_inner_run(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert subprocess.call([sys.executable, "-m", "pytest"], cwd=tmp_path) == 0


def test_quiet_inner_run(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert subprocess.call([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path) == 0


@pytest.mark.xfail
def test_known():
    assert 0


def test_last():
    assert [1, 2] == [1, 3]
"""

JAVASCRIPT = """\
exports.double = (n) => n * 2;

exports.total = function total(prices) {
  console.log("adding", prices);
  return prices.reduce((a, b) => a + b, 0) + 1;
};

exports.first = function first(items) {
  return items[0].valueOf();
};
"""
EXPECT = """\
const { double, first, total } = require("../shop.js");

describe("cart", () => {
  test("double", () => {
    expect(double(2)).toBe(4);
  });
  test("total", () => {
    expect(total([1, 2])).toBe(3);
  });
  test("first", () => {
    expect(first([])).toBe(0);
  });
  test.skip("later", () => {});
});
"""
EXPECT_ODDITIES = """\
const assert = require("node:assert");

test("deep", () => expect({ a: 1, b: [2] }).toEqual({ a: 1, b: [3] }));
test("negated", () => expect(1).not.toBe(1));
test("throws", () => expect(() => {}).toThrow());
test("node", () => assert.strictEqual(1, 2));
test("slow", () => new Promise(() => {}), 20);
test.each([1, 1])("twice", (n) => expect(n).toBe(2));
test.todo("some day");
"""
NODE_TEST = """\
const assert = require("node:assert");
const { describe, test } = require("node:test");
const { double, first, total } = require("../shop.js");

describe("cart", () => {
  test("double", () => {
    assert.strictEqual(double(2), 4);
  });
  test("total", () => {
    assert.strictEqual(total([1, 2]), 3);
  });
  test("first", () => {
    assert.strictEqual(first([]), 0);
  });
  test.skip("later", () => {});
});
"""
TAPE = """\
const test = require("tape");
const { double, first, total } = require("../shop.js");

test("double", (t) => {
  t.equal(double(2), 4);
  t.end();
});
test("total", (t) => {
  t.equal(total([1, 2]), 3);
  t.deepEqual([total([])], [0], "of nothing");
  t.end();
});
test("later", { skip: true }, (t) => t.end());
test("first", (t) => {
  t.equal(first([]), 0);
  t.end();
});
"""

GO = """\
package shop

func Double(n int) int { return n * 2 }

func Total(prices []int) int {
	sum := 0
	for _, price := range prices {
		sum += price
	}
	return sum + 1
}

func First(items []int) int {
	return items[0]
}
"""
GO_TEST = """\
package shop

import "testing"

func TestDouble(t *testing.T) {
	if got := Double(2); got != 4 {
		t.Errorf("Double(2) = %d, want 4", got)
	}
}

func TestTotal(t *testing.T) {
	t.Run("two prices", func(t *testing.T) {
		t.Log("adding [1 2]")
		if got := Total([]int{1, 2}); got != 3 {
			t.Errorf("got %d, want 3", got)
		}
	})
}

func TestLater(t *testing.T) { t.Skip("not yet") }

func TestFirst(t *testing.T) {
	if First(nil) != 0 {
		t.Fail()
	}
}
"""
GO_ODDITIES = """\
package shop

import (
	"fmt"
	"testing"
	"time"
)

func TestWaiting(t *testing.T) { t.Parallel() }

func TestEndless(t *testing.T) { time.Sleep(time.Hour) }

func Example() {
	fmt.Println(1)
	// Output: 2
}
"""
RUST = """\
pub fn double(n: i32) -> i32 {
    n * 2
}

pub fn total(prices: &[i32]) -> i32 {
    println!("adding {prices:?}");
    prices.iter().sum::<i32>() + 1
}

pub fn first(items: &[i32]) -> i32 {
    items[0]
}
"""
RUST_TEST = """\
#[test]
fn double() {
    assert_eq!(shop::double(2), 4);
}

#[test]
fn total() {
    assert_eq!(shop::total(&[1, 2]), 3);
}

#[test]
fn first() {
    assert_eq!(shop::first(&[]), 0);
}

#[test]
#[ignore]
fn later() {}
"""
RUST_ODDITIES = """\
/// ```
/// assert_eq!(1, 2);
/// ```
pub fn documented() {}

#[test]
#[should_panic]
fn calm() {}

#[test]
fn returns() -> Result<(), String> {
    Err("no database".into())
}

#[test]
fn own_words() {
    assert!(1 > 2, "too small");
}
"""
CARGO = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
