import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from miniagent.tokens.load import load_ruler
from tests.support import SHARED, SMOL

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A version manager's shim takes longer to start than Python does, and the tests start thousands.
if "/shims/" in (shutil.which("python3") or ""):
    os.environ["PATH"] = f"{sys.base_prefix}/bin{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own data folder, and none of the developer's settings or keys."""
    for name in list(os.environ):
        if name.startswith(("MINIAGENT_", "OPENAI_")) and not name.startswith("MINIAGENT_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # meant for this run, not for those that it starts
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MINIAGENT_HOME", str(folder))
    monkeypatch.setattr("miniagent.agent.own_words.files.home", lambda: folder / "user")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty current folder. Retries do not pause."""
    (folder := tmp_path.resolve() / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("miniagent.agent.asking.pause", lambda seconds, cancel: None)
    return folder


@pytest.fixture
def shared() -> Path:
    if not SHARED.is_dir():
        pytest.skip("needs the outside corpus and templates in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def smol():
    """The exact ruler for SmolLM2, downloaded once."""
    return load_ruler(SMOL)
