"""A damaged log either opens as a sound trace, or is refused with a message. It never crashes."""

import copy
import json
import os
import random

import pytest

from miniagent.errors import MiniagentError
from miniagent.history.fold import fold
from miniagent.history.rules import paired
from miniagent.trace.export import EXPORTS, as_json
from miniagent.trace.importers import open_log
from miniagent.trace.store import read_trace, write_trace
from tests.trace.logs import CLAUDE_CODE, CLAUDE_CODE_2, LOGS, OPENHANDS_SDK, PI_EDITED, write

ROUNDS = int(os.environ.get("MINIAGENT_TEST_FUZZ", 100))
NEWER = {"claude-code-2": CLAUDE_CODE_2, "openhands-sdk": OPENHANDS_SDK, "pi-edited": PI_EDITED}
DEEP = json.loads("[" * 300 + "]" * 300)
ODD = [None, True, 0, -1, 1.5, 10**30, float("nan"), float("inf"), "", "x", "\ud800", [], {}, [None], [[]]]
ODD += [["x"], [{}], {"x": 1}, {"type": 1}, [{"text": 1}], DEEP, {"x": DEEP}]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(log, rng):
    log = copy.deepcopy(log)
    spots = list(places(log))
    chosen = rng.sample(spots, rng.randint(1, 3))
    for holder, key in chosen:
        other, other_key = rng.choice(spots)
        holder[key] = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.6 else other[other_key])
    if rng.random() < 0.4:
        holder, key = rng.choice(spots)
        del holder[key]
    return log


@pytest.mark.parametrize("name", [*LOGS, *NEWER, "session", "trace", "export"])
def test_damage_never_crashes(name, tmp_path):
    rng, path, out = random.Random(name), tmp_path / "log", tmp_path / "out"
    own = as_json(open_log(write(path, CLAUDE_CODE)))
    extras = {
        "tools": [{"type": "function"}],
        "usage": [{"index": 2, "prompt_tokens": 9}],
        "compactions": [{"index": 4, "tokens_before": 9, "summary": "x"}],
    }
    log = (LOGS | NEWER | {"session": LOGS["messages"] | extras, "trace": own["events"], "export": own})[name]
    outcomes = set()
    for _ in range(ROUNDS):
        data = bytearray(write(path, damaged(log, rng) if rng.random() < 0.85 else log).read_bytes())
        if rng.random() < 0.15:
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 50, 10**6])] = rng.randbytes(rng.randint(0, 3))
            path.write_bytes(data)
        try:
            trace = open_log(path)
            for export in EXPORTS.values():
                json.dumps(export(trace))
        except MiniagentError:
            outcomes.add("refused")
            continue
        outcomes.add("opened")
        write_trace(out, trace.events)
        assert not read_trace(out).altered
        out.unlink()
        assert name in ("trace", "export") or paired(fold(trace.events).history)
    assert outcomes == {"opened", "refused"}
