"""Server-sent events, in which all three formats stream."""

import json
from collections.abc import Iterable

from miniagent.history.messages import Json

MAX_HELD_BYTES = 8 * 2**20  # of a reply that is not yet understood
DONE = b"[DONE]"


class Lines:
    """Whole lines from chunks of bytes. A line past the limit is given out in parts."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._held += chunk
        if b"\n" not in chunk and len(self._held) <= MAX_HELD_BYTES:
            return []
        stop = self._held.rfind(b"\n") + 1 or len(self._held)
        lines = bytes(self._held[:stop]).splitlines(keepends=True)
        del self._held[:stop]
        return lines

    def rest(self) -> bytes:
        return bytes(self._held)


def data_of(line: bytes) -> bytes | None:
    return line.removeprefix(b"data:").strip() if line.startswith(b"data:") else None


def encoded(events: Iterable[Json]) -> bytes:
    """Events that have a `type` are named by it."""
    texts = []
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        texts.append(f"{name}data: {json.dumps(event)}\n\n")
    return "".join(texts).encode()
