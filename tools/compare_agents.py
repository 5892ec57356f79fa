"""Tasks through miniagent, its last release, mini-swe-agent and Pi: `make compare`.

All use one model, one server, a window of 8,192 and one allowance of reply tokens. A task is solved when its
check passes on the files as the agent leaves them. The same command goes on where it stopped.

--without RULE adds miniagent with that rule of its coach switched off. It gets miniagent's replies while it
sends the same requests, which saves time and takes out most of the chance.
"""

import contextlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import get_args

import click

from miniagent.agent.connect import connect
from miniagent.config import Rule, load_settings
from miniagent.errors import MiniagentError
from miniagent.paths import data_folder, user_file
from miniagent.task.check import accept
from miniagent.task.prepare import prepare
from miniagent.task.spec import find_tasks
from miniagent.trace.store import read_header
from miniagent.workspace.sandbox import Sandbox, confinement
from tools.meter import Meter

ROOT = Path(__file__).parent.parent
LAST_RELEASE, LAST_RELEASE_COMMIT = "0.2.0", "d5c9620"
AGENTS = ("miniagent", LAST_RELEASE, "mini-swe-agent", "pi")
VARIANTS = {f"miniagent-without-{rule}": rule for rule in get_args(Rule)}
PI, MINI_SWE = "@earendil-works/pi-coding-agent@1.11.0", "mini-swe-agent==2.4.6"
WINDOW = 8192
PATIENCE = 86_400  # seconds for one reply, so that only --seconds ends a run on a slow server
TESTS = "It is done when this command passes: {}"  # miniagent hears its check, so the peers are told theirs
QUIET = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PI_OFFLINE": "1",
    "PI_SKIP_VERSION_CHECK": "1",
    "PI_TELEMETRY": "0",
    "DO_NOT_TRACK": "1",
    "OPENAI_API_KEY": "none",
}


def install(agent, peers):
    folder = peers / agent
    if agent == "miniagent" or (folder / "installed").exists():
        return
    click.echo(f"Installing {agent} in {folder}", err=True)
    folder.mkdir(parents=True, exist_ok=True)
    if agent == LAST_RELEASE:
        archive = subprocess.check_output(["git", "archive", LAST_RELEASE_COMMIT, "miniagent"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    elif agent == "pi":
        subprocess.check_call(["npm", "install", "--silent", "--prefix", folder, PI])
    else:
        subprocess.check_call([sys.executable, "-m", "venv", folder])
        subprocess.check_call([folder / "bin/pip", "install", "--quiet", MINI_SWE])
    (folder / "installed").touch()


def peer_command(agent, peers, home, url, model, prompt):
    """A peer's defaults, apart from what its own docs advise for a small local model."""
    if agent == "pi":
        entry = {"id": model, "contextWindow": WINDOW, "maxTokens": 4096}
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [entry]}
        (settings := home / ".pi/agent").mkdir(parents=True)
        (settings / "models.json").write_text(json.dumps({"providers": {"local": provider}}))
        # Its default reserve is larger than the whole window.
        compaction = {"reserveTokens": 2048, "keepRecentTokens": 2048}
        (settings / "settings.json").write_text(json.dumps({"compaction": compaction}))
        return [peers / "pi/node_modules/.bin/pi", "--model", f"local/{model}", "-p", prompt]
    config = ["-c", "mini_textbased.yaml", "-c", f"model.model_kwargs.api_base={url}"]
    config += ["-c", f"model.model_kwargs.timeout={PATIENCE}"]
    options = [
        "-m",
        f"openai/{model}",
        "--model-class",
        "litellm_textbased",
        *config,
        "-y",
        "--exit-immediately",
    ]
    return [peers / agent / "bin/mini", *options, "-t", prompt]


def run_peer(agent, task, work, peers, url, model, seconds):
    """The peers confine nothing themselves, so they run inside miniagent's sandbox."""
    hidden = [ROOT / "tasks", data_folder(), user_file().parent]
    with contextlib.closing(Sandbox(work, network=True, hidden=hidden)) as sandbox:
        variables = [f"{name}={value}" for name, value in (QUIET | {"HOME": sandbox.scratch}).items()]
        command = peer_command(
            agent, peers, sandbox.scratch, url, model, f"{task.prompt}\n\n{TESTS.format(task.check)}"
        )
        finished = sandbox.run(shlex.join(["env", *variables, *map(str, command)]), seconds)
    return finished.code is not None, finished.output


def run_miniagent(source, arguments, home, seconds):
    env = os.environ | {"PYTHONPATH": str(source), "MINIAGENT_HOME": str(home)}
    command = [sys.executable, "-P", "-m", "miniagent", "run", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        try:
            return True, process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            process.terminate()
            return False, process.communicate()[0]


def run_once(agent, task, backend, peers, out, seconds, allowance):
    setup = backend.setup
    name, model = f"{task.name}.{agent}", setup.served_as or setup.model
    trace = out / f"{name}.jsonl"
    trace.unlink(missing_ok=True)  # of a run that was stopped before it had a result
    is_own = agent == "miniagent" or agent in VARIANTS
    (replies := out / "replies" / task.name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        work, home = Path(scratch, "work").resolve(), Path(scratch, "home")
        prepare(task, work)
        start = time.monotonic()
        with Meter(setup.base_url, backend.key, allowance, replies if is_own else None) as meter:
            options = ["--base-url", meter.url, "--model", model, "--window", WINDOW, "--trace", trace]
            if setup.ruler.sha256:
                options += ["--tokenizer", setup.ruler.name]
            if agent in VARIANTS:
                options += ["--without", VARIANTS[agent]]
            if is_own:
                in_time, output = run_miniagent(ROOT, [task.folder, *options], home, seconds)
                work = Path(read_header(trace).workspace) if trace.exists() else work
            elif agent == LAST_RELEASE:
                arguments = ["-p", task.prompt, "--check", task.check, "--yes", "--cwd", work, *options]
                in_time, output = run_miniagent(peers / agent, arguments, home, seconds)
            else:
                in_time, output = run_peer(agent, task, work, peers, meter.url, model, seconds)
        took = round(time.monotonic() - start)
        solved = accept(task, work).passed
    (out / f"{name}.log").write_text(output)
    return {
        "task": task.name,
        "agent": agent,
        "solved": solved,
        "in_time": in_time,
        "seconds": took,
    } | asdict(meter.reading)


def _commit():
    """Of the last change to the agent, so that a table never mixes the runs of two versions."""
    return subprocess.check_output(
        ["git", "log", "-1", "--format=%h", "miniagent"], cwd=ROOT, text=True
    ).strip()


def table(runs, method):
    agents = [agent for agent in (*AGENTS, *VARIANTS) if any(run["agent"] == agent for run in runs)]
    cells = {(run["task"], run["agent"]): run for run in runs}
    rows = [["", *agents], ["---"] * (len(agents) + 1)]
    for task in sorted({run["task"] for run in runs}):
        rows.append([f"`{task}`", *(describe(cells.get((task, agent))) for agent in agents)])
    own = [[run for run in runs if run["agent"] == agent] for agent in agents]
    rows.append(["**Solved**", *(f"**{sum(run['solved'] for run in some)} of {len(some)}**" for some in own)])
    for label, key in (
        ("Prompt tokens", "prompt_tokens"),
        ("Of which prefilled", "prefill"),
        ("Reply tokens", "completion_tokens"),
    ):
        rows.append([label, *(f"{sum(run[key] for run in some):,}" for some in own)])
    rows.append(
        [
            "Requests without usage",
            *(str(sum(run["requests"] - run["answered"] for run in some)) for some in own),
        ]
    )
    heading = (
        "{model} on {server}, {machine}; window {window:,}, {reply_tokens:,} reply tokens a run.".format(
            **method, window=WINDOW
        )
    )
    if "jobs" in method:
        heading += f" {method['jobs']} runs shared the server at a time."
    return "\n".join([heading, "", *(f"| {' | '.join(row)} |" for row in rows)])


def describe(run):
    if run is None:
        return "not run"
    ending = f"{run['completion_tokens']:,} tokens" if run["in_time"] else "time up"
    return f"{'solved' if run['solved'] else 'no'} ({ending})"


@click.command(help=__doc__)
@click.argument("names", metavar="[TASK]...", nargs=-1)
@click.option("--base-url", help="A running server. Without one, miniagent starts its own.")
@click.option("--model")
@click.option("--tokenizer")
@click.option("--agent", "agents", type=click.Choice(AGENTS), multiple=True, default=AGENTS[:3])
@click.option("--without", "rules", metavar="RULE", type=click.Choice(get_args(Rule)), multiple=True)
@click.option("--reply-tokens", default=3000, show_default=True, help="What one run may have, in all.")
@click.option("--seconds", default=3600, show_default=True, help="After which a run is stopped.")
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Runs at a time. The server needs a slot for each, or they wait in their own time.",
)
@click.option("--out", type=Path, default="studies/agents", show_default=True)
@click.option(
    "--peers", type=Path, default="studies/peers", show_default=True, help="Where they are installed."
)
def main(names, agents, rules, reply_tokens, seconds, jobs, out, peers, **flags):
    if not confinement():
        raise click.ClickException("commands cannot be confined here: `miniagent doctor` says why")
    if "pi" in agents and not shutil.which("npm"):
        raise click.ClickException(
            "Pi needs Node 22 and npm: install them, or choose the others with --agent"
        )
    if rules and jobs > 1:
        raise click.ClickException(
            "--without needs --jobs 1, since a run takes the replies of the one before"
        )
    out, peers = out.resolve(), peers.resolve()
    out.mkdir(parents=True, exist_ok=True)
    for agent in agents:
        install(agent, peers)
    agents += tuple(variant for variant, rule in VARIANTS.items() if rule in rules)
    with connect(
        load_settings(flags | {"window": WINDOW}), None, lambda text: click.echo(text, err=True)
    ) as backend:
        setup, file = backend.setup, out / "runs.json"
        machine = f"{platform.system()} {platform.machine()}"
        method = {
            "model": setup.model,
            "server": setup.server or "a server",
            "machine": machine,
            "reply_tokens": reply_tokens,
            "seconds": seconds,
            "miniagent": _commit(),
        }
        if jobs > 1:
            method["jobs"] = jobs
        stored = json.loads(file.read_text()) if file.exists() else {"method": method, "runs": []}
        if stored["method"] != method:
            raise click.ClickException(
                f"{out} holds runs made another way ({stored['method']}): give another --out"
            )
        done = {(run["task"], run["agent"]) for run in stored["runs"]}
        tasks = find_tasks(names or [ROOT / "tasks/planted/dev"])
        cells = [(task, agent) for task in tasks for agent in agents if (task.name, agent) not in done]
        pool = ThreadPoolExecutor(jobs)
        try:
            started = [
                pool.submit(run_once, agent, task, backend, peers, out, seconds, reply_tokens)
                for task, agent in cells
            ]
            for future in as_completed(started):
                stored["runs"].append(run := future.result())
                file.with_suffix(".new").write_text(json.dumps(stored, indent=1))
                file.with_suffix(".new").replace(file)
                click.echo(f"{run['task']}, {run['agent']}: {describe(run)}", err=True)
        except KeyboardInterrupt:
            click.echo("Waiting for the runs under way, which are not counted.", err=True)
            raise
        finally:
            pool.shutdown(cancel_futures=True)
    click.echo(table(stored["runs"], method))


if __name__ == "__main__":
    try:
        main()
    except (MiniagentError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare_agents: {error}")
