"""Sending a request with the openai package. It is slow to import, so only `client.py` does, in a thread."""

import os
import time
from email.utils import parsedate_to_datetime

import httpx2
import openai

from miniagent.history.events import Failure
from miniagent.history.messages import Json
from miniagent.model.probe import Server
from miniagent.model.refusals import NoReply
from miniagent.wire.chat_stream import words

_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Api(openai.OpenAI):
    def __init__(self, server: Server) -> None:
        # The agent asks again by itself, since its waits are recorded and can be interrupted.
        super().__init__(
            base_url=server.url, api_key=server.key or "none", http_client=server.http, max_retries=0
        )
        self._is_openai = server.is_openai

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The package's own would carry OPENAI_CUSTOM_HEADERS and the account's names to any server."""
        account = {
            name: os.environ.get(variable, "") for name, variable in _ACCOUNT.items() if self._is_openai
        }
        headers = {"Content-Type": "application/json", "User-Agent": f"OpenAI/Python {openai.__version__}"}
        return {name: value for name, value in (headers | self.auth_headers | account).items() if value}

    def open_chat(self, body: Json) -> httpx2.Response:
        """The response is left unread, since the package's reader drops the comments that show progress."""
        try:
            return self.post("/chat/completions", body=body, cast_to=httpx2.Response, stream=True)
        except openai.APIStatusError as refusal:
            wait = _retry_after(refusal.response.headers.get("retry-after", ""))
            failure = Failure(kind="http", status=refusal.status_code, retry_after=wait)
            raise NoReply(failure, f"HTTP {refusal.status_code}: {words(refusal.body)}") from None
        except openai.APIConnectionError as drop:
            cause = drop.__cause__ or drop
            unreachable = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            failure = Failure(kind="unreachable" if unreachable else "cut_off")
            raise NoReply(failure, f"the connection failed: {cause}") from None


def _retry_after(header: str) -> float | None:
    """Seconds, from a number or a date."""
    try:
        if header.replace(".", "", 1).isdigit():
            return float(header)
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None
