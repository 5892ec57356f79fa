"""What went wrong with a reply, and what to change before asking again."""

import re
from dataclasses import dataclass, field

from miniagent.history.events import Reply
from miniagent.history.messages import Json, Usage
from miniagent.session.session import Session
from miniagent.tokens.budget import budget_for
from miniagent.tokens.estimate import at_least, pieces
from miniagent.wire import chat

SMALLEST_WINDOW = 1024  # no server drops text from a shorter prompt

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|n_ctx|too many tokens|prompt is too long|max_model_len|HTTP 413", re.I
)
_WINDOW = re.compile(
    r"(?:n_ctx|context (?:length|size|window)|max_model_len)(?: is| of| only|[\s:=('\"])*(\d[\d,]{2,})", re.I
)
NO_TOOLS = re.compile(
    r"not support tools|tools param requires|enable-auto-tool-choice|tools.{0,20}not supported", re.I
)
_PARROTED = re.compile(r"\[(?:Note by )?miniagent\b|<tool_response>|[(\[]no reply[)\]]")
_FINAL = re.compile(r"HTTP (?:3\d\d|4(?!08|09|25|29)\d\d)")
_ENLARGE = {
    "ollama": "start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
    "llama.cpp": "start llama-server with a larger -c",
    "vllm": "start vLLM with a larger --max-model-len",
}
OUTGROWN = "The history has outgrown the window."
BROKEN_CALL = (
    "Your tool call could not be read, and nothing ran. Send it again as valid JSON with a name and "
    "arguments (write a line break in a string as \\n), with nothing after it."
)


@dataclass(frozen=True)
class Fault:
    cause: str  # for the user
    nudge: str = ""  # for the model
    settings: Json = field(default_factory=dict)
    server: bool = False  # the server's fault, not the model's
    final: bool = False  # asking again cannot help
    wait: bool = False
    keep: bool = False  # the reply's text is worth keeping in the history


def how_to_enlarge(server: str) -> str:
    return _ENLARGE.get(server, "load the model with a larger context length")


def diagnose(
    reply: Reply, broken: bool, session: Session, previous: tuple[Usage, int] | None, tries: int
) -> Fault | None:
    """`previous` is the last usage, and the view's length then, when this request extends that one."""
    message, tokens = reply.message, session.counter.count(session.context.messages)
    if reply.error:
        return _server_fault(reply.error, session, tokens, tries)
    if reply.usage and _dropped(reply.usage.prompt_tokens, tokens, session, previous):
        read = reply.usage.prompt_tokens
        # A server that cuts at its window reports it. One that drops whole messages reports anything less.
        size = read if read >= SMALLEST_WINDOW and read % 256 in (0, 255) else max(read, tokens * 2 // 3)
        return _shrink(
            f"The server read only {read:,} of about {tokens:,} tokens, without saying so",
            session,
            tokens,
            size,
        )
    if reply.usage and not (message and message.calls) and _ignores_tools(session, reply.usage):
        return Fault(
            "The model's template leaves tools out, so they go in the prompt", settings={"text_calls": True}
        )
    if message and reply.finish == "length" and (message.calls or broken or not message.content):
        what = "in the middle of a call" if message.calls or broken else "before it answered"
        nudge = "Your reply hit the length limit, and nothing ran. Think less, and make one small call."
        return Fault(f"The model reached the reply limit {what}", nudge, _more_room(session))
    if message and message.calls:
        return None
    if broken or reply.finish == "tool_calls":  # mlx_lm.server drops a call that it cannot parse
        return Fault("The model's tool call could not be read", BROKEN_CALL, keep=broken)
    if not (message and message.content):
        nudge = "Your reply was empty. Make a tool call, or give your final answer."
        return Fault("The model gave no answer and no call", nudge)
    if _PARROTED.match(message.content):
        nudge = "That was no answer. Make a tool call, or say in your own words what you changed."
        return Fault("The model imitated a tool's result or one of miniagent's notes", nudge)
    if reply.finish == "length":
        nudge = "Your reply hit the length limit. Go on, briefly."
        return Fault(
            "The model's answer was cut off at the reply limit", nudge, _more_room(session), keep=True
        )
    if reply.finish in ("content_filter", "abort", "error"):
        return Fault(f"The server stopped the reply ({reply.finish})", server=True, wait=True)
    return None


def _server_fault(error: str, session: Session, tokens: int, tries: int) -> Fault:
    setup, cause = session.setup, f"The request to {session.setup.base_url} failed: {error}"
    if NO_TOOLS.search(error) and not setup.text_calls:
        return Fault("The server takes no tools, so they go in the prompt", settings={"text_calls": True})
    if "max_completion_tokens" in error and "nsupported" in error and setup.server != "openai":
        return Fault("The server wants max_completion_tokens", settings={"server": "openai"})
    if _OVERFLOW.search(error):
        named = _WINDOW.search(error)
        return _shrink(
            f"The server refused the size ({error})",
            session,
            tokens,
            named and int(named[1].replace(",", "")),
        )
    if error == "the reply was empty" and tries and tokens > 2 * SMALLEST_WINDOW:  # LM Studio's overflow
        return _shrink(
            "The server answered with nothing again, as some do when the window is full",
            session,
            tokens,
            None,
        )
    if error.startswith("HTTP 401"):
        cause += ". Set MINIAGENT_API_KEY"
    # mlx_lm.server hangs up on a call without arguments, and would do so again for the same request.
    nudge = BROKEN_CALL if tries == 1 and "connection" in error and "refused" not in error else ""
    return Fault(cause, nudge, server=True, final=bool(_FINAL.match(error)), wait=True)


def _shrink(cause: str, session: Session, tokens: int, size: int | None) -> Fault:
    setup = session.setup
    if not size or size >= (setup.window or size + 1):  # nothing new was said, so our count must be low
        size = min(tokens, setup.window or tokens)
    budget = min(setup.budget or size, budget_for(size, setup.max_reply))
    if not session.policy.guarded and tokens >= size:
        return Fault(
            f"{cause}. {OUTGROWN} Use --strategy ledger, or {how_to_enlarge(setup.server)}", final=True
        )
    cause += f". The window is now taken to be {size:,} and the budget {budget:,}. "
    cause += f"For more, {how_to_enlarge(setup.server)}"
    return Fault(cause, settings={"window": size, "budget": budget})


def _more_room(session: Session) -> Json:
    """Double the reply limit, up to half the window, and have the budget leave that much."""
    setup = session.setup
    if setup.window is None or setup.budget is None:
        return {}
    max_reply = max(setup.max_reply, min(2 * setup.max_reply, setup.window // 2))
    budget = min(setup.budget, budget_for(setup.window, max_reply))
    return (
        {}
        if (max_reply, budget) == (setup.max_reply, setup.budget)
        else {"max_reply": max_reply, "budget": budget}
    )


def _dropped(read: int, tokens: int, session: Session, previous: tuple[Usage, int] | None) -> bool:
    if tokens < 1.5 * SMALLEST_WINDOW:
        return False
    if session.setup.ruler.kind != "estimate" and read < 0.7 * tokens - 400:
        return True
    messages = session.context.messages
    floor = sum(at_least(text) for text, _ in pieces(chat.prompt(messages, ())))
    if previous:
        added = sum(at_least(message.content) for message in messages[previous[1] :])
        floor = max(floor, previous[0].prompt_tokens + added - 20)
    return read < floor


def _ignores_tools(session: Session, usage: Usage) -> bool:
    """mlx_lm.server silently leaves the tools out when the model's template has no place for them."""
    setup = session.setup
    if setup.server != "mlx" or setup.text_calls or setup.ruler.exact or session.turn > 1:
        return False
    sizes = [
        sum(len(text) for text, _ in pieces(chat.prompt(session.context.messages, tools)))
        for tools in ((), setup.tools)
    ]
    return sizes[0] / 6 < usage.prompt_tokens < sizes[1] / 5.5  # characters to a token, at the most
