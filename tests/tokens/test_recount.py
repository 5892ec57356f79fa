"""Replay counts a llama.cpp run again by itself. The server is real, and the replies are scripted."""

import json
from datetime import date, timedelta

import httpx2
import pytest

from miniagent.errors import MiniagentError
from miniagent.history.events import Compaction, Measured, Reply, Request, Setup
from miniagent.tokens.gguf_vocabulary import read_vocabulary
from miniagent.trace.store import write_trace
from tests import tiny_gguf
from tests.fake_server import FakeServer
from tests.support import Run, bash, cli, job
from tests.tokens.test_real_servers import ODD, script

pytestmark = tiny_gguf.needs_llama_cpp
TURNS = 6


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A run's events, and its model's file."""
    top = tmp_path_factory.mktemp("recorded").resolve()
    model = tiny_gguf.make_gguf(top / "model")
    (project := top / "project").mkdir()
    with (
        pytest.MonkeyPatch.context() as patch,
        tiny_gguf.serve(model) as server,
        httpx2.Client(base_url=server.url.removesuffix("/v1"), trust_env=False, timeout=60) as http,
    ):
        patch.chdir(project)
        patch.setenv("MINIAGENT_HOME", str(top / "home"))
        http.headers["Authorization"] = f"Bearer {server.key}"

        def usage(body):
            one_letter = {"stream": False, "max_tokens": 1, "logit_bias": {"70": 100}}
            return http.post("/v1/chat/completions", json=body | one_letter).json()["usage"]

        routes = {
            path: lambda body, path=path: http.post(path, json=body).json()
            for path in ("/apply-template", "/tokenize")
        }
        routes["/props"] = http.get("/props").json()
        replies = [bash("true", timeout=5.0), *script(project, TURNS - 2)]
        with FakeServer(replies, count=usage, routes=routes) as relay:
            run = job(relay, "--strategy", "layered", "--budget", 5000, text=ODD)
    assert run.code == 0 and run.of(Compaction)
    return run.events, model


def replayed(events, tmp_path, *options, **ruler):
    """Each turn's finding on its count, and all the notes, with the recorded ruler changed."""
    events = [
        event.model_copy(update={"ruler": event.ruler.model_copy(update=ruler)})
        if isinstance(event, Setup)
        else event
        for event in events
    ]
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
    write_trace(path, events)
    turns = json.loads(cli("replay", path, "--json", *options).stdout)["turns"]
    return [turn["count"] for turn in turns], " ".join(note for turn in turns for note in turn["notes"])


def test_every_request_is_counted_again(recorded, tmp_path):
    assert replayed(recorded[0], tmp_path) == (["match"] * TURNS, "")


@pytest.mark.parametrize("days", [-1, 0, 3])
def test_figures_that_agree_only_with_each_other_are_found_out(recorded, tmp_path, days):
    """Also when the server's date was not the one on which the run began."""

    def inflated(event):
        if isinstance(event, Request):
            return event.model_copy(update={"tokens": event.tokens + 1})
        if isinstance(event, Reply):
            usage = event.usage.model_copy(update={"prompt_tokens": event.usage.prompt_tokens + 1})
            return event.model_copy(update={"usage": usage})
        if isinstance(event, Measured):
            return Measured(counts={key: tokens + 1 for key, tokens in event.counts.items()})
        return event

    events, _ = recorded
    today = next(event.ruler.now for event in events if isinstance(event, Setup))
    began = (date.fromisoformat(today) - timedelta(days)).isoformat()
    assert replayed(map(inflated, events), tmp_path, now=began)[0] == ["mismatch"] * TURNS
    assert replayed(events, tmp_path, now=began)[0] == ["match"] * TURNS


def test_a_model_that_has_moved_is_asked_for_and_can_be_named(recorded, tmp_path):
    events, model = recorded
    findings, notes = replayed(events, tmp_path, model_file="/gone/model.gguf")
    assert findings == ["unverifiable"] * TURNS and "/gone/model.gguf" in notes and "--tokenizer" in notes
    for place in (model, model.parent):
        assert replayed(events, tmp_path, "--tokenizer", place, model_file="")[0] == ["match"] * TURNS


def test_another_tokenizer_or_rendering_proves_nothing(recorded, tmp_path):
    findings, notes = replayed(recorded[0], tmp_path, sample="another")
    assert findings == ["unverifiable"] * TURNS and "does not split text as the server did" in notes
    findings, notes = replayed(recorded[0], tmp_path, template=f"More. {tiny_gguf.TEMPLATE}")
    assert findings == ["unverifiable"] * TURNS and "cannot be made again here" in notes


@pytest.mark.parametrize("kept", [0, 3, 30, 3000])
def test_a_file_that_is_cut_short_is_refused(recorded, tmp_path, kept):
    (file := tmp_path / "cut.gguf").write_bytes(recorded[1].read_bytes()[:kept])
    with pytest.raises(MiniagentError, match="not a GGUF file"):
        read_vocabulary(file)


def test_a_run_on_the_fallback_model_replays_whole(recorded, project, monkeypatch):
    def hub(repository, **options):
        if "SmolLM3" not in repository:
            raise RuntimeError("403 Forbidden")
        return recorded[1].parent

    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    run = Run("tasks/parse_date", "--max-reply", 2, "--max-turns", 1, "--temperature", 0)
    setup = run.of(Setup)[0]
    assert run.code == 1 and setup.embedded and setup.model == "HuggingFaceTB/SmolLM3-3B"
    totals = json.loads(cli("replay", run.path, "--json").stdout)["totals"]
    assert all(set(findings) == {"match"} for findings in totals.values())
