"""The commands that a user can type in an editor's conversation."""

from acp import schema

from miniagent.acp.editor import Editor
from miniagent.acp.markdown import fenced
from miniagent.agent.conversation import Conversation
from miniagent.workspace.reports import Direction

COMMANDS = {
    "compact": "Compact now. Words after it say what to keep",
    "context": "Tokens in the next request, by part",
    "diff": "What the agent has changed",
    "undo": "Take back the changes of the last job that made any",
    "redo": "Bring back what was undone",
}
_OF_THE_TERMINAL = ("help", "new", "model", "exit", "quit")  # an editor has its own ways to do these


def offer() -> schema.AvailableCommandsUpdate:
    commands = [schema.AvailableCommand(name=name, description=what) for name, what in COMMANDS.items()]
    commands[0].input = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="what to keep"))
    return schema.AvailableCommandsUpdate(
        session_update="available_commands_update", available_commands=commands
    )


def parse(text: str) -> tuple[str, str] | None:
    """A command's name and the words after it. `/tmp is full` is a message."""
    first, *rest = text.split(maxsplit=1)
    name = first[1:].lower()
    if first.startswith("/") and (name in (*COMMANDS, *_OF_THE_TERMINAL) or (name.isalpha() and not rest)):
        return name, "".join(rest)
    return None


def listing() -> str:
    return "\n".join(
        ["The commands here are:", "", *(f"- `/{name}`: {what}" for name, what in COMMANDS.items())]
    )


def run(name: str, words: str, conversation: Conversation, editor: Editor) -> None:
    assert conversation.agent
    if name == "compact":
        if not conversation.compact(words):
            editor.write("There is nothing to compact.")
    elif name == "context":
        session = conversation.agent.session
        parts = session.counter.parts(session.context.messages)
        rows = {**parts, "total": sum(parts.values()), "budget": session.setup.budget or 0}
        editor.write(fenced("\n".join(f"{part:<10}{tokens:>8,}" for part, tokens in rows.items())))
        editor.show_usage(rows["total"])
    elif name == "diff":
        diff = editor.mask(conversation.diff())
        editor.write(fenced(diff, "diff") if diff else "The agent has changed nothing.")
    else:
        _reverse("undo" if name == "undo" else "redo", conversation, editor)


def _reverse(direction: Direction, conversation: Conversation, editor: Editor) -> None:
    assert conversation.agent
    plan = conversation.agent.changes.plan(direction)
    risky = plan and plan.in_doubt and (plan.restored or plan.removed)
    if plan and risky and not editor.confirm(direction.capitalize(), plan.for_user(planned=True)):
        editor.write("Nothing was changed.")
        return
    report = conversation.undo() if direction == "undo" else conversation.redo()
    editor.write(fenced(report.for_user()) if report else f"There is nothing to {direction}.")
