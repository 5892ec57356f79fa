"""Edits whose indentation is off, that restate a definition, or that break a file's syntax."""

import pytest

from miniagent.toolbox.edit_plan import plan_edit, plan_rewrite
from miniagent.toolbox.tool import ToolError

LOOP = "def f(xs):\n    for x in xs:\n        total += x\n    return total\n"
ADD = "def add(a, b):\n    return a - b\n"
YAML = "db:\n  host: a\n  port: 1\nname: b\n"
STEPS = "job:\n  steps:\n    - run: a\n    - run: z\n"
MAKE = "all:\n\tcc a.c\n\tstrip a\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "written"),
    [
        ("a.py", ADD, "return a - b", "total = a + b\nreturn total", "total = a + b\n    return total"),
        ("a.py", LOOP, "total += x", "total += x\nn += 1", "total += x\n        n += 1"),
        ("a.py", LOOP, "total += x", "total += x\n        n += 1", "total += x\n        n += 1"),
        ("a.py", LOOP, "total += x", "        total -= x", "total -= x"),
        ("a.py", ADD, "a - b", "a + b\n\n\ndef g():\n    pass", "a + b\n\n\ndef g():\n    pass"),
        ("a.js", "if (a) {\n  go();\n}\n", "go();", "go();\nstop();", "go();\n  stop();"),
        ("a.go", "func f() {\n\tgo1()\n}\n", "go1()", "if a {\n    b()\n}", "if a {\n\t\tb()\n\t}"),
        ("a.rb", "def f\n  go\nend\n", "go", "if a\n  go\nend", "if a\n    go\n  end"),
        ("a.yaml", YAML, "host: a", "host: a\nuser: u", "host: a\n  user: u"),
        ("a.yaml", YAML, "port: 1", "port: 1\n  user: u", "port: 1\n  user: u"),
        ("a.yml", STEPS, "- run: a", "- run: a\n    - run: b", "- run: a\n    - run: b"),
        ("a.yml", STEPS, "- run: a", "- run: a\n- run: b", "- run: a\n    - run: b"),
        ("a.yml", "os:\n  - linux\n", "- linux", "- linux\n  - osx", "- linux\n  - osx"),
        ("a.md", "To do:\n\n * one\n", "* one", "* one\n * two", "* one\n * two"),
        ("Makefile", MAKE, "cc a.c", "cc a.c\nls", "cc a.c\n\tls"),
        ("Makefile", MAKE, "strip a", "strip a\n    ls", "strip a\n\tls"),
    ],
)
def test_new_lines_get_the_depth_that_fits(path, text, old, new, written):
    assert plan_edit(path, text, old, new).text == text.replace(old, written)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", LOOP, "    total += x", "    total += x\n    count += 1"),
        ("a.py", "if a:\n    go()\n    print(x)\n", "    print(x)", "print(y)"),
        ("a.py", LOOP, "    total += x\n    return total", "    total += x\n    n += 1\n    return total"),
        ("a.py", LOOP, "total += x\nreturn total", "n += 1\ntotal += x\nreturn total"),
        ("a.py", ADD, "return a - b", 'return """\na\n"""'),
        ("a.yaml", YAML, "port: 1", "port: 1\nuser: u"),
        ("a.yaml", "on:\n  push:\njobs: {}\n", "push:", "push:\n  release:"),
        ("a.yaml", YAML, "  host: a", "host: b"),
        ("a.yaml", YAML, "host: a", "host:\nname: a"),
        ("Makefile", MAKE, "strip a", "strip a\nls"),
    ],
)
def test_a_depth_that_cannot_be_told_is_refused_with_lines_that_settle_it(path, text, old, new):
    with pytest.raises(ToolError, match="how deep") as refusal:
        plan_edit(path, text, old, new)
    shown = str(refusal.value).partition(":\n")[2]
    assert plan_edit(path, text, shown, f"{shown} # b").text == text.replace(shown, f"{shown} # b")


def test_a_deleted_line_takes_its_indentation_along():
    assert plan_edit("a.yaml", YAML, "port: 1\n", "").text == "db:\n  host: a\nname: b\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [("Makefile", MAKE, "all:", "all:\n    ls"), ("a.yml", YAML, "name: b", "name:\n\tfirst: b")],
)
def test_tabs_and_spaces_are_not_confused_where_they_differ_in_meaning(path, text, old, new):
    with pytest.raises(ToolError, match="must"):
        plan_edit(path, text, old, new)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", ADD, "return a - b", "def add(a: int, b: int) -> int:\n    return a + b"),
        ("a.py", ADD, "    return a - b", "    @cache\n    def add(a, b):\n        return a + b"),
        ("a.py", ADD, "\n    return a - b", "\n# Adds.\nasync def add(a, b):\n    return a + b"),
        ("a.py", ADD, "return a - b", "import math\n\ndef add(a, b):\n    return a + b"),
        ("a.py", ADD, "def add(a, b):", "def add(a, b):\n    return a + b"),
        ("a.py", f"@cache\n{ADD}", ADD, "@cache\ndef add(a, b):\n    return a + b\n"),
        ("a.py", "class A:\n    x = 1\n", "x = 1", "class A(B):\n    x = 2"),
        ("a.js", "function f() {\n  go(0);\n}\n", "go(0);", "/** Goes. */\nconst f = (a) => {\n  go(a);\n};"),
        ("a.ts", "class A {\n  f() {\n    go(0);\n  }\n}\n", "go(0);", "f(a: number) {\n  go(a);\n}"),
        ("a.rs", "fn f() {\n    go(0);\n}\n", "go(0);", "#[inline]\npub fn f(a: u8) {\n    go(a);\n}"),
        ("a.go", "func (s S) F() {\n\tg(0)\n}\n", "g(0)", "func (s *S) F() {\n\tg(1)\n}"),
        ("a.c", "int f() {\n  return 0;\n}\n", "return 0;", "static int f(void) {\n  return 1;\n}"),
        ("a.py", ADD, "return a - b", "# Adds.\n    def add(a, b):\n        return a + b"),
        ("a.js", "function f() { go(0); }\n", "go(0);", "function f(a) { go(a); }"),
        ("a.rb", "def f\n  go\nend\n", "go", "def f(a)\n  go a\nend"),
        ("a.sh", "f() {\n  go\n}\n", "go", "function f {\n  go 1\n}"),
    ],
)
def test_a_restated_definition_is_refused_with_what_to_quote(path, text, old, new):
    with pytest.raises(ToolError, match="only a part of it") as refusal:
        plan_edit(path, text, old, new)
    shown = str(refusal.value).partition("all of it:\n")[2]
    assert old.strip() in shown
    assert text.count(shown) == 1


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.kt", "fun f() {\n  go(0)\n}\n", "go(0)", "fun f() {\n  go(1)\n}"),
        ("a.kt", "fun f() {\n  go(0)\n}\n", "go(0)", "private fun f(a: Int) {\n  go(a)\n}"),
        ("a.lua", "function f()\n  go(0)\nend\n", "go(0)", "-- Goes.\nfunction f(a)\n  go(a)\nend"),
        ("a.yml", YAML, "port: 1", "db:\n  port: 2"),
    ],
)
def test_without_a_grammar_a_repeated_heading_is_refused(path, text, old, new):
    with pytest.raises(ToolError, match="would go under"):
        plan_edit(path, text, old, new)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", ADD, "    return a - b", "    def sub():\n        return a - b\n    return sub()"),
        ("a.py", ADD, "def add(a, b):", "def add(a, b):\n    if not a:\n        return b"),
        ("a.py", ADD, "def add(a, b):", "def neg(a):\n    return -a\n\n\ndef add(a, b=0):"),
        ("a.py", ADD, "    return a - b", "    return a - b\n\n\n@add.register\ndef add(a):\n    return a"),
        ("a.php", "function f($n) {\n  return 0;\n}\n", "return 0;", "return f($n - 1);"),
        ("A.java", "class A {\n  int a;\n}\n", "  int a;", "  A() {}"),
        (
            "A.java",
            "class A {\n  void f() {\n    g();\n  }\n}\n",
            "g();\n  }",
            "h();\n  }\n  void f(int a) {}",
        ),
    ],
)
def test_what_only_looks_like_that_is_made(path, text, old, new):
    assert plan_edit(path, text, old, new).text == text.replace(old, new)


MACROS = "API int EXPORT f(void) NOTHROW;\n\n\nint g(void) {\n  return h(1);\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.py", ADD, "    return a - b", "    total = a + b\nreturn total"),
        ("a.py", LOOP, "    return total", "    break"),
        ("a.py", f"type X = int\n{ADD}", "    return a - b", "    pass\nreturn b"),
        ("a.py", f"print 'old'\n\n\n{ADD}", "a - b", "(a - b"),
        ("a.tsx", "const a = <p>Q & A</p>;\n", "</p>", "</p"),
        ("a.c", MACROS, "h(1);", "h(1;"),
        ("a.c", MACROS, "h(1);", "h(1) 2;"),
        ("a.c", "void *f(void) {\n  return 0;\n}\n", "0;", "NULL"),
    ],
)
def test_a_new_fault_is_found_whatever_else_the_file_holds(path, text, old, new):
    with pytest.raises(ToolError, match="break the syntax"):
        plan_edit(path, text, old, new)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.c", MACROS, "h(1)", "h(2)"),
        ("a.c", MACROS, "f(void)", "f(int a)"),
        ("a.c", "void f(void) {\n  g();\n}\n", "  g();", "  list_for_each(a, b) {\n    g();\n  }"),
        ("a.h", "class A {\n  int a;\n};\n", "int a;", "int a GUARDED_BY(mutex);"),
        ("a.h", "int a;\n", "int a;", "int f(int new, char *class) { return new; }"),
        ("a.py", ADD, "def add(a, b):", "def add[T: int](a: T, b: T):"),
        ("a.py", ADD, "a - b", 'f"{a["b"]}"'),
        ("a.jsx", "const a = <p>Terms</p>;\n", "Terms", "Terms & Conditions"),
        ("a.tsx", 'const a: A & B = <a href="/x" />;\n', "/x", "/x?a=1&b=2"),
        ("a.ts", "const a = await load();\n", "load", "load<typeof import('./a')>"),
        ("a.ts", "const A = styled.div`x`;\n", "div", "div<{ wide: boolean }>"),
        ("a.cpp", "void f(List a) {}\n", "List a", "List a = {}"),
        ("a.c", "void f(void) {\n  g(0);\n}\n", "g(0)", "g(va_arg(a, char *))"),
        ("a.swift", "done(nil)\n", "nil", ".success(())"),
        ("a.sh", "echo $((1))\n", "1", "10#$month"),
    ],
)
def test_macros_and_newer_syntax_are_no_fault(path, text, old, new):
    assert plan_edit(path, text, old, new).text == text.replace(old, new)


def test_only_a_refusal_by_a_grammar_offers_a_way_around_it():
    for path, is_offered in {"a.js": True, "a.py": False}.items():
        with pytest.raises(ToolError, match="break the syntax") as refusal:
            plan_edit(path, "f(1)\n", "1)", "1")
        assert ("with a command" in str(refusal.value)) == is_offered


@pytest.mark.parametrize("remark", ["[Remaining sections unchanged]", "*(... rest of the file ...)*"])
def test_a_remark_in_markdown_does_not_replace_a_section(remark):
    text = "# Shop\n\n## Install\n\nRun make.\n\n## Licence\n\nMIT.\n"
    new = text.replace("## Licence\n\nMIT.", f"## Use\n\nOpen it.\n\n{remark}")
    with pytest.raises(ToolError, match="in place of"):
        plan_rewrite("README.md", text, new, is_own=False)
