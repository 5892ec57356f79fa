"""What went wrong with a request, and what to change before asking again."""

from dataclasses import dataclass, field

from miniagent.agent.sparing import Brief
from miniagent.history.events import Setup
from miniagent.history.messages import Json
from miniagent.model.call_syntaxes import EXAMPLES


@dataclass(frozen=True)
class Fault:
    cause: str  # for the user
    nudge: str = ""  # for the model
    settings: Json = field(default_factory=dict)  # changes to the Setup
    compact: bool = False
    thought: str = ""  # unfinished thinking, for the model to answer from
    brief: Brief | None = None  # what is left to do needs no thinking
    keep: bool = False  # the reply's text is worth keeping in the history
    server: bool = False  # the server's fault, not the model's
    corrects: bool = False  # the server has named what it wants, so asking again is no retry
    final: bool = False  # asking again cannot help
    outgrown: bool = False
    wait: bool = False
    retry_after: float | None = None  # seconds, as the server asked
    patience: float = 0  # seconds to go on waiting for a server that is only busy


def with_profile(setup: Setup, **changes: object) -> Json:
    """The `settings` of a fault that corrects the profile."""
    return {"profile": setup.profile.model_copy(update=changes)}


def broken_call_nudge(setup: Setup) -> str:
    """It shows the syntax that this model uses, since a server's parser drops any other."""
    profile = setup.profile
    example = EXAMPLES["json"] if profile.calls == "json" else profile.call_example
    start = "Your tool call could not be read, and nothing ran."
    if not example:
        return f"{start} Send it again as a proper tool call, with a name and all its arguments."
    if profile.calls == "plain":
        start += " An edit needs both <old> and <new>: to delete lines, leave <new> empty."
    escapes = ' In JSON, write a line break as \\n and a quote as \\".' if '{"' in example else ""
    return f"{start}{escapes} Send it again in this form:\n{example}"


def how_to_call(setup: Setup) -> str:
    """As `how_to_edit`, where the next step may as well be a command or a new file."""
    if setup.profile.calls != "plain":
        return ""
    return (
        "\nAnswer with a tool call. A command is <bash>COMMAND</bash>, a new file is "
        f'<write_file path="PATH">its text</write_file>, and an edit is:\n{setup.profile.call_example}'
    )


def how_to_edit(setup: Setup) -> str:
    """A model was not trained on plain calls. Unless it has just seen their form, it describes its edit."""
    if setup.profile.calls != "plain":
        return ""
    return f"\nAnswer with a tool call. An edit has this form:\n{setup.profile.call_example}"
