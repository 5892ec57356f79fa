"""The rule `brief-steps`: which steps need no thinking. Any step in doubt keeps it."""

from collections.abc import Sequence
from typing import NamedTuple

from miniagent.agent.coach.job import Job
from miniagent.agent.sparing import Brief
from miniagent.history.messages import Call, Message, Result
from miniagent.structure.runs import read_run
from miniagent.toolbox.tool import ToolError


class _Step(NamedTuple):
    """One of the model's replies, and what has been added since."""

    reply: Message
    after: list[Message]

    @property
    def results(self) -> list[Result]:
        return [message.result or Result() for message in self.after if message.role == "tool"]

    @property
    def told(self) -> list[Message]:
        return [message for message in self.after if message.role == "user"]


def brief_step(job: Job, asked_at: int, *, check_is_cured: bool = False) -> Brief | None:
    """`check_is_cured`: it failed before the job, and passes on the files as they are."""
    since = job.session.context.history[asked_at:]
    steps = _steps(since)
    if not (steps and job.uses("brief-steps")):
        return None
    # A check says nothing of what the user has added meanwhile.
    if check_is_cured and all(message.origin != "steer" for message in since) and _closes(job, steps):
        return "close"
    # What has not worked once gets thought the second time.
    last = _routine(job, steps[-1])
    is_repeated = len(steps) > 1 and _routine(job, steps[-2]) == last
    return None if is_repeated else last


def _steps(messages: Sequence[Message]) -> list[_Step]:
    steps: list[_Step] = []
    for message in messages:
        if message.role == "assistant" and not message.synthetic:
            steps.append(_Step(message, []))
        elif steps:
            steps[-1].after.append(message)
    return steps


def _closes(job: Job, steps: Sequence[_Step]) -> bool:
    """The check has just begun to pass, or the model has run the tests to see that for itself."""
    last, root = steps[-1], job.toolbox.access.sandbox.root
    if not last.results or any(result.status != "ok" for result in last.results):
        return False
    if any(message.origin != "nudge" for message in last.told):
        return False
    if last.results[-1].check_passed:
        verdicts = [r.check_passed for step in steps for r in step.results if r.check_passed is not None]
        return verdicts[-2:] != [True, True]
    if any(job.toolbox.tools.kind_of(call) != "run" for call in last.reply.calls):
        return False
    runs = [read_run(message.content, root) for message in last.after if message.role == "tool"]
    return all(run and run.ran and not run.failures for run in runs)


def _routine(job: Job, step: _Step) -> Brief | None:
    reply = step.reply
    if not reply.calls:  # it wrote its change as a block of code, and was told that only a call makes it
        told_so = [(message.origin, message.supersedes) for message in step.told] == [("check", None)]
        return "resend" if told_so and "```" in reply.content and job.work.changed_nothing else None
    if step.told:
        return None
    if all(result.lists_places for result in step.results):
        return "read"
    return "resend" if all(_has_wrong_form(job, call) for call in reply.calls) else None


def _has_wrong_form(job: Job, call: Call) -> bool:
    """A tool that does not exist calls for another plan, and arguments that were lost for writing anew."""
    tools = job.toolbox.tools
    try:
        tools.arguments(call)
    except ToolError:
        return tools.kind_of(call) is not None and call.arguments != "{}"
    return False
