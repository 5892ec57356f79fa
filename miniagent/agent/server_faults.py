"""A request that the server refused, or did not answer whole."""

import re
from dataclasses import replace

from miniagent.agent.fault import Fault, broken_call_nudge, with_profile
from miniagent.history.events import Reply, Setup
from miniagent.history.messages import media_in
from miniagent.model.corrections import chat_correction, corrected
from miniagent.model.refusals import is_overflow, named_window, refuses_images
from miniagent.session.session import Session
from miniagent.tokens.budget import budget_for, with_room_to_think
from miniagent.wire.chat import request_options

SMALLEST_WINDOW = 1024  # no server drops text from a shorter prompt
LOADING_SECONDS, BUSY_SECONDS = 600, 60  # how long such a server is waited for

# Servers say these things only in words.
NO_TOOLS = re.compile(
    r"not support tools|tools param requires|enable-auto-tool-choice|tools.{0,20}not supported", re.I
)
_BAD_CALL = re.compile(
    r"pars\w+.{0,60}(?:tool.?call|argument)|(?:tool.?call|argument).{0,60}pars\w+|failed to parse input", re.I
)
_BAD_ORDER = re.compile(r"must alternate|role .?user.? after role|assistant message must have", re.I)
_ENLARGE = {
    "ollama": "start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
    "llama.cpp": "start llama-server with a larger -c",
    "vllm": "start vLLM with a larger --max-model-len",
}


def how_to_enlarge(server: str) -> str:
    return _ENLARGE.get(server, "load the model with a larger context length")


def server_fault(reply: Reply, session: Session, tokens: int, tries: int) -> Fault:
    """`tokens` is the request's size, and `tries` how many faults came just before."""
    failure, error, setup = reply.failure, reply.error, session.setup
    assert failure
    status = failure.status or 0
    cause = f"The request to {setup.base_url} failed: {error}"
    # These two come first, since their words may be anything: one echoes the model's own code.
    if _BAD_CALL.search(error):
        return Fault(f"The server could not read the model's call ({error})", broken_call_nudge(setup))
    if status in (429, 503) or failure.retry_after is not None:
        long_wait = failure.retry_after is not None or "loading" in error.lower()
        patience = LOADING_SECONDS if long_wait else BUSY_SECONDS
        return Fault(cause, server=True, wait=True, retry_after=failure.retry_after, patience=patience)
    if refuses_images(error) and not setup.text_only and any(map(media_in, session.context.messages)):
        cause = f"The server refuses images ({error}), so the model is only told that there was one"
        return Fault(cause, settings={"text_only": True}, server=True, corrects=True)
    has_fillers = any(message.origin in ("filler", "discarded") for message in session.context.messages)
    if has_fillers and _BAD_ORDER.search(error) and setup.profile.fillers != "joined":
        return Fault(
            "The server wants the roles strictly in turn", settings=with_profile(setup, fillers="joined")
        )
    if correction := _profile_correction(error, setup):
        return replace(correction, server=True, corrects=True)
    if status == 413 or is_overflow(error):
        window = named_window(error)
        return shrink(f"The server refused the size ({error})", session, tokens, window)
    if failure.kind == "empty" and tries and tokens > 2 * SMALLEST_WINDOW:  # LM Studio's overflow
        cause = "The server answered with nothing again, as some do when the window is full"
        return shrink(cause, session, tokens, None)
    if status == 401:
        cause = f"{cause.rstrip('.')}. Set MINIAGENT_API_KEY"
    # mlx_lm.server hangs up on a call without arguments, and would do so again for the same request.
    hung_up = tries == 1 and failure.kind == "cut_off" and setup.server == "mlx"
    nudge = broken_call_nudge(setup) if hung_up else ""
    final = failure.kind == "died" or (300 <= status < 500 and status not in (408, 409, 425))
    return Fault(cause, nudge, server=True, final=final, wait=True)


def _profile_correction(error: str, setup: Setup) -> Fault | None:
    """When the refusal says what this server wants instead."""
    profile = setup.profile
    if profile.thinking_limit_field and profile.thinking_limit_field in error:  # vLLM with no parser for it
        sparing = {} if profile.thinking_limit_field in profile.sparing else profile.sparing
        settings = with_profile(setup, thinking_limit_field="", closing_words_field="", sparing=sparing)
        return Fault("The server cannot limit thinking, so the reply limit does", settings=settings)
    if (
        "reasoning_effort" in error
        and "tools" in error
        and profile.sampling.get("reasoning_effort") != "none"
    ):
        sampling = profile.sampling | {"reasoning_effort": "none"}
        settings = with_profile(setup, sampling=sampling, switches={}, no_thinking={})
        return Fault("This model takes tools only with reasoning_effort set to none", settings=settings)
    if NO_TOOLS.search(error) and not profile.text_calls:
        return Fault(
            "The server takes no tools, so they go in the prompt", settings=with_profile(setup, calls="json")
        )
    sent = request_options(setup, 1, first=True) | profile.switches | profile.no_thinking | profile.sparing
    if correction := chat_correction(error, profile, sent):
        return Fault(correction.cause, settings={"profile": corrected(profile, correction.changes)})
    return None


def shrink(cause: str, session: Session, tokens: int, window: int | None) -> Fault:
    """A request of `tokens` was too large. `window` is the server's, when it is known."""
    setup = session.setup
    if window is None:
        window = min(tokens, setup.window or tokens)
        budget = budget_for(window, setup.max_reply)
    elif window < (setup.window or window + 1):
        budget = budget_for(window, setup.max_reply)
    else:  # the window was known, so our count must be low
        budget = tokens * 4 // 5
    if session.served_tokens < min(tokens, window):
        budget = max(budget, min(session.served_tokens, budget_for(window, setup.max_reply, window)))
    budget = with_room_to_think(min(budget, setup.budget or budget), window, setup)
    outgrown = not session.policy.guarded and tokens >= budget_for(window, setup.max_reply, window)
    if outgrown and session.context.overflows >= session.policy.overflow_retries:
        cause += (
            f". The history has outgrown the window. Use --strategy ledger, or {how_to_enlarge(setup.server)}"
        )
        return Fault(cause, final=True, outgrown=True)
    cause += f". The window is now taken to be {window:,} and the budget {budget:,}. "
    cause += f"For more, {how_to_enlarge(setup.server)}"
    return Fault(cause, settings={"window": window, "budget": budget}, outgrown=outgrown)
