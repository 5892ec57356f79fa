"""The small projects from which tools/record_runs.py records, and the states in which they are run.

Their code and their tests are in tools/run_sources.py.
"""

from typing import NamedTuple

from tools import run_sources as sources

STATES = ("before", "comment", "partial", "harm", "syntax", "passing")


class Project(NamedTuple):
    source: str  # the file that is edited
    files: dict[str, str]
    comment: str
    cure_total: tuple[str, str]
    cure_first: tuple[str, str]


def files_of(name, state):
    project = PROJECTS[name]
    text = project.files[project.source]
    edits = {
        "partial": [project.cure_total],
        "harm": [("n * 2", "n * 3")],
        "syntax": [("n * 2", "n * * )")],
        "passing": [project.cure_total, project.cure_first],
    }
    for old, new in edits.get(state, []):
        assert old in text
        text = text.replace(old, new)
    if state == "comment":
        text = f"{project.comment} Prices are in cents.\n\n{text}"
    return {**project.files, project.source: text}


def python(tests):
    cure = ("items[0]", "items[0] if items else 0")
    return Project("shop.py", {"shop.py": sources.PYTHON, **tests}, "#", (" + 1", ""), cure)


def javascript(tests):
    files = {"shop.js": sources.JAVASCRIPT, "test/shop.test.js": tests, "package.json": "{}\n"}
    return Project("shop.js", files, "//", (" + 1", ""), ("items[0].valueOf()", "items[0] ?? 0"))


def go(files):
    return Project("shop/shop.go", files, "//", (" + 1", ""), ("items[0]", "append(items, 0)[0]"))


def rust(files):
    cure = ("items[0]", "*items.first().unwrap_or(&0)")
    return Project("src/lib.rs", {"Cargo.toml": sources.CARGO, **files}, "//", (" + 1", ""), cure)


GO_FILES = {
    "go.mod": "module example.com/store\n\ngo 1.21\n",
    "shop/shop.go": sources.GO,
    "shop/shop_test.go": sources.GO_TEST,
    "till/till_test.go": 'package till\n\nimport "testing"\n\nfunc TestOpen(t *testing.T) {}\n',
}
PROJECTS = {
    "pytest": python({"tests/test_shop.py": sources.PYTEST}),
    "pytest oddities": python({"test_odd.py": sources.PYTEST_ODDITIES}),
    "unittest": python({"test_shop.py": sources.UNITTEST}),
    "script": python({"check.py": sources.SCRIPT}),
    "expect": javascript(sources.EXPECT),
    "expect oddities": javascript(sources.EXPECT_ODDITIES),
    "node": javascript(sources.NODE_TEST),
    "mocha": javascript(
        sources.NODE_TEST.replace('const { describe, test } = require("node:test")', "const test = it")
    ),
    "tape": javascript(sources.TAPE),
    "go": go(GO_FILES),
    "go oddities": go({**GO_FILES, "shop/shop_test.go": sources.GO_ODDITIES}),
    "cargo": rust({"src/lib.rs": sources.RUST, "tests/cart.rs": sources.RUST_TEST}),
    "cargo oddities": rust({"src/lib.rs": sources.RUST_ODDITIES}),
}

ONCE = ("before",)
RECORDINGS = {
    "pytest": ("pytest", "python -m pytest tests", STATES),
    "pytest-short": ("pytest", "python -m pytest -q --tb=short --color=yes", ONCE),
    "pytest-native": ("pytest", "python -m pytest -v --tb=native -rs", ONCE),
    "pytest-brief": ("pytest", "python -m pytest -q --tb=line", ONCE),
    "pytest-first": ("pytest", "python -m pytest -qx", STATES),
    "pytest-oddities": ("pytest oddities", "pytest -ra", ONCE),
    "unittest": ("unittest", "python -m unittest", STATES),
    "unittest-verbose": ("unittest", "python -u -m unittest -v", ONCE),
    "unittest-named": ("unittest", "python -m unittest -b test_shop", STATES),
    "script": ("script", "python check.py", STATES),
    "jest": ("expect", "jest", STATES),
    "jest-oddities": ("expect oddities", "jest --verbose", ONCE),
    "vitest": ("expect", "vitest run --globals", STATES),
    "vitest-oddities": ("expect oddities", "vitest run --globals", ONCE),
    "node-tap": ("node", "node --test --test-reporter=tap", STATES),
    "node-spec": ("node", "node --test --test-reporter=spec", STATES),
    "mocha": ("mocha", "mocha", STATES),
    "tape": ("tape", "tape test/*.js", STATES),
    "tape-rewritten": ("tape", "nyc --silent --exclude=node_modules tape test/*.js", ONCE),
    "go": ("go", "go test ./...", STATES),
    "go-verbose": ("go", "go test -v ./...", STATES),
    "go-json": ("go", "go test -json ./...", ("before", "syntax")),
    "go-oddities": ("go oddities", "go test -timeout 1s ./shop; go test -run Example ./shop", ONCE),
    "cargo": ("cargo", "cargo test", STATES),
    "cargo-backtrace": ("cargo", "RUST_BACKTRACE=1 cargo test -q", ONCE),
    "cargo-uncaptured": ("cargo", "cargo test -- --nocapture --test-threads=1", ONCE),
    "cargo-oddities": ("cargo oddities", "cargo test --no-fail-fast", ONCE),
}
