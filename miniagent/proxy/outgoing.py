"""From a client's request to the one that is sent: recognised, recorded and compacted."""

from miniagent.compaction.steps.images import with_text
from miniagent.errors import TooLarge
from miniagent.history.archive import Archive
from miniagent.history.events import Added, RulerSpec, Setup
from miniagent.history.messages import Json, Message
from miniagent.proxy.budget import Sizes, sizes_for, with_reply_limit
from miniagent.proxy.conversations import ClientConversation
from miniagent.proxy.exchange import Exchange, Outgoing, Shared
from miniagent.proxy.incoming import Incoming
from miniagent.proxy.recognise import Continuation, keys_of
from miniagent.proxy.upstream import UpstreamPlan
from miniagent.session.session import Session
from miniagent.tokens.load import rebuild_ruler
from miniagent.wire import chat_format, formats
from miniagent.wire.pieces import with_native


def open_exchange(shared: Shared, incoming: Incoming, *, translate: bool = False) -> Exchange:
    """`translate`: do so even if the server is not yet known to need it."""
    parsed, conversations = incoming.parsed, shared.conversations
    keys = keys_of(incoming.wire.NAME, parsed.messages)
    conversation, rest = conversations.take(keys, parsed.messages)
    if conversation.refused and not rest.new and conversation.refused != (parsed.messages, parsed.originals):
        # The client has mended what was refused, such as a thinking block, which recognition overlooks.
        conversations.give_back(conversation)
        conversation, rest = conversations.begin(), Continuation(parsed.messages)
    conversation.size = incoming.size
    try:
        translate = translate or shared.upstream.translates(incoming, conversation.session)
        plan = shared.upstream.plan(incoming, translate=translate)
        outgoing = _next_request(conversation, plan, incoming, rest)
        conversations.remember(conversation, keys)
        return Exchange(shared, incoming, conversation, outgoing)
    except BaseException:
        conversations.drop(conversation)
        raise


def _next_request(
    conversation: ClientConversation, plan: UpstreamPlan, incoming: Incoming, rest: Continuation
) -> Outgoing:
    session = conversation.session
    began_trace = not session.turn
    setup = _setup(session, plan, conversation.archive)
    # The first reply corrects an estimate. Later corrections are too small to change the budget for.
    basis = (setup, session.served_tokens > 0)
    if conversation.sizes is None or conversation.sizes.doubt or conversation.sized_for != basis:
        conversation.sizes, conversation.sized_for = _sizes(session, setup, incoming), basis
    _record(session, setup.model_copy(update={"budget": conversation.sizes.budget}), incoming, rest)
    compactions = session.compact()
    tokens = session.counter.count(session.context.messages)
    likely_tokens = tokens - conversation.sizes.doubt // 2
    limits = formats.FORMATS[setup.wire].LIMIT_FIELDS
    body = session.request(with_reply_limit(plan.options, limits, setup, likely_tokens))
    if not setup.translated_from:
        body |= incoming.unrecorded
    about = "" if setup.ruler.exact else "~"
    layers = "".join(f", {done.layer} {done.before:,} → {done.after:,}" for done in compactions)
    return Outgoing(body, tokens, f"{about}{tokens:,} tokens{layers}", began_trace)


def rehearse(shared: Shared, incoming: Incoming) -> tuple[int, Json | None]:
    """The tokens that the request would be sent as, and its body unless translated. Nothing is stored."""
    history = incoming.parsed.messages
    session, rest = shared.conversations.copy(keys_of(incoming.wire.NAME, history), history)
    translate = shared.upstream.translates(incoming, session)
    plan = shared.upstream.plan(incoming, translate=translate)
    setup = _setup(session, plan, session.setup.archive or str(Archive().folder))
    try:
        budget = _sizes(session, setup, incoming).budget
        _record(session, setup.model_copy(update={"budget": budget}), incoming, rest)
        session.compact()
    except TooLarge:  # then the client should hear how large it is
        session = Session(None, shared.conversations.rulers)
        _record(session, setup, incoming, Continuation(history))
    messages = session.context.messages
    body = None if translate else formats.body(setup, messages, plan.options) | incoming.unrecorded
    return session.counter.count(messages), body


def _setup(session: Session, plan: UpstreamPlan, archive: str) -> Setup:
    return plan.setup.model_copy(
        update={"archive": archive, "ruler": _ruler(plan.setup, session.setup.ruler)}
    )


def _ruler(setup: Setup, earlier: RulerSpec) -> RulerSpec:
    ruler = setup.ruler
    # A template that has no place for calls is probably not the server's, or they would not be sent.
    blind = setup.tools and ruler.kind == "template" and "tool_calls" not in ruler.template
    disproved = ruler.sha256 and (earlier.sha256, earlier.kind) == (ruler.sha256, "tokenizer")
    return ruler.model_copy(update={"kind": "tokenizer"}) if blind or disproved else ruler


def _sizes(session: Session, setup: Setup, incoming: Incoming) -> Sizes:
    same_ruler = (setup.ruler, setup.model) == (session.setup.ruler, session.setup.model)
    ruler = session.counter.ruler if same_ruler else rebuild_ruler(setup.ruler, download=False)
    return sizes_for(setup, ruler, incoming.parsed.messages)


def _record(session: Session, setup: Setup, incoming: Incoming, rest: Continuation) -> None:
    messages: list[Message] = list(rest.new)
    if messages and setup.wire != chat_format.NAME:
        originals = incoming.parsed.originals[-len(messages) :]
        messages = [with_native(message, own) for message, own in zip(messages, originals, strict=True)]
    if rest.added:
        messages[-1] = with_text(messages[-1], "\n\n".join([messages[-1].content, *rest.added]))
    if setup != session.setup:
        session.record(setup)
    session.record(*(Added(message=message) for message in messages))
