"""How to run real agents from the folder in which each is installed under its own name.

`python -m tools.side_by_side --install` fills it with the peers. test_real_clients.py has the others.
"""

import json
import os
from pathlib import Path

from tests.support import MINIAGENT

QUIET = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PI_OFFLINE": "1",
    "PI_SKIP_VERSION_CHECK": "1",
    "PI_TELEMETRY": "0",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_TELEMETRY": "off",
    "HEADROOM_UPDATE_CHECK": "off",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
}


def environment(home):
    """None of the user's settings or keys, and no telemetry or update check."""
    return QUIET | {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "OPENAI_API_KEY": "none",
    }


PI_APIS = {
    "pi": "openai-completions",
    "pi-messages": "anthropic-messages",
    "pi-responses": "openai-responses",
}


def command(name, peers, home, url, task):
    """The peer's own defaults, apart from its server and not asking before each step."""
    peers, home = Path(peers), Path(home)
    if name == "mini-swe-agent":
        settings = ["-c", "mini.yaml", "-c", f"model.model_kwargs.api_base={url}"]
        return [
            peers / name / "bin/mini",
            "-m",
            "openai/local",
            *settings,
            "-y",
            "--exit-immediately",
            "-t",
            task,
        ]
    if name in ("claude-code", "claude-code-bare"):
        server = [f"ANTHROPIC_BASE_URL={url.removesuffix('/v1')}", "ANTHROPIC_AUTH_TOKEN=none"]
        program = peers / "claude-code/node_modules/.bin/claude"
        bare = ["--bare"] if name == "claude-code-bare" else []
        return ["env", *server, program, *bare, "--model", "local", "-p", task, "--allowedTools", "Bash,Read"]
    if name == "codex":
        provider = f'model_providers.miniagent={{name="miniagent",base_url="{url}"}}'
        settings = ["-c", provider, "-c", "model_provider=miniagent", "-c", "analytics.enabled=false"]
        unasked = ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write"]
        return [peers / name / "node_modules/.bin/codex", *unasked, *settings, "-m", "local", task]
    if name == "opencode":
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"local": {}}}
        settings = f"OPENCODE_CONFIG_CONTENT={json.dumps({'provider': {'miniagent': provider}})}"
        program = peers / name / "node_modules/.bin/opencode"
        return ["env", settings, program, "run", "--model", "miniagent/local", task]
    if name in PI_APIS:
        provider = {
            "baseUrl": url.removesuffix("/v1") if name == "pi-messages" else url,
            "api": PI_APIS[name],
            "apiKey": "none",
            "models": [{"id": "local"}],
        }
        (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"proxy": provider}}))
        return [peers / "pi/node_modules/.bin/pi", "--model", "proxy/local", "-p", task]
    if name == "corecoder":
        return [peers / name / "bin/corecoder", "--base-url", url, "-m", "local", "--yes", "-p", task]
    return [Path(MINIAGENT[0]).with_name("miniagent"), "run", "--base-url", url, "--yes", "-p", task]
