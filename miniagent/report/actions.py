"""What miniagent did for the model, or about its replies: the finder's additions and the coach's actions."""

from miniagent.history.events import Added, Baseline
from miniagent.history.messages import Json
from miniagent.text.words import listed

DETAIL_CHARACTERS = 200
_TOLD = {
    "nudge": "Told the model",
    "wrap_up": "Asked for an answer",
    "check": "Showed the check's failure",
    "taken_back": "Took back edits",
}
_READ = {"finder": "The finder added", "named-files": "Read a named file", "skills": "Suggested skills"}


def baseline_action(baseline: Baseline) -> Json:
    verdict = "It passed" if baseline.passed else "It failed"
    detail = f"{verdict}: {listed(baseline.failed)}" if baseline.failed else verdict
    return {"action": "Ran the check before the job", "detail": detail[:DETAIL_CHARACTERS]}


def action_in(added: Added, about: str) -> Json | None:
    """`about` is the call that the message answers. Formats 1 and 2 name no rule."""
    message, rule = added.message, added.rule
    detail = " ".join(message.content.removeprefix("[miniagent]")[:DETAIL_CHARACTERS].split())
    if message.role == "assistant":
        return None
    if message.origin == "briefing":
        action = _READ.get(rule, "Read for the model")
        detail = about.partition(" ")[2] or detail
    elif message.result and message.result.check_passed is not None:
        passed = "passed" if message.result.check_passed else "failed"
        action, rule, detail = "Ran the check", "check-after-edits", f"It {passed} after {about}"
    elif message.supersedes:
        action = "Started afresh"
    elif message.origin in _TOLD:
        action = _TOLD[message.origin]
    elif rule:
        action = _TOLD["nudge"]
    else:
        return None
    return {"action": action, "rule": rule, "detail": detail}
