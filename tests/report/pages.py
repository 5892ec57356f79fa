"""Short ways to make a page, and to look at one."""

import json
import re

from miniagent.history.events import Added, Reply, Request, Setup
from miniagent.history.messages import Message
from miniagent.report.viewer import render
from miniagent.trace.store import new_header, read_trace, write_trace
from miniagent.wire.chat import to_wire
from tests.support import ROOT, cli, step
from tests.trace.logs import write

LAYERED, TRUNCATE = (ROOT / f"traces/examples/scripted-{name}.jsonl" for name in ("layered", "truncate"))
ATTEMPTS = ROOT / "traces/examples/smollm3-3b-layered.jsonl"
STORED_TRACES = sorted([*ROOT.glob("traces/examples/*.jsonl"), *ROOT.glob("tests/formats/traces-*/*.jsonl")])


def embedded(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.DOTALL)[1])["runs"]


def page_of(folder, *traces):
    """Without what-ifs, which take most of the time."""
    text = render([(path.stem, read_trace(path)) for path in traces], unasked_what_ifs=False)
    (folder / "page.html").write_text(text, "utf-8")
    return folder / "page.html"


def data_of(trace):
    return embedded(render([("run", read_trace(trace))], unasked_what_ifs=False))[0]


def texts_in(body):
    """Those of a chat request: its tools, its messages, and its other fields."""
    rest = dict(body)
    texts = [json.dumps(rest.pop("tools"), indent=2, ensure_ascii=False)] if "tools" in rest else []
    for message in rest.pop("messages"):
        for name, value in message.items():
            if name == "tool_calls":
                texts += [call["function"]["arguments"] for call in value]
            elif isinstance(value, list):
                texts += [part["text"] for part in value if "text" in part]
            elif value and name not in ("role", "tool_call_id"):
                texts.append(value)
    return [*texts, json.dumps(rest, indent=2, ensure_ascii=False)]


def in_view(inner, outer):
    inner, outer = inner.bounding_box(), outer.bounding_box()
    return outer["y"] <= inner["y"] < outer["y"] + outer["height"] - 20


def chat(path, *messages):
    return write(path, {"messages": [to_wire(message) for message in messages]})


def made(folder, *arguments):
    assert cli("view", *arguments, "-o", folder / "page.html").exit_code == 0
    return folder / "page.html"


def shows(page, turn):
    """The bar and the transcript agree on the turn, and the turn is in view."""
    page.locator(f'#context .chart[aria-valuenow="{turn}"]').wait_for()
    block, frame = page.locator(".turn[aria-current]"), page.locator("#transcript").bounding_box()
    box = block.bounding_box()
    seen = frame["y"] - box["height"] < box["y"] < frame["y"] + frame["height"]
    return seen and block.get_attribute("data-turn") == str(turn)


def steps(count):
    return [message for number in range(count) for message in step("bash", f"output {number}", command="ls")]


def recorded(path, *events, **setup):
    """A run's trace. A bare message is added, or is a turn if it is the model's."""
    stored = [new_header("run"), Setup(scripted=True, **setup)]
    for event in events:
        if isinstance(event, Message) and event.role == "assistant" and not event.synthetic:
            stored += [Request(), Reply(message=event)]
        else:
            stored.append(Added(message=event) if isinstance(event, Message) else event)
    write_trace(path, stored)
    return path
