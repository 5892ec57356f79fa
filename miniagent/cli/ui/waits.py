"""Words for the wait: how far a request has come, and where the time went."""

from dataclasses import asdict

from miniagent.history.events import Reply
from miniagent.text.words import plural
from miniagent.trace.times import Times, times
from miniagent.wire.stopwatch import Progress

WORTH_TELLING = 1.0  # seconds. Less is no wait, and too short to take a speed from
_ALWAYS_NAMED = ("prompt", "thinking", "answer", "tools")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _speed(tokens: int, seconds: float) -> str:
    speed = tokens / seconds
    return f"{speed:,.{0 if speed >= 10 else 1}f} tokens a second"


def progress_label(progress: Progress) -> str:
    stage, tokens, seconds, total = progress
    has_speed = tokens > 0 and seconds >= WORTH_TELLING
    if stage == "prompt":
        left = f" (about {duration((total - tokens) * seconds / tokens)} left)" if has_speed else ""
        return f"reading the prompt: {100 * tokens // total}% of {plural(total, 'token')}{left}"
    label = "thinking" if stage == "thinking" else "writing"
    return f"{label}: about {_speed(tokens, seconds)}" if has_speed and tokens > 1 else label


def reply_times(reply: Reply) -> str:
    """Nothing for a reply that came at once, or whose stages are not known."""
    if reply.prompt_seconds is None or (reply.seconds or 0) < WORTH_TELLING:
        return ""
    spent = times([reply])
    parts = [f"{name} {duration(seconds)}" for name, seconds in asdict(spent).items() if seconds >= 0.05]
    tokens = reply.usage.completion_tokens if reply.usage else reply.counted_tokens
    if tokens and spent.thinking + spent.answer >= WORTH_TELLING:
        parts.append(_speed(tokens, spent.thinking + spent.answer))
    return ", ".join(parts)


def where_time_went(spent: Times) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {duration(seconds)}"
        for name, seconds in asdict(spent).items()
        if name in _ALWAYS_NAMED or seconds >= 0.05
    )
