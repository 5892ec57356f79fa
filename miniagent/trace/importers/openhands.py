"""OpenHands' events: actions and observations up to its version 0, and the typed events of its SDK since."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from miniagent.history.messages import Json, Usage
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text, usage, usage_of_response
from miniagent.trace.importers.items import LoggedCut, Response
from miniagent.trace.importers.log_file import Corrupt, Source, read_source
from miniagent.wire.chat import from_wire

_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-.*)?\.json")
_NOT_SENT = ("null", "recall", "agent_state_changed", "change_agent_state", "condensation_request")
_NO_ARGUMENTS = ("thought", "hidden", "blocking", "confirmation_state", "security_risk")


def read_folder(path: Path) -> Source:
    """A conversation as OpenHands stores it: one file an event, and its usage in `base_state.json`."""
    folder = path / "events" if (path / "events").is_dir() else path
    matches = [_EVENT_FILE.fullmatch(file.name) for file in folder.glob("*.json")]
    numbered = sorted((int(match[1]), match[0]) for match in matches if match)
    if not numbered:
        raise Corrupt(f"{path} is a folder, and holds no OpenHands conversation: name a log file")
    run: Json = {"history": [read_source(folder / name).document for _, name in numbered]}
    if (state := folder.parent / "base_state.json").is_file():
        run["state"] = read_source(state).document
    return Source(path, [run])


def _run_and_events(source: Source) -> tuple[Json, Any]:
    """An evaluation's output has one run a line. Other files are the events alone."""
    for run in source.records[:1]:
        for key in ("history", "trajectory", "events"):
            if isinstance(run.get(key), list):
                return run, run[key]
    return {}, source.document if isinstance(source.document, list) else source.lines


def recognise(source: Source) -> bool:
    match next((event for event in _run_and_events(source)[1] if event is not None), None):
        case {"role": _}:
            return False
        case (
            {"source": _, "action": _, "args": _} | {"source": _, "observation": _} | {"source": _, "kind": _}
        ):
            return True
        case [{"source": _, "action": _}, {"observation": _}]:
            return True
    return False


def read(source: Source, log: Builder) -> None:
    run, events = _run_and_events(source)
    if run and len(source.records) > 1:
        log.repaired["runs after the file's first, left out"] = len(source.records) - 1
    reader = _Reader(log, _usage_by_response(run, log))
    for entry in log.each("line" if events is source.lines else "event", events):
        for event in entry if isinstance(entry, list) else [entry]:  # early versions stored pairs
            reader.take(event)


def _usage_by_response(run: Json, log: Builder) -> dict[Any, Usage | None]:
    ledgers = [run.get("metrics") or {}]
    match run:
        case {"state": {"stats": {"usage_to_metrics": dict(by_use)}}}:
            ledgers += by_use.values()
    found = {}
    for counts in (counts for ledger in ledgers for counts in ledger.get("token_usages") or ()):
        log.model = log.model or text(counts.get("model"))
        found[counts.get("response_id")] = usage(
            counts.get("prompt_tokens"),
            completion=counts.get("completion_tokens"),
            cached=counts.get("cache_read_tokens"),
        )
    return found


class _Reader:
    def __init__(self, log: Builder, usages: dict[Any, Usage | None]) -> None:
        self.log, self.usages = log, usages
        self.responses: dict[Any, Response] = {}
        self.positions: dict[Any, int] = {}  # the item that each event became, by the event's id
        self.calls: dict[Any, str] = {}  # the call that each action made, by the event's id

    def take(self, event: Json) -> None:
        start = len(self.log.items)
        if "kind" in event:
            self._typed_event(event)
        elif (event.get("action") or event["observation"]) in _NOT_SENT:
            self.log.skip(event.get("action") or event["observation"])
        elif event.get("action"):
            self._action(event)
        else:
            self._observation(event)
        if len(self.log.items) > start:
            self.positions[event.get("id")] = start

    def _respond(self, event: Json, response_id: Any, model: Any = None) -> tuple[Response, bool]:
        """The response that an event belongs to, and whether the event is its first."""
        is_new = not response_id or response_id not in self.responses
        if is_new:
            self.responses[response_id] = self.log.respond(model)
            self.responses[response_id].usage = self.usages.get(response_id) if response_id else None
        response = self.responses[response_id]
        self.positions[event.get("id")] = response.position
        return response, is_new

    def _action(self, event: Json) -> None:
        log, name, arguments = self.log, event["action"], event.get("args") or {}
        if name == "system":
            log.instruct(text(arguments["content"]))
            log.tools = arguments.get("tools") or ()
        elif name == "condensation":
            self._condense(self._forgotten(arguments), arguments.get("summary"))
        elif event.get("source") == "user" and name == "message":
            log.add("user", arguments["content"])
        elif event.get("source") != "agent":
            log.add("user", f"$ {text(arguments.get('command', name))}", synthetic=True, origin="shell")
        elif event.get("tool_call_metadata"):
            self._call(event, event["tool_call_metadata"])
        elif name in ("message", "finish"):
            log.respond().say(
                arguments.get("content") or arguments.get("final_thought") or arguments.get("thought")
            )
        else:  # from before it used the API's calls
            response = log.respond()
            response.say(arguments.get("thought"))
            given = {key: value for key, value in arguments.items() if key not in _NO_ARGUMENTS}
            self.calls[event.get("id")] = log.call(response, None, name, given)

    def _call(self, event: Json, metadata: Json) -> None:
        """Each action repeats the whole response that it came from."""
        served = metadata["model_response"]
        message = from_wire(served["choices"][0]["message"])
        response, is_new = self._respond(event, served.get("id"), served.get("model"))
        if is_new:
            response.say(message.content, reasoning=message.reasoning)
            response.usage = usage_of_response(served) or response.usage
        if event["action"] == "finish":  # it is sent back as text, and has no result
            response.say(event["args"].get("final_thought"))
            return
        made = next((call for call in message.calls if call.id == metadata["tool_call_id"]), None)
        arguments = made.arguments if made else event.get("args")
        self.calls[event.get("id")] = self.log.call(
            response, metadata["tool_call_id"], metadata["function_name"], arguments
        )

    def _observation(self, event: Json) -> None:
        call_id = (event.get("tool_call_metadata") or {}).get("tool_call_id") or self.calls.get(
            event.get("cause")
        )
        if call_id:
            self.log.result(call_id, _as_shown(event))
        else:
            self.log.add("user", _as_shown(event), synthetic=True)

    def _typed_event(self, event: Json) -> None:
        log = self.log
        match event["kind"]:
            case "SystemPromptEvent":
                log.instruct(
                    text([part for key in ("system_prompt", "dynamic_context") if (part := event.get(key))])
                )
                # Later versions store the classes' names, which say nothing of what the model was sent.
                log.tools = [tool for tool in event.get("tools") or () if "function" in tool]
            case "MessageEvent" if event["llm_message"]["role"] == "assistant":
                response, _ = self._respond(event, event.get("llm_response_id"))
                message = event["llm_message"]
                response.say(message.get("content"), reasoning=message.get("reasoning_content"))
            case "MessageEvent":
                log.add("user", event["llm_message"].get("content"), synthetic=event["source"] != "user")
                log.add("user", event.get("extended_content"), synthetic=True)
            case "ActionEvent":
                response, _ = self._respond(event, event.get("llm_response_id"))
                response.say(event.get("thought"), reasoning=event.get("reasoning_content"))
                call = event["tool_call"].get("function") or event["tool_call"]
                log.call(response, event["tool_call_id"], event["tool_name"], call.get("arguments"))
            case "ObservationEvent":
                seen = event["observation"]
                log.result(event["tool_call_id"], seen.get("content", seen.get("output", seen)))
            case "AgentErrorEvent":
                log.result(event.get("tool_call_id"), event["error"])
            case "UserRejectObservation":
                log.result(event["tool_call_id"], f"Action rejected: {text(event.get('rejection_reason'))}")
            case "Condensation":
                self._condense(event.get("forgotten_event_ids") or (), event.get("summary"))
            case kind:
                log.skip(kind)

    def _forgotten(self, arguments: Json) -> Iterable[Any]:
        if arguments.get("forgotten_event_ids") is not None:
            return list(arguments["forgotten_event_ids"])
        first, last = arguments["forgotten_events_start_id"], arguments["forgotten_events_end_id"]
        return [id for id in self.positions if first <= id <= last]

    def _condense(self, forgotten_ids: Iterable[Any], summary: Any) -> None:
        """The summary stands where the forgotten events began."""
        now = len(self.log.items)
        forgotten = {self.positions[id] for id in forgotten_ids if id in self.positions}
        start = min(forgotten, default=now)
        tail = set(range(start, now)) - forgotten
        self.log.items.append(LoggedCut(summary=text(summary) or None, head=range(start), tail=tail))


def _as_shown(event: Json) -> str:
    """An observation with the lines that OpenHands puts around it for the model."""
    content = text(event.get("content"))
    if event["observation"] == "error":
        return f"{content}\n[Error occurred in processing last action]"
    about = (event.get("extras") or {}).get("metadata")
    if event["observation"] != "run" or not about:
        return content
    lines = [text(about.get("prefix")) + content + text(about.get("suffix"))]
    if about.get("working_dir"):
        lines.append(f"[Current working directory: {about['working_dir']}]")
    if about.get("py_interpreter_path"):
        lines.append(f"[Python interpreter: {about['py_interpreter_path']}]")
    if about.get("exit_code", -1) != -1:
        lines.append(f"[Command finished with exit code {about['exit_code']}]")
    return "\n".join(lines)
