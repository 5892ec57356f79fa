import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.structure.commands import MAX_NESTING, commands_in, pipelines
from miniagent.structure.commands_tree import MAX_BARS, MAX_CHARACTERS, MAX_HERE_DOCUMENTS, MAX_SIGNS


def words_of(script):
    return [list(command.words) for command in commands_in(script)]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("", []),
        ("a 1 && b || c; d | e &\nf # g", [["a", "1"], ["b"], ["c"], ["d"], ["e"], ["f"]]),
        (r"""a 'b c' "d\"e\n" f\ g '' h"i"'j'""", [["a", "b c", 'd"e\\n', "f g", "", "hij"]]),
        ("a \\\n  b &&\\\nc", [["a", "b"], ["c"]]),
        ("for f in *.py; do sed -i s/a/b/ $f; done", [["sed", "-i", "s/a/b/", "$f"]]),
        ("if [ ! -w f ]; then a; else b; fi", [["[", "!", "-w", "f", "]"], ["a"], ["b"]]),
        ("case $x in a) b;; esac; f() { c; }; (d)", [["b"], ["c"], ["d"]]),
        ('a "$(b `c`)" <(d)', [["a", "$(b `c`)", "<(d)"], ["b", "`c`"], ["c"], ["d"]]),
        ("X=$(a) b; export Y='1 2'", [["b"], ["a"], ["export", "Y=1 2"]]),
        ("a | b | c\nd > e\nf | g | h # i\nj && k", [[name] for name in "abcdfghjk"]),
        ("echo ${x:-not set}", [["echo", "${x:-not set}"]]),
        ("a > f b 2>&1 c", [["a", "b", "c"]]),
        ("echo $((1 << 2)) '<<E'", [["echo", "$((1 << 2))", "<<E"]]),
    ],
)
def test_every_simple_command_is_found(script, words):
    assert words_of(script) == words


@pytest.mark.parametrize(
    "word", ["$x", '"a $x"', "`a`", "*.py", "a?", "a[1]", "{a,b}", "{1..3}", "~/a", "$'a'"]
)
def test_a_word_that_the_shell_may_expand_is_not_literal(word):
    assert commands_in(f"echo {word} '$x *' \\* {{}} HEAD~1")[0].literal == (True, False, *[True] * 4)


def test_a_redirection_belongs_to_the_command_before_it():
    first, second, third = commands_in("a && b 2>&1 | X='1 2' c < in >> out 2> /dev/null")
    assert [command.writes for command in (first, second, third)] == [[], [], ["out"]]
    assert (third.reads, third.assignments) == (["in"], (("X", "1 2"),))
    assert pipelines([first, second, third]) == [[first], [second, third]]


def test_a_block_is_named_and_its_redirection_is_a_command_without_words():
    inner, end = commands_in("for a in b; do (c); done > log")
    assert [block.kind for block in inner.within] == ["loop", "subshell"]
    assert (end.words, end.writes) == ((), ["log"])


def test_spans_count_characters():
    script = "echo é€😀; X=1 cat <<E > ü\nß\nE\nls"
    _, cat, ls = commands_in(script)
    spans = [cat.span, cat.here_document.span, ls.span]
    assert [script[start:end] for start, end in spans] == ["X=1 cat <<E > ü", "ß\nE", "ls"]


@pytest.mark.parametrize(
    ("script", "words", "texts"),
    [
        ("cat <<'E' 2>&1 | tail\n  rm $(x)\nE", [["cat"], ["tail"]], ["  rm $(x)\n"]),
        ("cat <<E; ls\n\n E\nEx\n\\$a\r\nE\npwd", [["cat"], ["ls"], ["pwd"]], ["\n E\nEx\n$a\r\n"]),
        ("cat <<-E\n\ta\n\tE", [["cat"]], ["a\n"]),
        ('a <<A && b << "B"\n1 <<C\nA\n2\nB', [["a"], ["b"]], ["1 <<C\n", "2\n"]),
    ],
)
def test_a_here_document_is_text_up_to_its_closing_line(script, words, texts):
    assert words_of(script) == words
    assert [each.here_document.text for each in commands_in(script) if each.here_document] == texts


@pytest.mark.parametrize(
    "script",
    [
        "echo 'open",
        "if a; then b",
        "cat <<E\nnever closed",
        "cat <<E\n`rm x`\nE",
        "ec\\\nho a",
        "ls\r\npwd",
        "a\n\\rm b",
        "echo `a` `b`",
        "a b `` c",
        "[ a > b ]",
        "ls\r",
        "a =~ | b 'c'\nd",
        pytest.param("a" * (MAX_SIGNS + 1), id="dense"),
        pytest.param("a|" * MAX_BARS * 50, id="bars"),
        pytest.param("a " * MAX_CHARACTERS, id="long"),
        pytest.param("( " * (MAX_NESTING + 1) + "a" + " )" * (MAX_NESTING + 1), id="deep"),
        pytest.param("a <<E\nE\n" * (MAX_HERE_DOCUMENTS + 1), id="many"),
    ],
)
def test_nothing_is_said_of_a_fault_or_of_what_the_grammar_misreads(script):
    assert commands_in(script) is None


def test_a_here_document_may_be_larger_than_the_rest():
    table = "| a | b |\n" * MAX_BARS * 10
    assert commands_in(f"if a; then cat <<E\n{table}E\nfi")[1].here_document.text == table


def test_a_launcher_is_not_what_runs():
    (command,) = commands_in("timeout 5s env -i X=1 /bin/sed -i a")
    assert (command.program, command.runs) == ("sed", ("/bin/sed", "-i", "a"))


PIECES = [
    "a",
    " ",
    " b ",
    "; a ",
    "\nb ",
    " && a ",
    "\\",
    "\\\n",
    "'",
    '"',
    "#",
    "=",
    " == ",
    " =~ ",
    "\r",
    "é",
]
PIECES += ["{", "}", "]", "2", " 2>&1 ", "'c; d'", '"c \\" d"', "<<E", "\nE\n"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_literal_words_are_those_that_bash_passes(pieces):
    script = "a " + "".join(pieces)
    commands = commands_in(script) or []
    if commands and all(all(each.literal) and each.words[:1] in [("a",), ("b",)] for each in commands):
        printing = """a() { printf '%s\\0' "$FUNCNAME" "$@"; }; b() { printf '%s\\0' "$FUNCNAME" "$@"; }\n"""
        ran = subprocess.run(["bash", "-c", printing + script], capture_output=True, check=True)
        assert ran.stdout.decode().split("\0")[:-1] == [word for each in commands for word in each.words]


def test_a_long_list_is_no_nesting():
    assert len(commands_in(" && ".join(["a"] * 3000))) == 3000
