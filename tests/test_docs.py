"""The docs are checked against the program: their links, their commands and their settings."""

import re
import shlex
import tomllib

import click
import pytest

from miniagent.cli import main
from miniagent.config import Settings
from tests.support import ROOT, cli
from tools import reference

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NEEDS_NO_SERVER = {"replay", "show", "view", "compare", "export"}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The arguments of each `miniagent` line, up to any pipe or redirection."""
    for block in blocks(page, "sh"):
        for line in re.findall(r"^miniagent\b(.*)", block.replace("\\\n", ""), re.MULTILINE):
            yield shlex.split(re.split(r" [|>] ", line)[0], comments=True)


def runs_here(words):
    on_an_example = any(word.startswith("traces/examples/") for word in words)
    if "--tokenizer" in words or "--base-url" in words or any(word.startswith("swe/") for word in words):
        return False
    return "scripted" in words or (on_an_example and words[0] in NEEDS_NO_SERVER)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_exist(page):
    for words in commands(page):
        command = main
        for word in words:
            if isinstance(command, click.Group):
                command = command.get_command(None, word) or command
        if command is main:  # the short forms
            command = main.get_command(None, "run" if "-p" in words else "chat")
        known = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, words


@pytest.mark.parametrize(
    "words",
    sorted({tuple(words) for page in PAGES for words in commands(page) if runs_here(words)}),
    ids=" ".join,
)
def test_an_example_that_needs_no_server_runs(project, smol, monkeypatch, words):
    monkeypatch.setattr("webbrowser.open", lambda url: True)
    expanded = []
    for word in words:
        is_pattern = word.startswith("traces/examples/") and "*" in word
        expanded += sorted(ROOT.glob(word)) if is_pattern else [word]
    result = cli(*expanded)
    assert result.exit_code == 0, result.stderr


def test_the_example_settings_are_valid():
    for block in blocks(ROOT / "docs/usage.md", "toml"):
        assert Settings(**tomllib.loads(block)).model_fields_set


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `python -m tools.reference`"
