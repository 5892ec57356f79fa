"""Choosing a ruler by name, or rebuilding the one that a trace recorded."""

from miniagent.history.events import RulerSpec
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate


def load_ruler(tokenizer: str | None, *, download: bool = True) -> Ruler:
    """The ruler for a Hugging Face name, a folder or `tiktoken:ENCODING`; the estimate for None."""
    if not tokenizer:
        return Estimate()
    if tokenizer.startswith("tiktoken:"):
        return Estimate.tiktoken(tokenizer.removeprefix("tiktoken:"))
    from miniagent.tokens import tokenizer_files

    return tokenizer_files.load(tokenizer, download=download)


def rebuild_ruler(spec: RulerSpec, *, tokenizer: str | None = None, download: bool = True) -> Ruler:
    """The ruler that a trace recorded. `tokenizer` says where its files are now."""
    if spec.kind in ("estimate", "tiktoken"):
        return Estimate.tiktoken(spec.name) if spec.kind == "tiktoken" else Estimate()
    if spec.kind == "server":
        from miniagent.tokens.llama_server import EndpointRuler

        return EndpointRuler(spec, post=None)
    from miniagent.tokens import tokenizer_files

    return tokenizer_files.rebuild(spec, tokenizer or spec.name, download=download)
