import pytest

from miniagent.model.call_syntaxes import SYNTAXES
from miniagent.tokens.estimate import cautious
from miniagent.toolbox.standard import STANDARD_TOOLS
from tests.support import call

URLS = """\
import re

PORT = 80


class URL:
    @property
    def host(self):
        return self._host

    @host.setter
    def host(self, value):
        self._host = value

    # Follows a link.
    def navigate(self, dest):
        return dest

    def render(self):
        return "url"


class Query:
    def render(self):
        return "query"
"""
NAVIGATE = "    # Follows a link.\n    def navigate(self, dest):\n        return dest\n"


def function(name, lines=3, indent=""):
    body = "".join(f"{indent}    total = total + compute({number})\n" for number in range(lines))
    return f"{indent}def {name}(total):\n{body}\n"


def a_class(name, methods, lines=3):
    return f"class {name}:\n" + "".join(function(f"method_{n}", lines, "    ") for n in range(methods))


@pytest.fixture
def read(toolbox, project):
    def read(text, path="a.py", **arguments):
        (project / path.partition("::")[0]).write_bytes(text.encode())
        return toolbox.run(STANDARD_TOOLS.normalise(call("read_file", path=path, **arguments)), 1).message

    return read


@pytest.mark.parametrize(
    "symbol",
    [
        "navigate",
        "URL.navigate",
        "URL::navigate",
        "def navigate(self, dest)",
        "a.URL.navigate",
        "url.Navigate",
    ],
)
@pytest.mark.parametrize("text", [URLS, "\ufeff" + URLS.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_a_symbol_gives_its_definition_and_true_lines(read, text, symbol):
    message = read(text, symbol=symbol)
    assert message.content == f"{NAVIGATE}[URL.navigate: lines 15-17 of 25]"
    assert (message.result.path, message.result.lines) == ("a.py", (15, 17))


def test_a_symbol_may_be_given_as_pytest_does_or_by_a_plain_caller(read):
    assert read(URLS, "a.py::URL::navigate").content.startswith(NAVIGATE)
    plain = next(syntax for syntax in SYNTAXES if syntax.is_plain)
    (written,) = plain.parse('<read_file symbol="URL.navigate">a.py</read_file>').calls
    assert STANDARD_TOOLS.arguments(written) == {"path": "a.py", "symbol": "URL.navigate"}


def test_namesakes_are_shown_or_listed(read):
    assert read(URLS, symbol="host").result.lines == (7, 13)
    both = read(URLS, symbol="render")
    assert '"url"\n[URL.render: lines 19-20 of 25]' in both.content and '"query"' in both.content
    assert both.result.lines is None
    assert read(URLS, symbol="render", offset=24).result.lines == (24, 25)
    many = read("".join(a_class(f"C{n}", 1) for n in range(6)), symbol="method_0")
    assert many.content.split("\n")[1:3] == ["2-5 C0.method_0", "8-11 C1.method_0"]


@pytest.mark.parametrize(
    ("path", "symbol", "said"),
    [
        ("a.py", "navigat", "The nearest names are URL.navigate."),
        ("a.py", "Query.navigate", "The nearest names are URL.navigate."),
        ("a.py", "PORT", "3:PORT = 80"),
        ("a.py", "...", "does not mention it"),
        ("a.txt", "navigate", "16:    def navigate"),
    ],
)
def test_a_name_that_is_not_defined_gets_what_is_near(read, path, symbol, said):
    message = read(URLS, path, symbol=symbol)
    assert (message.result.status, message.result.lines) == ("refused", None)
    assert said in message.content


def test_a_go_type_names_its_methods(read):
    text = "package a\n\ntype S struct{}\n\n// Run runs.\nfunc (s *S) Run() {}\n"
    assert read(text, "a.go", symbol="S").content.endswith("[its methods in this file: Run]")
    assert read(text, "a.go", symbol="(*S).Run").result.lines == (5, 6)


def test_a_large_class_gives_its_outline_and_a_large_function_its_start(read):
    outline = read(a_class("Big", 12, 30), symbol="Big")
    assert "\n  34-64 def method_1(total)\n" in outline.content
    assert outline.result.lines is None
    assert "method_100" in read(a_class("Big", 900), symbol="Big").content
    start = read(function("long", 400) + function("other"), symbol="long")
    first, last = start.result.lines
    assert start.content.endswith(f"continue with offset={last + 1} to line 401]")
    assert (first, start.content.count("\n")) == (1, last)
    assert read(function("long", 400), symbol="long", offset=last + 1).result.lines == (last + 1, 401)


@pytest.mark.parametrize(("classes", "methods"), [(3, 30), (12, 12), (40, 30), (150, 2)])
def test_a_large_file_gives_an_outline_with_every_top_level_name(read, classes, methods):
    message = read("".join(a_class(f"Shape{n}", methods) for n in range(classes)) + function("last_one"))
    assert cautious(message.content) <= 1500
    assert all(f"Shape{n}" in message.content for n in range(classes)) and "last_one" in message.content
    assert "compute" not in message.content and message.result.lines is None
    if message.content.count("method_0") < classes:
        assert "left out" in message.content


def test_an_outline_that_cannot_hold_every_name_says_where_it_stops(read):
    content = read("".join(function(f"function_{n}", 1) for n in range(2000))).content
    assert cautious(content) <= 1500
    assert f"from line {3 * content.count('function_') + 1} on are left out" in content


def test_lines_are_still_read_by_offset_and_data_as_text(read):
    source = a_class("Big", 12, 30)
    assert read(source, offset=1).content.startswith("class Big:\n")
    assert read(source, limit=2).result.lines == (1, 2)
    assert read(source, "a.txt").content.startswith("class Big:\n")
    data = "ROWS = [\n" + "    (1, 2, 3, 4, 5),\n" * 900 + "]\n" + function("one") + function("two")
    assert read(data).content.startswith("ROWS = [\n")


def test_a_definition_or_an_outline_does_not_allow_a_rewrite(toolbox, read, use):
    toolbox.begin_reply([read(URLS, symbol="URL")])
    assert "not read the whole" in use(
        "edit_file", path="a.py", old_string="", new_string="x", overwrite=True
    )
