import os
import subprocess
import sys

FETCH = """
from miniagent.errors import MiniagentError
from miniagent.model.download import Choice, fetch
try:
    fetch(Choice("xllamacpp", "Qwen/Qwen3-4B-GGUF"), print)
except MiniagentError as error:
    print(error)
"""


def test_a_first_download_is_announced_and_its_refusal_explained(tmp_path):
    """In a new process, since the hub's client loads its parts on first use."""
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", FETCH], env=env, text=True)
    assert "Downloading Qwen/Qwen3-4B-GGUF (about 2.5 GB)" in said
    assert "cannot download" in said
    assert "--base-url" in said
