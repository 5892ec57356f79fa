"""Whether the user asked for a test to be changed.

That is English, so only a plain order counts. A miss rejects the job, and names --allow-test-changes.
"""

import os
import re
from collections.abc import Iterator, Sequence

LONGEST_SENTENCE = 1000  # characters
_SENTENCE_END = re.compile(r"[.;!?](?:\s|$)|\bbut\b")
_DENIAL = re.compile(r"\b(?:not|never|no|without|avoid|forbid\w*|whether|if|or)\b|n['’]t\b", re.IGNORECASE)
_START = r"(?:^\W*|[,:] | and | then | so )(?:(?:please|also|just|then|and|you (?:may|can|should|must)) )*"
_CHANGE = (
    r"(?:update|change|edit|modify|adjust|adapt|correct|rewrite|convert|migrate|remove|delete|rename|skip)"
)
_WHICH = r"(?:(?:the|its|their|all|any|this|that|these|those|my|our) (?:\w+ )?)?"
_TESTS = r"(?:tests?|assertions?|expected values?|expectations?|snapshots?|test_\w+)(?![\w/-]|\.\w)"


def asks_to_change(request: Sequence[str], path: str) -> bool:
    file = rf"[`'\"@]?(?:\S*/)?{re.escape(os.path.basename(path))}\b[`'\"]?"
    tests = rf"{_WHICH}(?:{_TESTS}|{file})"
    orders = [
        rf"{_START}{_CHANGE} {tests}(?! (?:fail|pass|break))",
        rf"{_START}fix {file}(?! (?:so|by)\b)",
        rf"{_START}{_CHANGE}\b.* (?:including|and)(?: in)? {tests}(?: too| as well)?\W*$",
        rf"^\W*{tests}(?: in {file})? (?:itself )?(?:is|are) (?:wrong|incorrect|outdated|out of date)\b",
    ]
    for lead_in, sentence in _sentences(request):
        order = re.search("|".join(orders), sentence, re.IGNORECASE)
        if order and not _DENIAL.search(f"{lead_in} {sentence[: order.start()]}"):
            return True
    return False


def names(request: Sequence[str], path: str) -> bool:
    return any(re.search(rf"(?<![\w/]){re.escape(path)}\b", text) for text in request)


def _sentences(request: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each with the line that opens its list, as "Do not:" does."""
    for text in request:
        lead_in = ""
        for line in text.split("\n"):
            for sentence in _SENTENCE_END.split(line):
                if len(sentence) <= LONGEST_SENTENCE:
                    yield lead_in, sentence
            if line.rstrip().endswith(":"):
                lead_in = _SENTENCE_END.split(line)[-1]
