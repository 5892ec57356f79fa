"""One self-contained HTML page, which can load nothing and run only its own script."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from miniagent.history.messages import clean

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<main>{body}</main>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def page(title: str, body: str = "", *, data: Any = None, assets: Sequence[str] = ()) -> str:
    """`body` is HTML that the caller has escaped. `assets` names stylesheets and scripts in assets/."""
    style = "\n".join(_asset(name) for name in ("page.css", *assets) if name.endswith(".css"))
    script = "\n".join(_asset(name) for name in assets if name.endswith(".js"))
    policy = (
        f"default-src 'none'; script-src {_allow(script)}; style-src {_allow(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # Without a "<", no text can end the element that holds it.
    embedded = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    parts = {"title": html.escape(title), "body": body, "data": embedded}
    return _PAGE.format(policy=policy, style=style, script=script, **clean(parts))


def _asset(name: str) -> str:
    return (files("miniagent.report") / "assets" / name).read_text("utf-8")


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
