"""A reply that came whole, and is still neither a call nor an answer."""

import re
from dataclasses import replace

from miniagent.agent.fault import Fault, broken_call_nudge, with_profile
from miniagent.agent.lost_text import lost_a_call, lost_part_of_a_value, nulled_argument, tokens_of
from miniagent.history.events import REPEATED, Reply, Setup
from miniagent.history.messages import Json, Message, Usage
from miniagent.model.call_syntaxes import MAX_CALLS
from miniagent.model.repair import LT_AS
from miniagent.model.written_calls import Trouble
from miniagent.session.session import Session
from miniagent.tokens.budget import budget_for
from miniagent.tokens.estimate import pieces
from miniagent.wire import chat
from miniagent.wire.text_calls import PLAIN_EXAMPLE, plain_guide

LEAST_THOUGHT_TOKENS = 200
WRAP_UP = "There is no room to think longer. Act on what you have: make a tool call now, or give your answer."

_PARROTED = re.compile(r"\[(?:Note by )?miniagent\b|<tool_response>|<result>|[(\[]no reply[)\]]")


def with_own_count(reply: Reply, session: Session) -> Reply:
    """A stream that ends early brings no usage, and its tokens were spent all the same."""
    if reply.usage or reply.failure or session.setup.scripted or not reply.message:
        return reply
    return reply.model_copy(update={"counted_tokens": tokens_of(reply.received or reply.message, session)})


def reply_fault(
    reply: Reply, trouble: Trouble | None, session: Session, tokens: int, tries: int
) -> Fault | None:
    """`tokens` is the request's size, and `tries` how many faults came just before."""
    message, setup = reply.message, session.setup
    assert message
    broken = trouble == "broken"
    if reply.finish in ("content_filter", "abort", "error"):
        return Fault(f"The server stopped the reply ({reply.finish})", server=True, wait=True)
    if reply.usage and not message.calls and _ignores_tools(session, reply.usage):
        cause = "The model's template leaves tools out, so they go in the prompt"
        return Fault(cause, settings=with_profile(setup, calls="json"))
    if reply.finish == "length":
        in_call = broken or trouble == "ambiguous" or lost_a_call(reply, session)
        return _cut_off(message, in_call, session, tokens)
    if message.calls:
        return _damaged_call(reply, session, tries)
    if reply.finish == REPEATED and trouble is None:
        return _repeated(message, session, tokens)
    if trouble == "ambiguous":
        return Fault("The model's calls can be read in more than one way", _how_to_be_clear(setup), keep=True)
    if trouble == "too_many":
        nudge = f"Nothing ran, because a reply may make at most {MAX_CALLS} calls. Send fewer."
        return Fault(f"The model made more than {MAX_CALLS} calls in one reply", nudge)
    lost = reply.finish == "tool_calls"  # mlx_lm.server drops a call that it cannot parse
    if lost and tries and setup.server == "mlx" and setup.profile.calls != "plain":
        return _switch_to_plain_calls(setup)
    if broken or lost:
        return _unreadable_call(message, session, tokens, kept=broken, first=not tries)
    if not message.content:
        nudge = "Your reply was empty. Make a tool call, or give your final answer."
        return Fault(
            "The model gave no answer and no call", nudge, thought=_end_of_thought(message, session, tokens)
        )
    if _PARROTED.match(message.content):
        nudge = "That was no answer. Make a tool call, or say in your own words what you changed."
        return Fault("The model imitated a tool's result or one of miniagent's notes", nudge)
    if trouble == "doubtful" and (not tries or reply.finish == REPEATED):
        nudge = (
            "Your reply shows a tool call, and it did not run. If it should, send the call alone, "
            "with no other words. If not, give your answer again."
        )
        return Fault("The model may have meant a call that it only showed", nudge, keep=True)
    return None


def _unreadable_call(message: Message, session: Session, tokens: int, *, kept: bool, first: bool) -> Fault:
    """With the call or the reasoning for it in view, sending it again needs no thought."""
    setup = session.setup
    fault = Fault("The model's tool call could not be read", broken_call_nudge(setup), keep=kept)
    if not (first and setup.profile.sparing) or "brief-steps" in setup.without:
        return fault
    thought = "" if kept else _end_of_thought(message, session, tokens)
    return replace(fault, thought=thought, brief="resend") if kept or thought else fault


def _damaged_call(reply: Reply, session: Session, tries: int) -> Fault | None:
    setup = session.setup
    if lost_part_of_a_value(reply, session):
        fault = Fault("The server cut one of the call's texts at a tag", _how_to_be_clear(setup))
    elif name := nulled_argument(reply, setup):
        nudge = (
            f"Nothing ran, because a {name} that is only the word null gets lost. "
            "Send the call again, with some of the text around that word."
        )
        fault = Fault(f"The server turned the call's {name} into nothing", nudge)
    else:
        return None
    return _switch_to_plain_calls(setup) if tries and setup.server == "mlx" else fault


def _how_to_be_clear(setup: Setup) -> str:
    example = f', as in <write_file path="PATH" {LT_AS}="§">' if setup.profile.calls == "plain" else ""
    return (
        "Nothing ran, because your tags can be read in more than one way. If you meant several calls, "
        "send one in each reply. If a text holds the call's own tags, write § for each < in that text, "
        f"and add the argument {LT_AS} with the value §{example}."
    )


def _switch_to_plain_calls(setup: Setup) -> Fault:
    """The server's parser leaves these alone, and they need no escapes."""
    settings = with_profile(
        setup,
        calls="plain",
        call_guide=plain_guide(setup.tools),
        call_example=PLAIN_EXAMPLE,
        reasoning_field="",
    )
    nudge = "Your tool call could not be read, and nothing ran. Write it as the system message shows."
    return Fault(
        "The server keeps losing the model's calls, so they are now written as plain text", nudge, settings
    )


def _repeated(message: Message, session: Session, tokens: int) -> Fault:
    """`message` is without its copies. More room would only buy more of them."""
    if message.content:
        nudge = "Your reply only repeated itself, and was cut. Make a tool call, or give your answer once."
        return Fault("The model's answer only repeated itself, and was stopped", nudge, keep=True)
    cause = "The model's thinking only repeated itself, and was stopped"
    return Fault(cause, WRAP_UP, thought=_end_of_thought(message, session, tokens))


def _cut_off(message: Message, in_call: bool, session: Session, tokens: int) -> Fault:
    thought, more_room = _end_of_thought(message, session, tokens), _more_room(session.setup)
    if message.calls or in_call:
        nudge = (
            "Your reply hit the length limit, and nothing ran. "
            "Make one small call, and write a long file in parts."
        )
        return Fault(
            "The model reached the reply limit in the middle of a call", nudge, more_room, thought=thought
        )
    if message.content:
        nudge = "Your reply hit the length limit. Go on, briefly."
        return Fault("The model's answer was cut off at the reply limit", nudge, more_room, keep=True)
    # More room would only buy more thinking, unless thinking cannot be switched off.
    settings = {} if session.setup.profile.no_thinking else more_room
    return Fault("The model reached the reply limit before it answered", WRAP_UP, settings, thought=thought)


def _end_of_thought(message: Message, session: Session, tokens: int) -> str:
    """As much of the reasoning as the next request has room for. Its end holds the conclusions."""
    thought = whole = message.reasoning.strip()
    room = max(LEAST_THOUGHT_TOKENS, (session.resources.budget - tokens) // 2)
    while session.counter.text(thought) > room:
        thought = thought[len(thought) // 8 + 1 :]
    return thought if thought == whole else f"…{thought}"


def _more_room(setup: Setup) -> Json:
    """Double the reply limit, up to half the window, and have the budget leave that much."""
    if setup.window is None or setup.budget is None:
        return {}
    max_reply = max(setup.max_reply, min(2 * setup.max_reply, setup.window // 2))
    budget = min(setup.budget, budget_for(setup.window, max_reply))
    if (max_reply, budget) == (setup.max_reply, setup.budget):
        return {}
    return {"max_reply": max_reply, "budget": budget}


def _ignores_tools(session: Session, usage: Usage) -> bool:
    """mlx_lm.server silently leaves the tools out when the model's template has no place for them."""
    setup = session.setup
    if setup.server != "mlx" or setup.profile.text_calls or setup.ruler.exact or session.turn > 1:
        return False

    def characters(request: Json) -> int:
        return sum(len(text) for text, _ in pieces(request))

    without_tools = characters(chat.prompt(session.context.messages, ()))
    with_tools = characters(chat.prompt(session.context.messages, setup.tools))
    # No tokenizer averages more than about 5.5 characters to a token on such text.
    return without_tools / 6 < usage.prompt_tokens < with_tools / 5.5
