"""What the user said and decided, which a note keeps before anything else."""

import posixpath
import re
from dataclasses import dataclass, field

from miniagent.compaction.boundaries import own_words
from miniagent.compaction.record.log import Remark, Step, images_gone
from miniagent.history.messages import Message

KEPT = 200  # remarks, and as many again that state a rule
SCANNED = 20_000  # characters of a request that are searched for the names of files

_RULE = re.compile(
    r"\b(?:never|always|must|don'?t|do not|not?|only|instead|avoid|keep|leave)\b|不|别|必须", re.IGNORECASE
)
_APPROVAL = re.compile(
    r"\b(?:yes|yep|yeah|ok(?:ay)?|sure|go|proceed|approved?|agreed?|lgtm|good|great|do (?:it|that|all|both)"
    r"|(?:do|option|number) \d|start|implement)\b|好|可以",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"^\W{0,6}(?:[0-9]{1,2}[.):]|[-*•]|(?:Step|Phase|Option) \w+\W) ", re.MULTILINE)
_FILE_NAME = re.compile(r"[\w./~-]{0,200}\w\.[A-Za-z]{1,8}\b|\b[A-Z]{4,20}\b")
_DOCUMENTS = ("", ".md", ".txt", ".rst", ".adoc", ".org", ".yaml", ".yml", ".json", ".toml", ".html")
_POINTS_AT_INSTRUCTIONS = re.compile(
    r"\b(?:follow|instruction|spec(?:ification)?s?\b|described|according|rules|requirements|steps in"
    r"|do what|says\b|first\b)",
    re.IGNORECASE,
)


@dataclass
class UserWords:
    remarks: dict[tuple[str, str], Remark] = field(default_factory=dict)  # the newest last, each once
    rules: dict[tuple[str, str], Remark] = field(default_factory=dict)  # those that forbid or demand
    request: str = ""  # the current one, or the task
    answered: Step | None = None  # the reply to which the current request is the answer
    approved: Step | None = None  # the last plan that the user agreed to
    instruction_files: list[str] = field(default_factory=list)  # named by the task or a request, newest last

    @property
    def job(self) -> Remark | None:
        """The request that began the current job, unless that is the task."""
        return next((remark for remark in reversed(self.remarks.values()) if remark.kind == "request"), None)

    def hear(self, at: int, message: Message, last_step: Step | None, *, is_task: bool) -> None:
        text = own_words(message) + images_gone(message)
        self.instruction_files = [*self.instruction_files, *_instruction_files(text)][-8:]
        self.request = text if text.strip() and message.origin != "steer" else self.request
        if is_task or not text.strip():
            return
        step = last_step.number if last_step else 0
        self.add(Remark(at, step, "steer" if message.origin == "steer" else "request", text))
        if message.origin == "steer" or last_step is None or last_step.deeds or not last_step.words:
            return
        self.answered = last_step
        if _APPROVAL.search(text[:200]) and len(_LIST_ITEM.findall(last_step.words)) >= 2:
            self.approved = last_step

    def add(self, remark: Remark) -> None:
        _put_last(self.remarks, remark)
        if remark.kind == "refusal" or (remark.kind != "event" and _RULE.search(remark.text)):
            _put_last(self.rules, remark)


def _put_last(remarks: dict[tuple[str, str], Remark], remark: Remark) -> None:
    key = (remark.kind, remark.text)
    remarks.pop(key, None)
    remarks[key] = remark
    if len(remarks) > KEPT:
        del remarks[next(iter(remarks))]


def _instruction_files(request: str) -> list[str]:
    """The documents that a request names in a sentence about what to follow. A guess, which only ranks."""
    sentences = filter(_POINTS_AT_INSTRUCTIONS.search, re.split(r"(?<=[.!?])\s|\n", request[:SCANNED]))
    names = [posixpath.normpath(name) for sentence in sentences for name in _FILE_NAME.findall(sentence)]
    return [name for name in dict.fromkeys(names) if posixpath.splitext(name)[1].lower() in _DOCUMENTS][:8]
