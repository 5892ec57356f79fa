"""An editor's prompt, which is a list of blocks, as the text of one message."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from miniagent.acp.markdown import fenced
from miniagent.errors import MiniagentError
from miniagent.history.messages import clean

# The user's words are never compacted, so a longer file is named, and the agent reads it by a call.
LONGEST_QUOTED = 2000  # characters


def text_of(blocks: Sequence[object], workspace: Path) -> str:
    text, quotations = "", []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ResourceContentBlock():
                piece = _mention(block.uri, workspace)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                if len(resource.text) > LONGEST_QUOTED and _file(resource.uri):
                    piece = _mention(resource.uri, workspace)
                else:
                    piece = _name(resource.uri, workspace) + _lines(resource.uri)
                    quotations.append(f"{piece}:\n{fenced(resource.text)}")
            case _:
                raise MiniagentError(
                    "miniagent reads only text: send the message without images, sound or binary files"
                )
        apart = not text or not piece or text[-1].isspace() or piece[0].isspace() or piece[0] in ".,;:?!)"
        text += piece if apart else f" {piece}"
    message = "\n\n".join([text.strip(), *quotations]).strip()
    if not message:
        raise MiniagentError("the message is empty")
    return str(clean(message))


def _file(uri: str) -> Path | None:
    """The file or folder on this machine that an address names."""
    parts = urlsplit(uri)
    path = Path(unquote(parts.path))
    return path if parts.scheme == "file" and os.path.exists(path) else None


def _name(uri: str, workspace: Path) -> str:
    path = _file(uri)
    if path is None:
        return uri.partition("#")[0] if _lines(uri) else uri
    # The workspace is resolved, and an editor may know it through a link.
    for form in (path, path.resolve()):
        if form.is_relative_to(workspace):
            return str(form.relative_to(workspace))
    return str(path)


def _lines(uri: str) -> str:
    """Editors give a selection as `#L10:20` or `#L10-L20`."""
    found = re.fullmatch(r"L(\d+)(?:[:-]L?(\d+))?", urlsplit(uri).fragment)
    if found is None:
        return ""
    return f" (lines {found[1]} to {found[2]})" if found[2] else f" (line {found[1]})"


def _mention(uri: str, workspace: Path) -> str:
    """A file as `@path`, which the agent reads before the model's first turn."""
    name = _name(uri, workspace)
    if _file(uri):
        name = f"@{name}" if re.fullmatch(r"[\w./-]+", name) else f'@"{name}"'
    return name + _lines(uri)
