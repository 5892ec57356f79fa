"""The best way to count tokens for the model that a server has."""

import contextlib
import os
from datetime import date

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Call, Message
from miniagent.model.probe import Server, ServerInfo, is_loopback
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.llama_server import SAMPLE, EndpointRuler, Post, fingerprint, tokenize
from miniagent.tokens.load import load_ruler, rebuild_ruler
from miniagent.tokens.tokenizer_files import AS_LLAMA_CPP, locate, vocabulary
from miniagent.toolbox.standard import STANDARD_TOOLS


def choose_ruler(tokenizer: str | None, info: ServerInfo, server: Server) -> RulerSpec:
    if info.kind == "llama.cpp" and not tokenizer:
        with contextlib.suppress(MiniagentError):  # an older server has no such endpoints
            return _llama_server_spec(info, server)
    if tokenizer:
        spec = load_ruler(tokenizer).spec
    elif info.kind == "openai":
        spec = _openai_spec(info.model)
    else:
        spec = _found_here(info.folder or info.model, server.url)
    if spec.kind != "template" or info.kind not in ("ollama", "llama.cpp"):
        return spec
    if info.kind == "ollama":  # it applies a template of its own
        return spec.model_copy(update={"kind": "tokenizer", "rebuild": ""})
    # llama-server follows tokenizer.json, and leaves thinking on.
    variables = spec.variables | {"enable_thinking": True}
    return spec.model_copy(
        update={"template": info.template or spec.template, "rebuild": AS_LLAMA_CPP, "variables": variables}
    )


def _llama_server_spec(info: ServerInfo, server: Server) -> RulerSpec:
    """The server counts. The rest is for replay, which counts again without it."""
    post = _endpoints(server, info.model)
    spec = RulerSpec(
        kind="server",
        name=info.model,
        template=info.template,
        variables=info.special_tokens,
        now=date.today().isoformat(),
        model_file=info.folder,
        sample=fingerprint(tokenize(post, SAMPLE)),
        added_tokens=len(tokenize(post, ".", whole_prompt=True)) - len(tokenize(post, ".")),
    )
    RequestCounter(EndpointRuler(spec, post)).count([Message(role="user", content=".")])
    return spec


def _endpoints(server: Server, model: str) -> Post:
    # In router mode the name says which model is to count. Otherwise it is ignored.
    return lambda path, body: server.post(path, body | {"model": model})


def live_ruler(spec: RulerSpec, server: Server | None) -> Ruler:
    if spec.kind == "server" and server:
        return EndpointRuler(spec, _endpoints(server, spec.name))
    return rebuild_ruler(spec, download=False)


def template_takes_tools(spec: RulerSpec) -> bool:
    """Whether a template shows both the tools and earlier calls. Some leave out one, or both."""
    counter = RequestCounter(rebuild_ruler(spec, download=False), STANDARD_TOOLS.definitions)
    asked = Message(role="user", content=".")

    def tokens_with(command: str) -> int:
        call = Call(id="abcdefghi", name="bash", arguments=f'{{"command": "{command}"}}')
        result = Message(role="tool", content=".", call_id=call.id)
        return counter.count([asked, Message(role="assistant", calls=(call,)), result])

    try:
        return counter.parts([asked])["tools"] > 0 and tokens_with("ls; " * 9) > tokens_with("ls")
    except MiniagentError:  # it refuses the role `tool`
        return False


def think_token(spec: RulerSpec) -> int | None:
    """The id of `<think>`, where the tokenizer is on this machine and has such a token."""
    ids = vocabulary(locate(spec.name, download=False), spec.rebuild).ids("<think>") if spec.sha256 else []
    return ids[0] if len(ids) == 1 else None


def _openai_spec(model: str) -> RulerSpec:
    older = model == "gpt-4" or model.startswith(("gpt-4-", "gpt-3"))
    try:
        return load_ruler(f"tiktoken:{'cl100k_base' if older else 'o200k_base'}").spec
    except MiniagentError:
        return RulerSpec()


def _found_here(name: str, url: str) -> RulerSpec:
    """The model's tokenizer if it is already on this machine. Nothing is downloaded unasked."""
    if "/" in name and (is_loopback(url) or not os.path.exists(name)):
        with contextlib.suppress(MiniagentError):
            return load_ruler(name, download=False).spec
    return RulerSpec()
