"""The relay that gives each compared agent the same number of reply tokens."""

import httpx2
import pytest

from tests.fake_server import FakeServer
from tests.support import DONE
from tools.meter import Meter


@pytest.mark.parametrize("stream", [True, False])
def test_replies_get_what_is_left_and_then_none(stream):
    body = {"messages": [{"role": "user", "content": "Go."}], "stream": stream, "max_tokens": 8}
    with FakeServer([DONE] * 3, summary=None) as server, Meter(server.url, allowance=10) as meter:
        statuses = [httpx2.post(f"{meter.url}/chat/completions", json=body).status_code for _ in range(3)]
    assert statuses == [200, 200, 401]
    assert [request["max_tokens"] for request in server.requests] == [8, 3]
    assert meter.reading.completion_tokens == 14
