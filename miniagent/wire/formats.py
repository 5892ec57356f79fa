"""The table of wire formats. A request is read by its route, and rebuilt by the name in `Setup.wire`."""

from collections.abc import Sequence

from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.history.messages import Json, Message
from miniagent.wire import anthropic, anthropic_translation, chat_format, responses, responses_translation
from miniagent.wire.protocol import Translation, WireFormat

FORMATS: dict[str, WireFormat] = {
    chat_format.NAME: chat_format,
    anthropic.NAME: anthropic,
    responses.NAME: responses,
}
TRANSLATIONS: dict[str, Translation] = {
    anthropic.NAME: anthropic_translation,
    responses.NAME: responses_translation,
}


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    """The request as it is sent."""
    if setup.wire not in FORMATS:
        raise MiniagentError(f"the wire format {setup.wire!r} is unknown here: upgrade miniagent")
    return FORMATS[setup.wire].body(setup, messages, options)
