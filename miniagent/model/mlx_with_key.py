"""`python -m mlx_lm`, whose server takes no key, behind a check for the key that is its input."""

import hmac
import runpy
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler


def main() -> None:
    from mlx_lm.server import APIHandler

    expected = f"Bearer {input()}".encode()
    parse_request = APIHandler.parse_request

    def parse_and_check(handler: BaseHTTPRequestHandler) -> bool:
        """Python's server calls this before any route, and goes no further after False."""
        if not parse_request(handler):
            return False
        if hmac.compare_digest(handler.headers.get("Authorization", "").encode(), expected):
            return True
        handler.send_error(HTTPStatus.UNAUTHORIZED)
        return False

    APIHandler.parse_request = parse_and_check
    runpy.run_module("mlx_lm", run_name="__main__")


if __name__ == "__main__":
    main()
