"""Runs in a peer's own environment: takes each turn's new messages, and answers with the peer's request."""

import copy
import json
import sys


def corecoder(budget):
    from corecoder.context import ContextManager

    manager, kept = ContextManager(max_tokens=budget), []

    def fit(new):
        kept.extend(new)
        manager.maybe_compress(kept, None)
        return kept

    return fit


def langchain(budget):
    from langchain.agents.middleware import ClearToolUsesEdit
    from langchain_core.messages import convert_to_messages
    from langchain_core.messages.utils import count_tokens_approximately

    # Its estimate runs low, so a trigger at the budget itself would never send a request that fits.
    edit, history, converted = ClearToolUsesEdit(trigger=int(0.7 * budget)), [], []

    def fit(new):
        history.extend(new)
        converted.extend(convert_to_messages(map(_with_object_arguments, copy.deepcopy(new))))
        edit.apply(edited := list(converted), count_tokens=count_tokens_approximately)
        return [data | {"content": message.content} for data, message in zip(history, edited, strict=True)]

    return fit


def _with_object_arguments(message):
    for call in message.get("tool_calls", ()):
        text = call["function"]["arguments"]
        try:
            dict(json.loads(text))
        except (ValueError, TypeError):
            call["function"]["arguments"] = json.dumps({"input": text})
    return message


def headroom(budget):
    from headroom import compress

    kept = []

    def fit(new):
        kept[:] = compress([*kept, *new], model_limit=budget).messages
        return kept

    return fit


def cliffcompaction(budget):
    from cliffcompaction.config import Config
    from cliffcompaction.dialects.openai_chat import DIALECT
    from cliffcompaction.engine import Engine

    # It counts four characters to a token, which runs low, so its threshold is set under the budget.
    engine, history = Engine(Config(threshold_tokens=int(0.7 * budget))), []

    def fit(new):
        history.extend(new)
        return engine.prepare({"messages": list(history)}, DIALECT).outgoing_body()["messages"]

    return fit


PEERS = {
    "corecoder": corecoder,
    "langchain": langchain,
    "headroom-ai": headroom,
    "cliffcompaction": cliffcompaction,
}

if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        asked = json.loads(line)
        if asked["first"]:
            fit = PEERS[sys.argv[1]](asked["budget"])
        print(json.dumps(fit(asked["new"])), file=answers, flush=True)
