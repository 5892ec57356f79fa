"""The images that a user sends with a request."""

import base64
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from miniagent.agent.mentions import Mention, mentions_in
from miniagent.errors import MiniagentError
from miniagent.history.events import Notice
from miniagent.history.messages import Json, media_in
from miniagent.session.session import Session

MAX_BYTES = 10 * 2**20
MAX_IMAGES = 4  # with one request
_SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff", "gif": b"GIF8", "webp": b"RIFF"}


def image_part(data: bytes) -> Json:
    """The bytes say what kind it is, since a screenshot's name may not."""
    kind = next((kind for kind, start in _SIGNATURES.items() if data.startswith(start)), None)
    if kind is None:
        raise MiniagentError("it is not a PNG, JPEG, GIF or WebP image")
    if len(data) > MAX_BYTES:
        raise MiniagentError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    url = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def mentioned_images(request: str, typed: str, root: Path, say: Callable[[str], None]) -> list[Json]:
    """One outside the project goes only if the user has `typed` its name, and no command's file or pipe."""
    own, parts = mentions_in(typed, root), list[Json]()
    for mention in images_named(request, root):
        path = mention.path(root).resolve()
        try:
            if mention not in own and not path.is_relative_to(root.resolve()):
                raise MiniagentError("it is outside the project, and you did not type its name")
            if len(parts) == MAX_IMAGES:
                raise MiniagentError(f"a request takes at most {MAX_IMAGES} images")
            with path.open("rb") as file:
                parts.append(image_part(file.read(MAX_BYTES + 1)))
        except (MiniagentError, OSError) as error:
            say(f"@{mention} is not sent: {getattr(error, 'strerror', error)}")
    return parts


def images_named(text: str, root: Path) -> Sequence[Mention]:
    return [each for each in mentions_in(text, root) if each.is_image and os.path.isfile(each.path(root))]


def count_as_estimates(session: Session) -> None:
    """Only the server knows how many tokens an image takes."""
    ruler = session.setup.ruler
    if ruler.kind != "estimate" and any(map(media_in, session.context.messages)):
        session.record(Notice(text="With an image in the conversation, counts are estimates from here on"))
        session.change(ruler=ruler.model_copy(update={"kind": "estimate"}))
