"""Requests through the openai package."""

import json
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from miniagent.errors import Cancelled
from miniagent.model.client import Client
from miniagent.model.probe import Server
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, until

BODY = {"stream": True, "top_k": 20, "messages": [{"role": "user", "content": "看\u2028", "novel": None}]}


def complete(client, cancel=None):
    return client.complete(BODY, lambda text, thinking: None, cancel or threading.Event())


def served_by(answer, url="http://model.test/v1", key=None):
    """A client whose requests go to a function, and never to the network."""
    server = Server(url, key)
    server.http = httpx2.Client(transport=httpx2.MockTransport(answer))
    return Client(server)


def test_openai_gets_the_account_and_the_body_as_it_was_recorded(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private")
    sent = []

    def refuse(request):
        sent.append(request)
        return httpx2.Response(500, json={"error": {"message": "sk-mine is bad"}})

    reply = complete(served_by(refuse, "https://api.openai.com/v1", "sk-mine"))
    (request,) = sent  # the package does not ask again by itself
    assert (request.headers["OpenAI-Organization"], request.headers["Authorization"]) == (
        "org-mine",
        "Bearer sk-mine",
    )
    assert "X-Gateway" not in request.headers
    assert list(json.loads(request.content).items()) == list(BODY.items())
    assert (reply.failure.status, reply.error) == (500, "HTTP 500: [key] is bad")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (httpx2.ConnectError, "unreachable"),
        (httpx2.ConnectTimeout, "unreachable"),
        (httpx2.ReadError, "cut_off"),
    ],
)
def test_a_failed_connection_keeps_its_cause(error, kind):
    def fail(request):
        raise error("the cause")

    reply = complete(served_by(fail))
    assert (reply.failure.kind, reply.error) == (kind, "the connection failed: the cause")


def test_a_cancel_hangs_up_on_a_unix_socket():
    server, cancel = Server("http://localhost/v1"), threading.Event()
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/s")
        listener.listen()
        server.http = httpx2.Client(transport=httpx2.HTTPTransport(uds=path), timeout=600)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(complete, Client(server), cancel)
            with listener.accept()[0] as connection:
                assert connection.recv(25) == b"POST /v1/chat/completions"
                cancel.set()
                assert isinstance(asked.exception(30), Cancelled)


def test_a_cancel_ends_its_own_request_and_no_other():
    cancel, go_on = threading.Event(), threading.Event()
    script = [Turn(DONE, wait=threading.Event()), Turn(DONE, wait=go_on)]
    with FakeServer(script, summary=None) as fake, ThreadPoolExecutor() as pool:
        client = Client(Server(fake.url))
        first = pool.submit(complete, client, cancel)
        until(lambda: len(fake.script) == 1)
        second = pool.submit(complete, client)
        until(lambda: not fake.script)
        cancel.set()
        assert isinstance(first.exception(30), Cancelled)
        go_on.set()
        assert second.result().message == DONE
