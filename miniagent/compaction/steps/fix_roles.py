"""Making another agent's history acceptable to strict templates, by adding to it and losing nothing."""

from miniagent.compaction.boundaries import CONTINUE, NO_REPLY
from miniagent.compaction.engine import Cut, Layer, Resources
from miniagent.compaction.steps.images import with_text
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message, media_in
from miniagent.history.rules import paired, well_ordered


def _untidy(context: Context, resources: Resources) -> bool:
    messages = context.messages
    return bool(messages) and not (paired(messages) and well_ordered(messages))


def _tidy(context: Context, resources: Resources) -> Cut:
    done: list[Entry] = []
    waiting: list[str] = []

    def close() -> None:
        for call_id in waiting:
            text = "[miniagent: no result was recorded]"
            done.append(Entry(message=Message(role="tool", content=text, call_id=call_id, synthetic=True)))
        waiting.clear()

    for entry in context.entries:
        message = entry.message
        if message.role == "tool" and entry.source is None:
            continue  # a stand-in, which `close` makes again unless the real result has come
        if message.role == "tool" and (message.call_id or "") in waiting:
            waiting.remove(call_id := message.call_id or "")
            done.append(entry.model_copy(update={"message": message.model_copy(update={"call_id": call_id})}))
            continue
        close()
        last = done[-1].message if done else None
        if message.role == "system" and last and last.role == "system":
            joined = last.with_content(f"{last.content}\n\n{message.content}")
            done[-1] = Entry(message=joined, source=done[-1].source)
            continue
        if message.role == "tool" or (message.role == "system" and last):
            label = "system message" if message.role == "system" else "result of an earlier call"
            raw = {"role": "user", "content": media_in(message)} if media_in(message) else None
            as_user = Message(role="user", synthetic=True, raw=raw)
            message = with_text(as_user, f"[{label}]\n{message.content}")
            entry = Entry(message=message, source=entry.source)
        if message.role == "user" and last and last.role == "user":
            done.append(NO_REPLY)
        elif message.role == "assistant" and (not last or last.role == "system"):
            done.append(CONTINUE)
        done.append(entry)
        waiting += [call.id for call in message.calls]
    close()
    if done[-1].message.role == "system":
        done.append(CONTINUE)
    pairs = enumerate(zip(context.entries, done, strict=False))
    same = next(
        (position for position, (old, new) in pairs if old != new), min(len(done), len(context.entries))
    )
    change = Replacement(start=same, stop=len(context.entries), entries=tuple(done[same:]))
    return Cut([change], "nothing; roles were put in order and calls paired")


TIDY = Layer("tidy", _untidy, _tidy, forceable=False, mends_order=True)
