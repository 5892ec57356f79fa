"""Text from users, models and tools is never a control code."""

import json
import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str, *, as_json: bool = False) -> str:
    """Show control codes instead of letting the terminal obey them."""
    escape = json.dumps if as_json else ascii
    return _CONTROL.sub(lambda match: escape(match[0])[1:-1], text.replace("\r\n", "\n"))
