"""Write docs/reference.md from the commands and settings themselves: `python -m tools.reference`."""

import json
from pathlib import Path

import click

from miniagent.cli import main
from miniagent.compaction.registry import strategies
from miniagent.config import PROJECT_KEYS, Settings

PAGE = Path(__file__).parent.parent / "docs/reference.md"
WIDTH = 100
OPENING = """# Reference

<!-- `python -m tools.reference` writes this page, and a test checks that it is current. -->

## Settings

Each can be set in `config.toml`, or as a variable such as `MINIAGENT_BASE_URL`. \
Those marked "project" may also be set in a project's `.miniagent.toml`. \
[Using miniagent](usage.md#settings) says where the files are, and which wins.
"""


def shown(default):
    return "none" if default in (None, "", (), {}) else f"`{json.dumps(default)}`"


def settings_table():
    lines = ["| Name | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        assert field.description, f"the setting {name} needs a docstring"
        label = f"`{name}` (project)" if name in PROJECT_KEYS else f"`{name}`"
        default = shown(field.get_default(call_default_factory=True))
        lines.append(f"| {label} | {default} | {' '.join(field.description.split())} |")
    return "\n".join(lines)


def strategies_table():
    lines = ["| Strategy | Revision | `--set` keys, with their defaults |", "|---|---|---|"]
    for strategy in strategies().values():
        defaults = strategy.settings().model_dump(mode="json")
        keys = ", ".join(f"`{key}` {shown(value).strip('`')}" for key, value in defaults.items())
        lines.append(f"| `{strategy.name}` | {strategy.revision} | {keys or 'none'} |")
    return "\n".join(lines)


def help_sections(command, name, parent=None):
    widths = {"terminal_width": WIDTH, "max_content_width": WIDTH}
    context = click.Context(command, parent, name, **widths, **command.context_settings)
    yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from help_sections(command.get_command(context, inner), inner, context)


def page():
    explained = "[Compaction](compaction.md) and [other agents' rules](peers.md) explain these."
    parts = [
        OPENING.rstrip(),
        settings_table(),
        "## Strategies",
        explained,
        strategies_table(),
        "## Commands",
    ]
    return "\n\n".join([*parts, *help_sections(main, "miniagent")]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
