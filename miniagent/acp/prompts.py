"""An editor's prompt, which is a list of blocks, as the text of one message."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from miniagent.acp.markdown import fenced
from miniagent.agent.images import image_part
from miniagent.agent.mentions import mention_of
from miniagent.errors import MiniagentError
from miniagent.history.messages import Json, clean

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
            case schema.ImageContentBlock():
                piece = "[image]"
            case _:
                raise MiniagentError("miniagent reads only text and images, and no sound or binary file")
        apart = not text or not piece or text[-1].isspace() or piece[0].isspace() or piece[0] in ".,;:?!)"
        text += piece if apart else f" {piece}"
    message = "\n\n".join([text.strip(), *quotations]).strip()
    if not message:
        raise MiniagentError("the message is empty")
    return str(clean(message))


def images_of(blocks: Sequence[object]) -> list[Json]:
    try:
        images = (block for block in blocks if isinstance(block, schema.ImageContentBlock))
        return [image_part(base64.b64decode(image.data)) for image in images]
    except ValueError as error:
        raise MiniagentError(f"the image cannot be sent: {error}") from None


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


def _selection(uri: str) -> re.Match[str] | None:
    """Editors give one as `#L10:20` or `#L10-L20`."""
    return re.fullmatch(r"L(\d+)(?:[:-]L?(\d+))?", urlsplit(uri).fragment)


def _lines(uri: str) -> str:
    found = _selection(uri)
    if found is None:
        return ""
    return f" (lines {found[1]} to {found[2]})" if found[2] else f" (line {found[1]})"


def _mention(uri: str, workspace: Path) -> str:
    """A file as `@path`, which the agent reads before the model's first turn."""
    name, lines = _name(uri, workspace), _selection(uri)
    if not _file(uri):
        return name + _lines(uri)
    return mention_of(name) + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else "")
