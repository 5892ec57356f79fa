"""What a real mlx_lm.server reads while the user waits.

    python -m tools.bench_mlx_cache TEMPLATE [CHECKOUT ...]

TEMPLATE is the file of Qwen3.5's chat template. Each CHECKOUT is another copy of miniagent, such as an
earlier release, which holds the same conversation after this one: four jobs of ten steps, each with a nudge
and a failed check, in a window that forces rebuilds. Each starts the server as it would on a Mac.

The server, its parser, its cache and its counts are real. The model is two layers of noise in Qwen3.5's
architecture, whose cache cannot be trimmed, and its sampler is replaced so that it writes scripted replies.
"""

import os
import random
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOBS, WINDOW = 4, 12288
TYPING_SECONDS = 5
WORDS = ["apple", "river", "stone", "cloud", "paper", "light", "horse", "green", "table", "music"]
COLUMNS = (
    "Checkout | Steps | Rebuilds | New tokens | Of them in notes | Read while waiting | Over the new tokens "
    "| With no note counted as new | Most bytes cached"
)


def prose(lines, seed):
    chance = random.Random(seed)
    return "\n".join(" ".join(chance.choices(WORDS, k=9)) for _ in range(lines))


def call(name, **arguments):
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{values}</function>\n</tool_call>"


def replies(job):
    state = f"state{job}.txt"
    return [
        *(call("read_file", path=f"{job}-{number}.txt") for number in range(3)),
        "",
        call("bash", command=f"cat {job}-3.txt"),
        call("edit_file", path=state, old_string="wrong", new_string="nearly"),
        "I have changed the state.",
        call("read_file", path=f"{job}-4.txt"),
        call("edit_file", path=state, old_string="nearly", new_string="right"),
        "The state is right now.",
    ]


def serve(peak_file, module, *arguments):
    """The checkout's own way to start the server, with a sampler that follows the script."""
    import mlx.core as mx
    from mlx_lm import server

    script = enumerate(reply for job in range(JOBS) for reply in replies(job))
    insert, peak = server.LRUPromptCache.insert_cache, 0

    def make_sampler(request, tokenizer):
        text = "x"
        if request.max_tokens > 1:
            number, text = next(script)
            if (request.chat_template_kwargs or {}).get("enable_thinking", True):
                text = f"{prose(12, -number)}\n</think>\n\n{text}"
        tokens = iter(tokenizer.encode(text, add_special_tokens=False))
        return lambda logprobs: mx.array([next(tokens, tokenizer.eos_token_id)], dtype=mx.uint32)

    def insert_and_measure(cache, *entry, **kind):
        nonlocal peak
        insert(cache, *entry, **kind)
        peak = max(peak, cache.nbytes)
        Path(peak_file).write_text(str(peak))

    server._make_sampler, server.LRUPromptCache.insert_cache = make_sampler, insert_and_measure
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


def converse(model, name):
    """This runs with the checkout's own code."""
    from miniagent.agent.conversation import open_agent
    from miniagent.agent.frontend import Silent
    from miniagent.agent.launch import Place
    from miniagent.config import Settings
    from miniagent.model import embedded
    from miniagent.trace.store import read_trace

    workspace, peak_file, real_command = Path.cwd(), Path.cwd().with_suffix(".peak"), embedded.command

    def command(*arguments):
        words = real_command(*arguments)
        starter = ["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable, __file__]
        return [*starter, "--serve", str(peak_file), *words[words.index("-m") + 1 :]]

    embedded.command = command
    for job in range(JOBS):
        Path(f"state{job}.txt").write_text("wrong\n")
        for number in range(5):
            Path(f"{job}-{number}.txt").write_text(prose(70, 5 * job + number + 1))
    settings = Settings(model=model, window=WINDOW, profile="qwen3.5")
    with open_agent(settings, Place(workspace, mode="yes"), Silent()) as conversation:
        for job in range(JOBS):
            if hasattr(conversation, "warm_up"):  # as the terminal does, from 0.3.0
                conversation.warm_up()
            time.sleep(TYPING_SECONDS)
            end = conversation.send(f"Put the state of part {job} right.", f"grep -q right state{job}.txt")
            assert end.status == "accepted", end
        session = conversation.agent.session
    events = read_trace(conversation.path).events
    figures = [name, *summarise(events, session), f"{int(peak_file.read_text()):,}"]
    print(f"| {' | '.join(map(str, figures))} |", flush=True)


def summarise(events, session):
    """A token is new when it first stands in a request, unless the model wrote it."""
    assert session.setup.ruler.exact, "a count was not the server's"
    size = session.counter.message
    usages = [event.usage for event in events if event.type == "reply"]
    rebuilds = [event for event in events if event.type == "compaction" and event.layer == "ledger"]
    entries = [entry for event in rebuilds for change in event.replacements for entry in change.entries]
    notes = sum(size(entry.message) for entry in entries if entry.source is None)
    added = [event.message for event in events if event.type == "message"]
    new = sum(size(message) for message in added if message.role != "assistant")
    new += next(event.parts["tools"] for event in events if event.type == "request")
    read = sum(usage.prompt_tokens - usage.cached_tokens for usage in usages)
    counts = [f"{count:,}" for count in (len(usages), len(rebuilds), new + notes, notes, read)]
    return [*counts, f"{read / (new + notes):.2f}", f"{read / new:.2f}"]


def main(template, *checkouts):
    from tests.tiny_model import make_hybrid_model

    with tempfile.TemporaryDirectory() as folder:
        model = make_hybrid_model(Path(folder, "model"), Path(template).read_text())
        print(f"| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|", flush=True)
        for checkout in (Path(name).resolve() for name in (Path(__file__).parent.parent, *checkouts)):
            variables = {"PYTHONPATH": str(checkout), "MINIAGENT_HOME": tempfile.mkdtemp(dir=folder)}
            subprocess.run(
                [sys.executable, __file__, "--converse", str(model), checkout.name],
                cwd=tempfile.mkdtemp(dir=folder),
                env=os.environ | variables,
                check=True,
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--serve", *arguments]:
            serve(*arguments)
        case ["--converse", *arguments]:
            converse(*arguments)
        case []:
            sys.exit(__doc__)
        case arguments:
            main(*arguments)
