import pytest

from miniagent.structure.code import definitions, docstrings, language_of
from miniagent.structure.code_definitions import MAX_NESTING
from miniagent.structure.code_trees import MAX_PARSED_CHARACTERS

# Each definition is its qualified name, kind and lines, with a `!` if it is a test.
OUTLINES = {
    "a.py": (
        "class URL:\n    @property\n    def host(self):\n        def inner(): pass\n\n"
        "if X:\n    async def test_a(): pass\nclass B(unittest.TestCase):\n    def setUp(self): pass\n",
        "URL class 1-4, URL.host method 2-4, URL.host.inner function 4-4, test_a function 7-7!, "
        "B class 8-9!, B.setUp method 9-9!",
    ),
    "a.js": (
        "export const f = async (a) => {\n};\nvar n = 1, g = function () {};\n"
        "A.prototype.b = function () {};\n"
        "x = { k() {}, j: () => 1 };\nmodule.exports = function parse() {};\nclass C { p = () => 1 }\n"
        "describe('sum', () => {\n  it.only('adds', () => {});\n});\n/a/.test('a');",
        "f function 1-2, g function 3-3, A.b method 4-4, k function 5-5, j function 5-5, parse function 6-6, "
        "C class 7-7, C.p method 7-7, sum test 8-10!, sum.adds test 9-9!",
    ),
    "a.ts": (
        "@D\nexport class A {\n  @x()\n  m(): void {}\n}\nnamespace N { type T = 1 }\n"
        "interface I { f(): void }",
        "A class 1-5, A.m method 3-4, N module 6-6, N.T type 6-6, I class 7-7, I.f method 7-7",
    ),
    "a.tsx": ("export default function () {\n  return <a />;\n}", "default function 1-3"),
    "a_test.go": (
        "package a\ntype S[T any] struct {\n}\nfunc (s *S[T]) F() {}\n"
        "func TestF(t *testing.T) {}\nfunc Testy() {}",
        "S class 2-3, S.F method 4-4, TestF function 5-5!, Testy function 6-6",
    ),
    "a.rs": (
        "impl<T> a::Tr for &b::S<T> {\n  fn f() {}\n}\n#[cfg(test)]\nmod t {\n  fn help() {}\n}\n"
        "#[tokio::test]\n// why\nasync fn g() {}\n#[cfg(not(test))]\nstruct U;",
        "S extension 1-3, S.f method 2-2, t module 4-7!, t.help function 6-6!, "
        "g function 8-10!, U class 11-12",
    ),
    "A.java": (
        "class A {\n  A() {}\n  @Test\n  void f() {}\n}",
        "A class 1-5, A.A method 2-2, A.f method 3-4!",
    ),
    "a.c": (
        "#define F(a) a\ntypedef struct {\n  int a;\n} X;\nstruct Y y;\nstatic char *\n"
        "f(void) {}\nint g(void);",
        "F macro 1-1, X type 2-4, f function 6-7",
    ),
    "a.cpp": (
        "namespace n {\ntemplate <class T>\nint &S<T>::f() {}\n"
        "struct V { ~V() {} bool operator<(V) {} };\n}\n"
        "TEST(Sum, Adds) {}",
        "n module 1-5, n.S.f method 2-3, n.V class 4-4, n.V.~V method 4-4, n.V.operator< method 4-4, "
        "Sum.Adds test 6-6!",
    ),
    "a.rb": (
        "class A::B\n  def self.f\n  end\n  def <=>(o) = 1\nend\nit 'adds' do\nend",
        "A.B class 1-5, A.B.f method 2-3, A.B.<=> method 4-4, adds test 6-7!",
    ),
    "a.swift": (
        "extension A {\n  init() {}\n  var c: Int { 1 }\n}\nclass T: XCTestCase {\n  func testA() {}\n}",
        "A extension 1-4, A.init method 2-2, A.c method 3-3, T class 5-7!, T.testA method 6-6!",
    ),
    "a.sh": ("f() {\n  :\n}\nfunction g-h { :; }", "f function 1-3, g-h function 4-4"),
}


@pytest.mark.parametrize("path", OUTLINES)
def test_each_language_is_outlined(path):
    text, outline = OUTLINES[path]
    found = definitions(path, text)
    assert ", ".join(f"{d.qualified} {d.kind} {d.first}-{d.last}{'!' * d.is_test}" for d in found) == outline
    assert definitions(path, "\ufeff" + text.replace("\n", "\r\n")) == found


@pytest.mark.parametrize(
    ("path", "text", "header"),
    [
        (
            "a.py",
            "@cache\ndef f(\n    a,  # why\n    b,\n) -> int:\n    # how\n    pass",
            "def f(a, b) -> int",
        ),
        ("a.ts", "export const f = (a: number): void => {\n};", "export const f = (a: number): void =>"),
        ("a.go", "package a\ntype S struct {\n\ta int\n}", "type S struct"),
        ("a.rs", "#[inline]\npub fn f(a: u8) -> u8 { a }", "pub fn f(a: u8) -> u8"),
        ("a.java", "@Deprecated\npublic class A extends B {}", "public class A extends B"),
    ],
)
def test_a_header_is_the_signature_on_one_line(path, text, header):
    assert definitions(path, text)[0].header == header


def test_what_is_unknown_or_too_large_defines_nothing():
    assert [language_of(path) for path in ("A.PY", "x/Gemfile", "a.txt", "")] == [
        "python",
        "ruby",
        None,
        None,
    ]
    assert definitions("a.txt", "def f(): pass") == []
    assert definitions("a.py", "def f(): pass" + "\n" * MAX_PARSED_CHARACTERS) == []


def test_deep_nesting_is_safe():
    assert len(definitions("a.js", "function f() {" * 5000 + "}" * 5000)) == MAX_NESTING + 1
    assert [d.name for d in definitions("a.js", "[" * 20_000 + "{f() {}}" + "]" * 20_000)] == ["f"]


def test_bytes_that_are_not_utf_8_do_no_harm():
    assert [d.name for d in definitions("a.py", "# caf\udce9\ndef f(): pass")] == ["f"]


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("a.py", 'def f():\n    """One.\n\n    Two.\n    """\n    return 1\n', [2, 3, 4, 5]),
        ("a.py", "@d\r\nclass A(\r\n    B\r\n):  # why\r\n    # how\r\n    R'''One.'''\r\n", [6]),
        ("a.py", 'def f():\n    if x:\n        """No docstring."""\n', []),
        ("a.py", 'def f():\n    """a\n    b""".split()\n', []),
        ("a.js", 'function f() {\n  "use strict";\n}\n', []),
        ("a.rs", 'fn f() {\n    "a";\n}\n', []),
    ],
)
def test_a_docstring_is_the_string_that_begins_a_python_definition(path, text, lines):
    assert [line for docstring in docstrings(path, text) for line in docstring] == lines
