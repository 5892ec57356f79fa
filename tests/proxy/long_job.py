"""A job that outgrows a hard window three times over, and a scripted chat server that does it.

The script can write a part's code word only if that part reached it, so the file that it leaves shows that
every newest result did. It is no evidence of what a model can do.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field

from miniagent.history.messages import Message
from miniagent.history.rules import paired, well_ordered
from miniagent.wire.chat import from_wire
from tests.fake_server import FakeServer, Turn
from tests.support import call, prose

WINDOW, PARTS = 16384, 40
TASK = "Read each part in turn, and add its code word to codes.txt."
SHELLS = {"bash": "command", "Bash": "command", "exec_command": "cmd"}


def prepare(folder):
    """Returns what codes.txt should hold in the end."""
    codes = [f"word{number * 7919}" for number in range(PARTS)]
    for number, code in enumerate(codes):
        (folder / f"part{number}.txt").write_text(f"{prose(125, number)}\nThe code word is {code}.\n")
    return "".join(f"{code}\n" for code in codes)


@dataclass
class Script:
    step: int = 0
    faults: list = field(default_factory=list)

    def __call__(self, body):
        messages = [from_wire(message) for message in body["messages"]]
        has_task = any(TASK in message.content for message in messages[:2])
        if not (well_ordered(messages) and paired(messages) and has_task):
            self.faults.append(body)
            return Turn(status=400, body={"error": "a strict template refuses this"})
        found = re.search(r"The code word is (\w+)", messages[-1].content)
        commands = [f"echo {found[1] if found else 'unseen'} >> codes.txt"] if self.step else []
        if self.step > PARTS:
            return Message(role="assistant", content="All the code words are in codes.txt.")
        if self.step < PARTS:
            commands.append(f"cat part{self.step}.txt")
        self.step += 1
        tool = next(tool["function"] for tool in body["tools"] if tool["function"]["name"] in SHELLS)
        arguments = dict.fromkeys(tool["parameters"].get("required", ()), "Read the next part")
        made = call(tool["name"], **arguments | {SHELLS[tool["name"]]: "; ".join(commands)})
        return Message(role="assistant", reasoning=f"Part {self.step} is next.", calls=(made,))


@contextlib.contextmanager
def server(ruler):
    """It speaks only chat, names its window as vLLM does, and counts the reply limit against it."""

    def count(body):
        texts = [json.dumps(tool) for tool in body.get("tools", ())]
        for message in map(from_wire, body["messages"]):
            texts += [message.content, message.reasoning, *(made.arguments for made in message.calls)]
        limit = body.get("max_completion_tokens", 0)  # FakeServer knows only `max_tokens`
        tokens = sum(ruler.text(text) + 4 for text in texts)
        if tokens + limit > WINDOW:
            return tokens + limit
        return tokens

    script = Script()
    routes = {"/v1/models": {"data": [{"id": "local", "max_model_len": WINDOW}]}}
    with FakeServer([script] * (PARTS + 9), count=count, window=WINDOW, routes=routes) as fake:
        fake.faults = script.faults
        yield fake
