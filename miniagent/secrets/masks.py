"""What a secret is, for every part of miniagent, and masks that can be turned back."""

import hmac
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.secrets.destinations import Destination, ToClient, ToCommand, ToFile, ToPath, ToSearch, ToUser
from miniagent.secrets.forms import Span, find_secrets
from miniagent.secrets.names import (
    EVERYDAY_VALUES,
    NameKind,
    is_key_file,
    is_placeholder,
    is_secret_value,
    kind_of,
    looks_random,
)

MASK_START = "[secret:"
MASK = re.compile(r"\[secret:[^\[\]\s]{1,64}\]")
TAG_DIGITS = 6
OWN_MASK = re.compile(rf"\[secret:[0-9a-f]{{{TAG_DIGITS},64}}\]")  # MASK also finds what a model made up
UNREADABLE = re.compile("[\0\ufffd]+")  # what a command's output has between the letters of UTF-16
MAX_PASSES = 4

_OPEN_MASK = re.compile(r"\[secret:\w{0,64}\Z")
_DAMAGED_MASK = re.compile(rf"secret(?:\\?:|%3A) ?([0-9a-f]{{{TAG_DIGITS},64}})", re.IGNORECASE)
_SAFE_IN_SHELL = re.compile(r"[\w+/=.:@%,-]+", re.ASCII)
# Passwords that are also everyday words in source. They are masked only beside a name.
_STOCK_PASSWORDS = EVERYDAY_VALUES | {"postgres", "postgresql", "rabbitmq", "minioadmin", "administrator"}


class MaskError(MiniagentError):
    """A mask cannot be turned back into its value. The message is for whoever wrote the text."""


def secrets_of_variable(name: str, value: str) -> list[str]:
    """The parts of a variable's value that are secret: all of it, a password inside it, or none."""
    kind, value = kind_of(name), value.strip()
    if kind == NameKind.TOKEN and not value.isdigit():
        kind = NameKind.PASSWORD  # an exported token is never a parser's
    if "\n" not in value and is_secret_value(kind, value):
        return [value]
    return [value[start:stop] for start, stop in find_secrets(value)]


def is_secret_variable(name: str, value: str) -> bool:
    """Whether commands are kept from an environment variable."""
    return bool(secrets_of_variable(name, value))


def replace_spans(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    parts, position = [], 0
    for (start, stop), new in replacements:
        parts += [text[position:start], new]
        position = stop
    return "".join([*parts, text[position:]])


def places_of(value: str, text: str) -> Iterator[Span]:
    start = text.find(value)
    while start >= 0:
        yield start, start + len(value)
        start = text.find(value, start + len(value))


def split_at_open_mask(text: str) -> tuple[str, str]:
    """A streamed text, and an end of it that may be the start of a mask."""
    start = text.rfind("[")
    tail = text[start:]
    if start >= 0 and (MASK_START.startswith(tail) or _OPEN_MASK.match(tail)):
        return text[:start], tail
    return text, ""


class KnownSecrets:
    """Masks the given keys and the environment's secrets, and turns its own masks back."""

    def __init__(self, *keys: str | None, salt: bytes = b"") -> None:
        """With a `salt`, a mask cannot be used to test guesses at its value."""
        self._salt = salt
        self._keys = {key for key in keys if key and not is_placeholder(key)}
        self._known: set[str] = set()  # masked wherever they stand, and never copied for the model
        self._values: dict[str, str] = {}  # by mask
        self._know(self._keys)
        for name, value in os.environ.items():
            self._know(secrets_of_variable(name, value))

    def mask(self, text: str) -> str:
        """The text with its secrets masked. It keeps its number of lines, and may be masked again."""
        for _ in range(MAX_PASSES):  # what one pass has found, the next knows wherever it stands
            spans = self.spans(text)
            if not spans:
                break
            text = replace_spans(text, [(span, self._mask_of(text[span[0] : span[1]])) for span in spans])
        return text

    def unmask(self, text: str, destination: Destination) -> str:
        """The text with each mask's value in its place. Raises MaskError for a mask that cannot have it."""
        present = destination.present if isinstance(destination, ToFile | ToSearch) else ""
        if set(MASK.findall(text)) - self._values.keys():
            self.mask(present)  # a resumed conversation has masks that an earlier process made
        for damaged in _DAMAGED_MASK.finditer(MASK.sub("", text)):
            mask = f"[secret:{damaged[1].lower()}]"
            if mask in self._values and damaged[0] not in present and not isinstance(destination, ToClient):
                raise MaskError(f"{damaged[0]} is part of a mask. Nothing was done: write {mask} exactly")
        return MASK.sub(lambda match: self._put_back(match, destination), text)

    def spans(self, text: str) -> list[Span]:
        """What one pass of `mask` would replace, in order."""
        return merged(text, [*self._candidates(text), *_through_unreadable(text, self._candidates)])

    def _put_back(self, match: re.Match[str], destination: Destination) -> str:
        mask = match[0]
        if self._is_plain_text(match, destination):
            return mask
        value = self._values.get(mask)
        if value is None:
            raise MaskError(_not_known(mask, destination))
        if refusal := self._refusal(match, value, destination):
            raise MaskError(f"{mask} is a mask for {refusal}")
        if isinstance(destination, ToClient) and destination.in_json:
            return json.dumps(value)[1:-1]
        return value

    def _is_plain_text(self, match: re.Match[str], destination: Destination) -> bool:
        """Whether it only looks like a mask, and is the destination's own."""
        mask = match[0]
        match destination:
            case ToFile(present=present) | ToSearch(present=present):
                return mask in present
            case ToPath(folder):
                return mask not in self._values and os.path.lexists(folder / _path_as_far_as(match))
            case ToUser():
                return not OWN_MASK.fullmatch(mask)
            case ToClient(request):  # prose may speak of "[secret:...]"
                is_tag = mask.removeprefix(MASK_START)[:-1].isalnum()
                return mask not in self._values and (mask in request or not is_tag)
        return False

    def _refusal(self, match: re.Match[str], value: str, destination: Destination) -> str:
        """Why the value may not go there, or ""."""
        is_guarded = any(known in value for known in list(self._known) if is_distinctive(known))
        match destination:
            case ToFile(path, present) if value not in present:
                if UNREADABLE.search(value):
                    return "a secret that is not in UTF-8. Nothing was written: convert its file with iconv"
                if is_guarded and not is_key_file(path.name):
                    return (
                        "one of the user's secrets, which is not copied to another file. Nothing was "
                        "written: have the code read it from the environment or from its own file"
                    )
            case ToPath(folder) if is_guarded or UNREADABLE.search(value):
                real = MASK.sub(lambda mask: self._values.get(mask[0], ""), _path_as_far_as(match))
                if not os.path.lexists(folder / real):
                    return "one of the user's secrets, which cannot name a new file. Nothing was done"
            case ToCommand(folder) if os.path.lexists(folder / match[0]):
                return "a secret, and also a file's name. Nothing was run: name that file with a wildcard"
            case ToCommand() if is_guarded or not _SAFE_IN_SHELL.fullmatch(value):
                return (
                    "a secret, and cannot be used in a command. Nothing was run: "
                    "read the value from its file inside the command, or change its line with edit_file"
                )
        return ""

    def _know(self, values: Iterable[str]) -> None:
        for value in values:
            self._known.add(value)
            self._register(value)

    def _candidates(self, text: str) -> list[Span]:
        spans = []
        for value in self._known:
            if value not in text or not is_distinctive(value) or self._is_own_name(value):
                continue
            whole_word = value.isalpha() and len(value) < 16
            for start, stop in places_of(value, text):
                if not (whole_word and text[stop : stop + 1].isalpha()):
                    spans.append((start, stop))
        return spans

    def _is_own_name(self, value: str) -> bool:
        """Only a workspace has names of its own."""
        return False

    def _mask_of(self, value: str) -> str:
        return self._register(value)

    def _register(self, value: str) -> str:
        """From now on the value's mask can be turned back, even one that an earlier process wrote."""
        digest = hmac.new(self._salt, value.encode(errors="replace"), "sha256").hexdigest()
        digits = TAG_DIGITS
        while self._values.setdefault(f"[secret:{digest[:digits]}]", value) != value and digits < len(digest):
            digits += 1
        return f"[secret:{digest[:digits]}]"


class Secrets(KnownSecrets):
    """Also masks whatever is written like a secret."""

    def notice(self, path: Path) -> None:
        """A file is about to be read. Only a workspace's secrets learn from files."""

    def notice_command(self, command: str) -> None:
        """A command has run, and its output may hold the files that it names."""

    def _candidates(self, text: str) -> list[Span]:
        return [*super()._candidates(text), *find_secrets(text)]


def _not_known(mask: str, destination: Destination) -> str:
    if isinstance(destination, ToUser):
        return f"{mask} stands for a secret that was not stored: type the value in its place"
    if isinstance(destination, ToClient):
        return f"the model wrote {mask}, a mask that stands for no known secret, so its reply was held back"
    return (
        f"{mask} is a mask for a secret, and its value is not known here. Nothing was done: "
        "read the file that holds it again, and copy the mask exactly"
    )


def _path_as_far_as(mask: re.Match[str]) -> str:
    """The path up to the end of the name that holds the mask."""
    return mask.string[: mask.end()] + mask.string[mask.end() :].partition("/")[0]


def _through_unreadable(text: str, find: Callable[[str], list[Span]]) -> list[Span]:
    """What `find` finds when the unreadable characters are passed over."""
    spans = find(UNREADABLE.sub("", text)) if UNREADABLE.search(text) else []
    if not spans:
        return []
    places = [place for place, character in enumerate(text) if character not in "\0\ufffd"]
    return [(places[start], places[stop - 1] + 1) for start, stop in spans]


def is_distinctive(value: str) -> bool:
    """Whether text that holds the value is likely to have it from the secret."""
    if value.isalpha() or value.isdigit():
        return len(value) >= 8 and value.lower() not in _STOCK_PASSWORDS
    return len(value) >= 6 or looks_random(value)


def merged(text: str, spans: Iterable[Span]) -> list[Span]:
    """In order and without overlaps. What touches a mask is dropped, so that masks are never nested."""
    masked = {position for match in MASK.finditer(text) for position in range(*match.span())}
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if masked and not masked.isdisjoint(range(start, stop)):
            continue
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged
