"""What `opencode session export` prints, from OpenCode 2 on."""

import base64

from miniagent.history.messages import Json
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text
from miniagent.trace.importers.items import LoggedCut
from miniagent.trace.importers.log_file import Source
from miniagent.trace.importers.opencode import usage_in


def recognise(source: Source) -> bool:
    match source.document:
        case {"info": dict(), "messages": [{"type": _, "id": _}, *_] | []}:
            return True
    return False


def read(source: Source, log: Builder) -> None:
    log.workspace = text((source.document["info"].get("location") or {}).get("directory"))
    for message in log.each("message", source.document["messages"]):
        match message["type"]:
            case "user":
                _prompt(message, log)
            case "assistant":
                _reply(message, log)
            case "synthetic" | "skill" | "system":
                log.add("user", message["text"], synthetic=True)
            case "location-switched":
                log.add("user", f"[now in {message['location']['directory']}]", synthetic=True)
            case "shell" if not (message.get("metadata") or {}).get("background"):
                output = text((message.get("output") or {}).get("output"))
                log.add("user", f"$ {message['command']}\n{output}", synthetic=True, origin="shell")
            case "compaction" if message["status"] == "completed":
                # No message is kept. The newest ones follow the summary as text.
                recent = (message.get("metadata") or {}).get("recent")
                summary = "\n\n".join(filter(None, [text(message["summary"]), text(recent)]))
                log.items.append(LoggedCut(summary=summary, usage=usage_in(message)))
            case "compaction":
                log.skip(f"{message['status']} compaction")
            case "idle":  # it only marks a run's end
                pass
            case kind:
                log.skip(kind)


def _prompt(message: Json, log: Builder) -> None:
    """What OpenCode attaches is kept apart from what the user typed."""
    for skill in message.get("skills") or ():
        log.add("user", skill.get("text"), synthetic=True)
    log.add("user", message["text"])
    for file in message.get("files") or ():
        if file["mime"] in ("text/plain", "application/x-directory"):
            content = base64.b64decode(file["data"]).decode(errors="replace")
            log.add("user", f"[attached: {file.get('name', 'a file')}]\n{content}", synthetic=True)
        else:
            log.add("user", "[image]" if file["mime"].startswith("image/") else "[file]", synthetic=True)


def _reply(message: Json, log: Builder) -> None:
    """Each such message is one request."""
    response = log.respond((message.get("model") or {}).get("id"))
    response.usage = usage_in(message)
    for part in message["content"]:
        match part["type"]:
            case "text":
                response.say(part["text"])
            case "reasoning":
                response.say(reasoning=part["text"])
            case "tool":
                state = part["state"]
                id = log.call(response, part.get("id"), part["name"], state.get("input"))
                if state["status"] in ("completed", "error"):
                    texts = [text((state.get("error") or {}).get("message")), text(state.get("content"))]
                    log.result(id, "\n".join(filter(None, texts)))
            case kind:
                log.skip(f"{kind} part")
    if response.is_empty and message.get("error"):
        response.error = text(message["error"].get("message")) or "error"
