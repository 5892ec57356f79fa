"""What a secret is, for every part of miniagent, and masks that can be turned back."""

import hmac
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from miniagent.secrets.forms import Span, find_secrets
from miniagent.secrets.names import NameKind, is_placeholder, is_secret_value, kind_of, looks_random

MASK = re.compile(r"\[secret:[^\]\s]{1,64}\]")
TAG_DIGITS = 6
OWN_MASK = re.compile(rf"\[secret:[0-9a-f]{{{TAG_DIGITS},64}}\]")  # MASK also finds what a model made up
_SAFE_IN_SHELL = re.compile(r"[\w+/=.:@%,-]+", re.ASCII)
# Passwords that are also everyday words in source. They are masked only beside a name.
_STOCK_PASSWORDS = (
    "postgres",
    "postgresql",
    "rabbitmq",
    "minioadmin",
    "development",
    "localhost",
    "administrator",
)


class MaskError(ValueError):
    """A mask cannot be turned back into its value. The message is for the model."""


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


class Secrets:
    """Masks secrets, and turns its own masks back. Masking keeps the number of lines, and may be repeated."""

    def __init__(self, *keys: str | None, salt: bytes = b"") -> None:
        """With a `salt`, a mask cannot be used to test guesses at its value."""
        self._salt = salt
        self._keys = {key for key in keys if key and not is_placeholder(key)}
        self._known = set(self._keys)  # masked wherever they stand, and never copied for the model
        self._values: dict[str, str] = {}  # by mask
        for name, value in os.environ.items():
            self._known.update(secrets_of_variable(name, value))

    def mask(self, text: str) -> str:
        """Text with known secrets, and whatever is written like one, masked."""
        return self._masked(text, self.spans(text))

    def mask_known(self, text: str) -> str:
        """Text with only the given keys and the environment's secrets masked."""
        return self._masked(text, _merged(text, self._known_spans(text)))

    def notice(self, path: Path) -> None:
        """A file is about to be read. Only a workspace's secrets learn from files."""

    def notice_command(self, command: str) -> None:
        """A command has run, and its output may hold the files that it names."""

    def spans(self, text: str) -> list[Span]:
        """What `mask` would replace, in order."""
        return _merged(text, self._candidates(text))

    def unmask(self, text: str) -> str:
        """Text with each mask that this object made turned back into its value."""
        return MASK.sub(lambda match: self._values.get(match[0], match[0]), text)

    def unmask_for_file(self, text: str, present: str, *, key_file: bool = False) -> str:
        """A model's text as it is to be written to a file that now holds `present`. Raises MaskError."""
        masks = set(MASK.findall(text))
        if masks - self._values.keys():
            self.mask(present)  # a resumed conversation has masks that an earlier process made
        for mask in sorted(masks):
            if mask in present:  # the file's own text, which only looks like a mask
                continue
            value = self._value_of(mask)
            if self._is_guarded(value) and value not in present and not key_file:
                raise MaskError(
                    f"{mask} is a mask for one of the user's secrets, which is not copied to another file. "
                    "Nothing was written: have the code read it from the environment or from its own file"
                )
        return MASK.sub(lambda match: match[0] if match[0] in present else self._values[match[0]], text)

    def unmask_command(self, command: str) -> str:
        """A model's command as it is to be run. Raises MaskError."""
        for mask in MASK.findall(command):
            value = self._value_of(mask)
            if self._is_guarded(value) or not _SAFE_IN_SHELL.fullmatch(value):
                raise MaskError(
                    f"{mask} is a mask for a secret, and cannot be used in a command. Nothing was run: "
                    "read the value from its file inside the command, or change its line with edit_file"
                )
        return self.unmask(command)

    def _value_of(self, mask: str) -> str:
        if mask not in self._values:
            raise MaskError(
                f"{mask} is a mask for a secret, and its value is not known here. Nothing was done: "
                "read the file that holds it again, and copy the mask exactly"
            )
        return self._values[mask]

    def _is_guarded(self, value: str) -> bool:
        return any(known in value for known in self._known if is_distinctive(known))

    def _candidates(self, text: str) -> list[Span]:
        return [*self._known_spans(text), *find_secrets(text)]

    def _known_spans(self, text: str) -> Iterator[Span]:
        for value in self._known:
            if value not in text or not is_distinctive(value):
                continue
            whole_word = value.isalpha() and len(value) < 16
            for start, stop in places_of(value, text):
                if not (whole_word and text[stop : stop + 1].isalpha()):
                    yield start, stop

    def _masked(self, text: str, spans: list[Span]) -> str:
        return replace_spans(
            text, (((start, stop), self._mask_of(text[start:stop])) for start, stop in spans)
        )

    def _mask_of(self, value: str) -> str:
        digest = hmac.new(self._salt, value.encode(errors="replace"), "sha256").hexdigest()
        digits = TAG_DIGITS
        while self._values.setdefault(f"[secret:{digest[:digits]}]", value) != value and digits < len(digest):
            digits += 1
        return f"[secret:{digest[:digits]}]"


def is_distinctive(value: str) -> bool:
    """Whether text that holds the value is likely to have it from the secret."""
    if value.isalpha() or value.isdigit():
        return len(value) >= 8 and value.lower() not in _STOCK_PASSWORDS
    return len(value) >= 6 or looks_random(value)


def _merged(text: str, spans: Iterable[Span]) -> list[Span]:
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
