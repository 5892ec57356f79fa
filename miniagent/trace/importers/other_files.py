"""Naming a file that is no JSON at all, so that its owner hears what to give instead."""

import re

HEAD_BYTES = 4096
KNOWN = (
    "miniagent traces; the logs of Claude Code, Codex, Pi, OpenHands and mini-swe-agent; "
    "OpenCode exports; ATIF; OpenAI message lists"
)
_KINDS = {
    rb"SQLite format 3\0": "an SQLite database. For OpenCode's, give what `opencode session export` prints",
    rb"PK\x03\x04": "a zip archive: unpack it, and give the log inside",
    rb".{257}ustar": "a tar archive: unpack it, and give the log inside",
    rb"\xfd7zXZ|BZh\d1AY|7z\xbc\xaf": "packed with xz, bzip2 or 7-Zip, of which none is read: unpack it",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "packed twice: unpack it once",
    rb"version https://git-lfs": "a Git LFS pointer: fetch the log itself with `git lfs pull`",
    rb"%PDF-": "a PDF document: give the log that it was made from",
    rb"{\\rtf": "rich text: save the log as plain text",
    rb"\s*(?:# aider chat started|# \d{4}-[\d :.-]+\s+\+|TO LLM \d{4})": (
        f"an Aider history, which holds no calls or counts and is not read. These are: {KNOWN}"
    ),
    rb"(?i:\s*<(?:!doctype html|html))": "a web page: give the log that it was made from",
}
_JSON_START = re.compile(rb'\s*(?:{\s*(?:["\'}]|\Z)|\[\s*(?:[][{"]|\Z))')
_LATER_JSON = re.compile(rb'^(?:{\s*"|\[\s*{\s*")', re.MULTILINE)


def kind_of(head: bytes) -> str:
    """What a file that begins so is, as the end of "It is". Empty when it begins as JSON does."""
    for pattern, kind in _KINDS.items():
        if re.match(pattern, head, re.DOTALL):
            return kind
    if _JSON_START.match(head):
        return ""
    if b"\0" in head:
        return f"a binary file, and no log. These can be read: {KNOWN}"
    first_line = head[:-3].partition(b"\n")[0]  # the head may end in the middle of a character
    if "\ufffd" in first_line.decode(errors="replace"):  # the parser says that it is not UTF-8
        return ""
    if later := _LATER_JSON.search(head):
        line = head.count(b"\n", 0, later.start()) + 1
        return f"other text up to line {line}, where JSON begins: delete what stands around the JSON"
    return f"plain text or Markdown, and a log must be JSON. These can be read: {KNOWN}"
