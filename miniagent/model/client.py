"""One streamed chat completion, through the openai package."""

import json

import httpx2
import openai

from miniagent.history.events import Reply
from miniagent.history.messages import Json
from miniagent.model.probe import Server
from miniagent.wire.chat_stream import MALFORMED, MAX_CHARACTERS, OnText, Refused, ReplyBuilder, words

_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


class Client:
    def __init__(self, server: Server) -> None:
        self._key = server.key
        self._client = openai.OpenAI(
            base_url=server.url,
            api_key=server.key or "none",
            http_client=server.http,
            timeout=server.http.timeout,
            # Set for OpenAI itself, so no other server may see them.
            default_headers={} if server.is_openai else dict.fromkeys(_ACCOUNT_HEADERS, openai.omit),  # type: ignore[arg-type]
            max_retries=0,  # the agent retries, and records that it did
        )

    def complete(self, body: Json, on_text: OnText) -> Reply:
        reply, error = ReplyBuilder(on_text), ""
        try:
            with self._client.post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            ) as stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    reply.add(json.loads(stream.response.read()))
                else:
                    for chunk in stream:
                        reply.add(chunk)
                        if reply.size > MAX_CHARACTERS:
                            reply.finish = "length"
                            break
            if not (reply.finish or reply.usage):
                error = (
                    "the connection closed before the reply ended" if reply.size else "the reply was empty"
                )
        except openai.APIStatusError as failure:
            error = f"HTTP {failure.status_code}: {words(failure.body)}"
        except (openai.APIConnectionError, httpx2.HTTPError) as failure:
            # A drop after the last word loses at most the usage.
            error = "" if reply.finish else f"the connection failed: {failure.__cause__ or failure}"
        except (openai.APIError, Refused) as failure:
            error = f"the server reported: {words(failure.body)}"
        except MALFORMED:
            error = "the server's reply is not a chat completion"
        return reply.result((error.replace(self._key, "[key]") if self._key else error)[:1000])
