"""Measure miniagent beside its peers.

python -m tools.side_by_side PEERS [--install] [--only PART...] [--compactors NAME...] [--shared FOLDER]

--install puts each peer in its own environment under PEERS. Telemetry and update checks are off. The parts:

evidence   The columns and needed facts of docs/measures.md for corecoder, langchain's tool clearing,
           headroom-ai and cliffcompaction, beside `ledger`, at a budget of 8,000.
processed  The prompt tokens that a real mlx_lm.server, with a one-layer model, reads over a 120-step run
           under `ledger` and under `truncate`: its usage less its cached tokens.
launches   For miniagent, CoreCoder, Pi and mini-swe-agent: the first request's tokens, the time of --help,
           and the time from launch to the first request. Times are medians of nine, taken in turn.
growth     The time and memory of `import`, `replay` and `view`, from 200 to 2,000 turns of a generated log.

In `evidence`, each package gets results clipped to 8,000 characters. A request over the budget scores
nothing, and all but corecoder enforce none, so each of those also has a row in which old turns are then
dropped. langchain and cliffcompaction count tokens by characters, which runs low, so they are triggered at
70% of the budget. headroom-ai runs offline, without its optional models, on its own previous output plus the
new messages.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from miniagent.compaction.engine import Cut, Layer, Policy, past
from miniagent.compaction.registry import make_policy
from miniagent.compaction.steps.clip_messages import last_resort
from miniagent.compaction.steps.drop_turns import truncate
from miniagent.history.events import Replacement
from miniagent.history.fold import fold
from miniagent.history.messages import Entry
from miniagent.lab import logs
from miniagent.lab.needed import MOMENTS
from miniagent.lab.retention import COLUMNS, Retention
from miniagent.lab.simulate import flat_counter
from miniagent.text.shorten import clip
from miniagent.tokens.load import load_ruler
from miniagent.wire import chat
from tests import clients, tiny_model
from tests.fake_server import FakeServer
from tests.support import DONE, ROOT, SHARED, SMOL, bash, job, read

PYPI = {
    "corecoder": "0.8.0",
    "langchain": "1.7.1",
    "headroom-ai": "0.42.0",
    "mini-swe-agent": "2.4.6",
    "cliffcompaction": "0.1.0",
}
PI = "@earendil-works/pi-coding-agent@1.10.0"
COMPACTORS = ("corecoder", "langchain", "headroom-ai", "cliffcompaction")
HELPED = ("langchain", "headroom-ai", "cliffcompaction")  # these do not enforce a budget
AGENTS = ("miniagent", "corecoder", "pi", "mini-swe-agent")
SOURCES = sorted(Path(json.__file__).parent.parent.glob("[a-z]*.py"))  # Python's own, as code to read
ROUNDS = 9


def install(peers):
    for name, version in PYPI.items():
        subprocess.check_call([sys.executable, "-m", "venv", peers / name])
        subprocess.check_call([peers / name / "bin/pip", "install", "-q", f"{name}=={version}"])
    subprocess.check_call(["npm", "install", "--silent", "--prefix", peers / "pi", PI])


def peer_policy(name, worker):
    """The real package's request for each turn. Like the baselines, it gets clipped results."""
    given = 0

    def ask(context, resources):
        nonlocal given
        new = [message.model_copy(update={"raw": None}) for message in context.history[given:]]
        new = [m.with_content(clip(m.content, 8000, "a file")) if m.role == "tool" else m for m in new]
        asked = {"first": not given, "budget": resources.budget, "new": list(map(chat.to_wire, new))}
        print(json.dumps(asked), file=worker.stdin, flush=True)
        given = len(context.history)
        answer = list(map(chat.from_wire, json.loads(worker.stdout.readline())))
        entries = tuple(Entry(message=message, source=at) for at, message in enumerate(answer))
        return Cut([Replacement(start=0, stop=len(context.entries), entries=entries)], name)

    helped = [Layer("truncate", past(1), truncate), last_resort(anything=False)] if "+" in name else []
    return Policy(name, [Layer(name, lambda context, resources: True, ask), *helped])


def evidence(options, scratch):
    with contextlib.ExitStack() as stack:
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
            "text": True,
        }
        workers = {}
        for name in options.compactors:
            command = [options.peers / name / "bin/python", "-P", ROOT / "tools/peer_worker.py", name]
            workers[name] = stack.enter_context(
                subprocess.Popen(command, env=clients.environment(scratch), **pipes)
            )

        def build(name, tuning):
            return (
                make_policy(name, tuning)
                if name in options.own
                else peer_policy(name, workers[name.split("+")[0]])
            )

        helped = [f"{name}+truncate" for name in options.compactors if name in HELPED]
        bench = Retention([*options.own, *options.compactors, *helped], 8000, flat_counter(SMOL), build=build)
        for path, trace in logs.read(logs.find([options.shared / "corpus/sessions"]), print):
            bench.add(path.name, fold(trace.events).history)
    print("budget 8,000".ljust(26), *(f"{column:>9}" for column in (*COLUMNS, "needed", "at worst")))
    for name, row in bench.report()["strategies"].items():
        needed = [row["needed"]["all"][moment]["facts"] for moment in MOMENTS] if row["needed"] else []
        print(f"{name:26}", *(f"{value:9.3f}" for value in (*(row[column] for column in COLUMNS), *needed)))


def processed(options, scratch):
    """What a real mlx_lm.server had to read over 120 scripted steps of reading, searching and testing."""
    script = []
    for number, source in enumerate(SOURCES[:40]):
        (scratch / source.name).write_bytes(source.read_bytes())
        script += [
            bash(f"grep -n '^def \\|^class ' {source.name} | head -30"),
            read(source.name, offset=20, limit=70),
        ]
        script.append(bash(f"wc {source.name}; echo 'AssertionError: case {number}'; exit 1"))
    sums = {}
    for strategy in ("truncate", "ledger"):
        model = tiny_model.make_model(scratch.parent / strategy)
        with (
            tiny_model.serve(model) as url,
            FakeServer([*script, DONE], count=tiny_model.usage_from(url)) as relay,
        ):
            run = job(
                relay,
                "--cwd",
                scratch,
                "--tokenizer",
                model,
                "--strategy",
                strategy,
                "--budget",
                8000,
                "--window",
                12000,
                "--max-turns",
                200,
            )
        assert run.code == 0, run.shown
        sums[strategy] = run.json["prompt_tokens"] - run.json["cached_tokens"]
    print(f"tokens processed: {sums}, ratio {sums['ledger'] / sums['truncate']:.2f}")


def launches(options, scratch):
    """The agents take turns, so that a slow moment of the machine falls on all alike."""
    template = (options.shared / "templates/qwen3.jinja").read_text()
    ruler = load_ruler(str(tiny_model.make_model(scratch.parent / "qwen", template, thinks=True)))
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    quiet |= {"cwd": scratch, "env": clients.environment(scratch.parent)}
    helps, firsts, sizes = {name: [] for name in AGENTS}, {name: [] for name in AGENTS}, {}
    for name in AGENTS * ROUNDS:
        with FakeServer([DONE] * 9, summary=None) as server:
            command = clients.command(
                name, options.peers, scratch.parent, server.url, "Fix the typo in README.md."
            )
            start = time.perf_counter()
            subprocess.run([command[0], "--help"], check=True, **quiet)
            helps[name].append(time.perf_counter() - start)
            start = time.perf_counter()
            with subprocess.Popen(command, **quiet) as process:
                assert server.asked.wait(120), name
                firsts[name].append(time.perf_counter() - start)
                process.kill()
            sizes[name] = ruler.prompt(server.requests[0])
    print(f"{'':16}first request   --help s   to first request s")
    for name in AGENTS:
        print(f"{name:16}{sizes[name]:13,}{median(helps[name]):11.3f}{median(firsts[name]):21.3f}")
    print(f"--help / Pi's: {median(helps['miniagent']) / median(helps['pi']):.2f}")
    print(f"launch / CoreCoder's: {median(firsts['miniagent']) / median(firsts['corecoder']):.2f}")


def growth(options, scratch):
    subprocess.check_call([sys.executable, ROOT / "tools/bench_logs.py"])


PARTS = {part.__name__: part for part in (evidence, processed, launches, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=lambda name: Path(name).absolute(), help="the peers' environments")
    parser.add_argument("--install", action="store_true", help="install them first; Pi needs Node 22.19")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--compactors", nargs="*", choices=COMPACTORS, default=COMPACTORS)
    parser.add_argument(
        "--own", nargs="*", default=["ledger"], help="miniagent's strategies to run beside them"
    )
    parser.add_argument("--shared", type=Path, default=SHARED, help="holds corpus/sessions and templates")
    options = parser.parse_args()
    if options.install:
        install(options.peers)
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["MINIAGENT_HOME"] = f"{folder}/data"
            (scratch := Path(folder, "work")).mkdir()
            PARTS[name](options, scratch)
