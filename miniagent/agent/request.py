"""From what the user has typed to the message that the model gets."""

from collections.abc import Sequence
from difflib import get_close_matches

from miniagent.agent.images import images_named, mentioned_images
from miniagent.agent.launch import Parts
from miniagent.agent.own_words.commands import expand, find_commands
from miniagent.history.events import Setup
from miniagent.history.messages import Json, Message
from miniagent.wire.chat_format import NOT_SHOWN


def make_request(
    typed: str,
    parts: Parts,
    setup: Setup,
    piped: str = "",
    images: Sequence[Json] = (),
    *,
    expand_commands: bool = True,
) -> Message:
    """`images` are those that came with it, besides those that it names."""
    root, mask, say = parts.place.workspace, parts.secrets.mask, parts.frontend.say
    may_be_command = expand_commands and parts.personal and typed.startswith("/")
    commands = find_commands(root) if may_be_command else {}
    words = expand(typed, commands)
    if (
        commands
        and words == typed
        and (close := get_close_matches(typed.split()[0].lower(), commands, 1, 0.8))
    ):
        say(f"{typed.split()[0]} is not a command, so it is sent as it is. Did you mean {close[0]}?")
    text = "\n\n".join(filter(None, (words, piped)))
    if not setup.text_only:
        images = [*images, *mentioned_images(text, typed, root, say)]
    elif images or images_named(text, root):
        say(f"The image is not sent, since {setup.model} reads only text on this server")
        text, images = f"{text}\n\n{NOT_SHOWN}", ()
    request = Message(
        role="user", content=mask(text), typed=mask(typed) if text != typed and not piped else ""
    )
    return request.with_images(images)
