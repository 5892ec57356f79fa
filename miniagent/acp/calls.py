"""How a call, its change and its result look in an editor."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from acp import schema

from miniagent.acp.markdown import escaped, fenced, visible
from miniagent.history.messages import Call, Message, arguments_of, clean
from miniagent.toolbox.permissions import Action

LONGEST_DIFFED = (
    500_000  # characters of a file that is sent whole, before and after, for the editor to compare
)
LONGEST_DIFF = 20_000  # characters of the diff that stands in for a larger file
_KINDS: dict[str, Literal["execute", "read", "edit"]] = {
    "bash": "execute",
    "read_file": "read",
    "edit_file": "edit",
}
_QUESTIONS = {"network": "Run this again with the network", "folder": "Run this again, and let it write to"}


def text_content(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(
        type="content", content=schema.TextContentBlock(type="text", text=markdown)
    )


@dataclass
class ShownCall:
    id: str  # its own, since a model may use one id in several replies
    call: Call
    workspace: Path
    change: list[Any] = field(default_factory=list)  # an edit's diff, once it is planned

    def describe(self) -> dict[str, Any]:
        """The fields that say what the call is."""
        arguments, name = arguments_of(self.call), self.call.name
        fields = {"tool_call_id": self.id, "kind": _KINDS.get(name, "other"), "raw_input": arguments}
        if name == "bash":
            return fields | {"title": visible(str(arguments.get("command") or name))}
        if name not in _KINDS or not arguments.get("path"):
            return fields | {"title": escaped(name)}
        verb = "Read" if name == "read_file" else "Edit" if arguments.get("old_string") else "Create"
        title = f"{verb} {escaped(visible(str(arguments['path'])))}"
        return fields | {"title": title, "locations": [schema.ToolCallLocation(path=self._path())]}

    def plan(self, action: Action, mask: Callable[[str], str]) -> None:
        before, after = action.before, action.after
        if after is None or max(len(before or ""), len(after)) > LONGEST_DIFFED:
            self.change = [text_content(fenced(clean(mask(action.text))[:LONGEST_DIFF], "diff"))]
        else:
            self.change = [self._diff(None if before is None else mask(before), mask(after))]

    def question(self, action: Action, mask: Callable[[str], str]) -> dict[str, Any]:
        """The fields of a request for permission. They hold all that the user needs in order to decide."""
        fields = self.describe()
        reason = [text_content(escaped(action.reason))] if action.reason else []
        if action.kind == "edit":
            return fields | {"content": [*reason, *self.change]}
        if action.kind in _QUESTIONS:
            fields["title"] = f"{_QUESTIONS[action.kind]} {action.path or ''}".strip()
        return fields | {"content": [*reason, text_content(fenced(visible(mask(action.text)), "sh"))]}

    def outcome(self, message: Message) -> dict[str, Any]:
        """The fields of the last update."""
        result = message.result
        succeeded = result is None or result.status == "ok"
        fields: dict[str, Any] = {"tool_call_id": self.id, "status": "completed" if succeeded else "failed"}
        content = [text_content(fenced(message.content))] if message.content else []
        if self.call.name == "edit_file" and result and result.wrote:
            content = self.change or [self._recorded_diff()]
        elif self.call.name != "edit_file":  # what a command changed
            content += self.change
        if result and result.path and result.lines:
            fields["locations"] = [schema.ToolCallLocation(path=self._path(), line=result.lines[0])]
        return fields | {"content": content}

    def _recorded_diff(self) -> schema.FileEditToolCallContent:
        """A trace has the replaced text, and not the whole file."""
        arguments = arguments_of(self.call)
        return self._diff(str(arguments.get("old_string", "")) or None, str(arguments.get("new_string", "")))

    def _diff(self, before: str | None, after: str) -> schema.FileEditToolCallContent:
        old_text = None if before is None else clean(before)
        return schema.FileEditToolCallContent(
            type="diff", path=self._path(), old_text=old_text, new_text=clean(after)
        )

    def _path(self) -> str:
        return os.path.normpath(self.workspace / str(arguments_of(self.call).get("path", "")))
