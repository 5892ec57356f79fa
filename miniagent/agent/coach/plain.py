"""The coach of a job with no check. The other coaches build on it."""

import re

from miniagent.agent.acting import Acted, Remark
from miniagent.agent.asking import Asking
from miniagent.agent.briefing import named_files
from miniagent.agent.coach.brief_steps import brief_step
from miniagent.agent.coach.finding import Finding
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.moves import Move, ShowFound, ShowNamedFiles, Tell
from miniagent.agent.coach.planning import Planning
from miniagent.agent.fault import how_to_call
from miniagent.agent.inbox import Letter
from miniagent.finder import Found
from miniagent.history.events import End, Notice
from miniagent.history.messages import Message
from miniagent.structure.runs import read_run
from miniagent.toolbox.access import NO_TERMINAL

WARN_AT, STOP_AT = 3, 6  # times that one call gives one result
MOST_FOLLOW_UPS = 2  # of promises, with no call between them
NOT_BEGUN = "Nothing has been done yet."
UNLESS_A_QUESTION = "If the user only asks a question, answer it. Otherwise:"
REPEATED = (
    "You have made the same call {} times with the same result. Do something else, or give your final answer."
)
KEEP_THE_PROMISE = (
    "Your reply ends with a step that is still to come, and the user has not answered. "
    "If the step is yours to take and needs no permission, take it with a tool call. "
    "If you are waiting for the user, or only a plan or an answer was asked for, say so."
)
EDITS_FAILED = (
    "Every edit that you tried was refused, so no file has changed. "
    "Make the edit again, or say why it is not needed."
)

# English can only be guessed at, so a match leads to nothing but a question to the model.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_LIST_ITEM = re.compile(r"\s*(?:[-*]|\d+[.)])\s")
_NEXT_STEP = re.compile(
    r"(?:\bI(?:['’]ll| will|(?:['’]m| am)(?: now)? (?:going|about) to|(?: now| still| first)? need to)"
    r"|\blet(?: me|['’]s| us)|\b(?:now|next),? we(?:['’]ll| will))"
    r" (?!(?:know|not|never|leave|wait|stop|need|be|gladly|happily|keep|remember)\b)"
    r"|^\W*(?:now|next)\W+\w+ing\b.*(?:\.\.\.|…|:)$|\bI(?:['’]m| am) now \w+ing\b"
    r"|我(?:将|会|现在|来|先)|让我|接下来我",
    re.IGNORECASE,
)
_LEAVES_IT_TO_THE_USER = re.compile(
    r"[?？]\W*$|\b(?:please|(?:if|once|when|unless|after|as) your?)\b|\b(?:me know|tell me)\b|如果", re.I
)


class Plain:
    def __init__(self, job: Job) -> None:
        self.job, self.finding, self.planning = job, Finding(job), Planning(job)
        self.asked_at = len(job.session.context.history)  # the request is the last message before it
        self._follow_ups = 0
        self._has_challenged = False

    def on_start(self) -> list[Move]:
        """Show the model what it would otherwise spend its first turns on."""
        last = self.job.session.context.history[-1]
        if last.role == "assistant":  # resumed after its answer
            return self.on_answer(last)
        if last.role != "user" or last.synthetic:
            return []
        shown: list[Move] = [ShowNamedFiles()] if self.job.uses("named-files") else []
        found = self.found_at_first()
        if self.job.index.is_busy and self.job.uses("finder"):
            shown.append(Notice(text="The project is still being indexed, so this job starts with no search"))
        return [*shown, ShowFound(found), *self.opening_words(bool(found.units))]

    def found_at_first(self) -> Found:
        return self.finding.for_request()

    def opening_words(self, shows_code: bool) -> list[Move]:
        """A plain caller imitates what it read last, so the form of a call follows a file's text."""
        session, root = self.job.session, self.job.toolbox.access.sandbox.root
        forms = how_to_call(session.setup)
        if forms and (
            shows_code or (self.job.uses("named-files") and named_files(session.context.history, root))
        ):
            return [Tell(f"{NOT_BEGUN} {UNLESS_A_QUESTION}{forms}")]
        return []

    def on_letter(self, letter: Letter) -> list[Move]:
        """The user has spoken, or a background command has ended."""
        return [ShowNamedFiles()] if letter.origin == "steer" and self.job.uses("named-files") else []

    def how_to_ask(self) -> Asking:
        return Asking(reminder=self.planning.reminder(), brief=brief_step(self.job, self.asked_at))

    def remark_on(self, acted: Acted) -> Remark | None:
        """A reply's calls have run, and the last result is about to be recorded."""
        self._follow_ups = 0
        if remark := self.remark_on_edits(acted):
            return remark
        words = self.planning.request()
        return Remark(words) if words else None

    def remark_on_edits(self, acted: Acted) -> Remark | None:
        return None

    def on_results(self, acted: Acted) -> list[Move]:
        if acted.repeats < WARN_AT or not self.job.uses("repetition"):
            return self.after_failures(acted)
        if acted.repeats < STOP_AT:
            warning = Tell(REPEATED.format(acted.repeats), rule="repetition")
            return [Notice(text="The model is repeating itself"), warning]
        reason = f"The model is in a loop: it made the same call {acted.repeats} times with the same result"
        return [End(status="unfinished", reason=reason)]

    def after_failures(self, acted: Acted) -> list[Move]:
        """When tests fail as they have not before, the model gets the code that they are about."""
        root = self.job.toolbox.access.sandbox.root
        for made in reversed(acted.calls):
            run = read_run(made.text, root) if made.kind == "run" and self.job.uses("finder") else None
            if self.finding.is_new(run):
                return [ShowFound(self.finding.for_failure(run), runners_up=False)]
        return []

    def on_answer(self, answer: Message) -> list[Move]:
        """A reply has no call, so the model may take the job for done."""
        job = self.job
        if job.work.lacked_approval:
            return [End(status="unfinished", reason=f"A step was refused: {NO_TERMINAL}")]
        promises = job.uses("promises") and _ends_with_a_promise(answer.content)
        if promises and self._follow_ups < MOST_FOLLOW_UPS and job.has_turns_left():
            self._follow_ups += 1
            nudge = Tell(KEEP_THE_PROMISE + how_to_call(job.session.setup), rule="promises")
            return [Notice(text="The model has named a next step without taking it"), nudge]
        unkept = [Notice(text="The model has named a next step, and has not taken it")] if promises else []
        return [*unkept, *self.judge()]

    def judge(self) -> list[Move]:
        job = self.job
        if job.uses("refused-edits") and job.work.edit_refused and self.may_challenge():
            return [
                Notice(text="The model has stopped, though none of its edits was made"),
                Tell(EDITS_FAILED, rule="refused-edits"),
            ]
        return [End(status="done")]

    def may_challenge(self) -> bool:
        """Once in a job, a model that has changed nothing may be told so."""
        job = self.job
        if (
            self._has_challenged
            or job.is_read_only
            or not (job.has_turns_left() and job.work.changed_nothing)
        ):
            return False
        self._has_challenged = True
        return True

    def on_end(self, end: End) -> list[Move]:
        """The job has ended, by the coach's decision or for want of a usable reply."""
        return [end]


def _ends_with_a_promise(answer: str) -> bool:
    """Only the last sentence counts. A code block or a list after it is what the model means to do."""
    before, fence, _ = answer.strip().removesuffix("```").rpartition("```")
    lines = (before if fence and answer.rstrip().endswith("```") else answer).strip().split("\n")
    while len(lines) > 1 and (_LIST_ITEM.match(lines[-1]) or not lines[-1].strip()):
        lines.pop()
    last = _SENTENCE_END.split(lines[-1].strip()[-600:].rstrip("。！"))[-1]
    if last.startswith(">") or _LEAVES_IT_TO_THE_USER.search(last):
        return False
    return bool(_NEXT_STEP.search(last))
