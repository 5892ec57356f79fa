"""The commands that a user can type in an editor's conversation."""

from collections.abc import Collection
from pathlib import Path

from acp import schema

from miniagent.acp.editor import Editor
from miniagent.acp.markdown import escaped, fenced
from miniagent.agent.conversation import Conversation
from miniagent.agent.going_back import Declined
from miniagent.agent.own_words.commands import find_commands
from miniagent.agent.thinking import describe_thinking
from miniagent.workspace.reports import Report

COMMANDS = {
    "compact": "Compact now. Words after it say what to keep",
    "context": "Tokens in the next request, by part",
    "diff": "What the agent has changed",
    "undo": "Take back the changes of the last job that made any",
    "redo": "Bring back what was undone",
    "rewind": "Take back the last requests, with their changes",
    "model": "List the models, or switch to one",
    "thinking": "Set how much the model may think",
    "permissions": "What is always allowed in this project. `revoke N` takes one back",
}
HINTS = {
    "compact": "what to keep",
    "diff": "files, or --stat",
    "rewind": "how many",
    "model": "its name",
    "permissions": "revoke N, or revoke all",
    "thinking": "on, off, low, medium, high, or a number of tokens",
}
BEFORE_A_REQUEST = ("model", "thinking")  # these work in a conversation that has not begun
_OF_THE_TERMINAL = ("help", "new", "resume", "exit", "quit")  # an editor has its own ways to do these


def offer(workspace: Path) -> schema.AvailableCommandsUpdate:
    own = {
        name[1:]: (each.description, each.hint or "more words")
        for name, each in find_commands(workspace).items()
    }
    built_in = {name: (what, HINTS.get(name, "")) for name, what in COMMANDS.items()}
    commands = [
        schema.AvailableCommand(
            name=name,
            description=what,
            input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None,
        )
        for name, (what, hint) in (built_in | own | built_in).items()
    ]
    return schema.AvailableCommandsUpdate(
        session_update="available_commands_update", available_commands=commands
    )


def parse(text: str, own: Collection[str]) -> tuple[str, str] | None:
    """A command's name and the words after it. `/tmp is full` is a message, as is one of the user's `own`."""
    first, *rest = text.split(maxsplit=1)
    name = first[1:].lower()
    if not first.startswith("/") or (name not in COMMANDS and first.lower() in own):
        return None
    return (
        (name, "".join(rest))
        if name in (*COMMANDS, *_OF_THE_TERMINAL) or (name.isalpha() and not rest)
        else None
    )


def listing() -> str:
    return "\n".join(
        ["The commands here are:", "", *(f"- `/{name}`: {what}" for name, what in COMMANDS.items())]
    )


def run(name: str, words: str, conversation: Conversation, editor: Editor) -> None:
    def confirm(plan: Report) -> bool:
        return editor.confirm(name.capitalize(), plan.for_user(planned=True))

    if name == "model":
        _model(words, conversation, editor)
    elif name == "thinking":
        if words:
            conversation.set_thinking(words)
        editor.write(describe_thinking(conversation.setup))
    elif name == "compact":
        if not conversation.compact(words):
            editor.write("There is nothing to compact.")
    elif name == "context":
        _context(conversation, editor)
    elif name == "diff":
        diff = editor.mask(conversation.diff(words))
        editor.write(fenced(diff, "diff") if diff else "The agent has changed nothing there.")
    elif name == "rewind":
        rewound = conversation.rewind(words, confirm)
        editor.write(fenced(rewound.for_user()))
        if rewound.requests:
            editor.write(
                f"The model no longer knows of anything from this request on:\n{fenced(rewound.requests[-1])}"
            )
    else:
        try:
            report = conversation.undo(confirm) if name == "undo" else conversation.redo(confirm)
            editor.write(fenced(report.for_user()) if report else f"There is nothing to {name}.")
        except Declined:
            editor.write("Nothing was changed.")


def _context(conversation: Conversation, editor: Editor) -> None:
    if not (conversation.agent and conversation.is_begun):
        editor.write("Nothing has been asked in this conversation yet.")
        return
    session = conversation.agent.session
    parts = session.counter.parts(session.context.messages)
    rows = {**parts, "total": sum(parts.values()), "budget": session.setup.budget or 0}
    editor.write(fenced("\n".join(f"{part:<10}{tokens:>8,}" for part, tokens in rows.items())))
    editor.show_usage(rows["total"])


def _model(name: str, conversation: Conversation, editor: Editor) -> None:
    if name:
        conversation.switch_model(name)
    editor.write(f"The model is {escaped(conversation.setup.model)}.")
    others = [] if name else [each for each in conversation.models() if each != conversation.setup.model]
    if others:
        editor.write(fenced("\n".join(f"/model {other}" for other in others)))
