"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from miniagent.toolbox.permissions import Mode

F = TypeVar("F", bound=Callable[..., Any])


def _pairs(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} is not KEY=VALUE")
    pairs = (value.split("=", 1) for value in values)
    return {key.strip().lower().replace("-", "_"): value.strip() for key, value in pairs}


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _repeated(flag: str, metavar: str, text: str) -> Callable[[F], F]:
    """An option that may be given several times. When it is not, the settings decide."""
    return click.option(
        flag,
        metavar=metavar,
        multiple=True,
        help=text,
        callback=lambda ctx, parameter, values: values or None,
    )


def mode(yes: bool, read_only: bool) -> "Mode":
    if yes and read_only:
        raise click.UsageError("--yes allows changes and --read-only forbids them: give one")
    return "read_only" if read_only else "yes" if yes else "ask"


POSITIVE = click.IntRange(min=1)

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else there."
)
tokenizer = click.option(
    "--tokenizer", metavar="T", help="A Hugging Face name or a folder, for exact counts."
)
tuning = click.option(
    "--set",
    "tuning",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="Change a strategy's setting.",
)
# These are named as the fields of config.Settings.
model = together(
    click.option("--model", metavar="M", help="The model; `scripted` plays a task's reference actions."),
    tokenizer,
    click.option("--window", type=POSITIVE, metavar="N", help="The server's window, when it does not say."),
    click.option("--max-reply", type=POSITIVE, metavar="N", help="Most tokens in one reply."),
    click.option(
        "--temperature", type=click.FloatRange(0, 2), metavar="T", help="Default: the model's profile."
    ),
    click.option(
        "--thinking",
        type=click.Choice(["on", "off", "low", "medium", "high"], case_sensitive=False),
        help="Whether, and how long, the model thinks before a reply.",
    ),
)
server = together(
    click.option(
        "--base-url",
        metavar="URL",
        help="An OpenAI-compatible server. Without one, miniagent starts its own.",
    ),
    model,
)
network = click.option("--network", is_flag=True, default=None, help="Let commands use the network.")
check_retries = click.option(
    "--check-retries",
    type=click.IntRange(min=0),
    metavar="N",
    help="How often a failing check goes back to the model. With 0 it never hears of the check.",
)
check = click.option("--check", metavar="COMMAND", help="The job is done only when this exits with 0.")
without = _repeated("--without", "RULE", "Switch off one of the coach's rules, such as take-back.")
attempts = click.option(
    "--attempts", type=POSITIVE, metavar="N", help="Try a job with a check up to N times, and keep the best."
)
STRATEGIES = (
    "ledger (the default), layered, truncate or none. "
    "Other agents' rules, such as pi and codex, are for study: they deliberately keep their faults."
)
agent = together(
    click.option(
        "--budget", type=POSITIVE, metavar="N", help="Most tokens in one request. Default: from the window."
    ),
    click.option("--strategy", metavar="S", help=STRATEGIES),
    tuning,
    server,
    click.option("--seed", type=int, metavar="N", help="Sent to the server with every request."),
    click.option("--max-turns", type=POSITIVE, metavar="N", help="Most requests for one job."),
    check_retries,
    attempts,
    click.option(
        "--allow-test-changes",
        is_flag=True,
        default=None,
        help="Let --check pass by tests that the model has changed.",
    ),
    without,
    network,
    _repeated("--writable", "FOLDER", "Let commands write in this folder too."),
    _repeated("--pass-env", "NAME", "Give commands this variable, though it holds a secret."),
    _repeated("--reveal", "NAME", "Do not mask this variable's value, or this file's."),
)
yes = click.option("--yes", "-y", is_flag=True, help="Edit and run commands without asking.")
permissions = together(
    yes, click.option("--read-only", is_flag=True, help="Allow no edit, and let commands only read.")
)
cwd = click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Work in this folder."
)
trace = click.option("--trace", type=click.Path(dir_okay=False, path_type=Path), help="Write the trace here.")
