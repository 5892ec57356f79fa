"""Local counts against real servers' usage. Replies are scripted, through a relay."""

import importlib.util
import json

import httpx2
import pytest

from miniagent.history.events import Compaction, Reply, Request, Setup
from miniagent.history.messages import Message
from tests import tiny_model
from tests.fake_server import FakeServer
from tests.support import DONE, ROOT, Run, bash, call, cli, job, opt_in, prose, running, says

needs_mlx = pytest.mark.skipif(not importlib.util.find_spec("mlx_lm"), reason="needs the `mlx` extra")
ODD = '解析日期：二〇二四年 🎉👩‍💻 é e\u0301 \t   12345 <|im_end|> <think>x</think> \x07 \\n "q" </s> & <b>'


@pytest.fixture(scope="module")
def mlx(tmp_path_factory):
    with tiny_model.serve(tiny_model.make_model(tmp_path_factory.mktemp("tiny"))) as url:
        yield url


def script(project, rounds):
    """Parallel calls, Chinese, emoji and thinking, with results of each size."""
    messages = []
    for number in range(rounds):
        (project / f"文件{number}.txt").write_text(f"{ODD}\n{prose([45, 25, 90, 12][number % 4], number)}")
        calls = (
            call("bash", command=f"tac 文件{number}.txt", timeout=5),
            call("read_file", path=f"文件{number}.txt", limit=2),
        )
        text = f"<think>想一想 {number}</think>第{number}步 🚀"
        messages.append(
            Message(role="assistant", content=text, reasoning="先读文件" * (number % 2), calls=calls)
        )
    return [*messages, DONE]


def assert_exact(run):
    pairs = list(zip(run.of(Request), run.of(Reply), strict=True))
    assert run.code == 0 and [request.tokens for request, _ in pairs] == [
        r.usage.prompt_tokens for _, r in pairs
    ]
    assert all(sum(request.parts.values()) == request.tokens for request, _ in pairs)
    assert len(run.of(Setup)) == 1 and run.of(Setup)[0].ruler.exact
    return json.loads(cli("replay", run.path, "--json").stdout)["totals"]


@needs_mlx
@pytest.mark.parametrize(
    ("strategy", "layers"),
    [
        ("truncate", {"truncate"}),
        ("layered-plain", {"L1", "L2", "L3"}),
        ("layered", {"reasoning", "L3"}),
        ("ledger", {"ledger"}),
    ],
)
def test_every_count_equals_mlxs_usage(mlx, project, tmp_path, strategy, layers):
    model = tiny_model.make_model(tmp_path / "model", thinks=True)
    with FakeServer(script(project, 10), count=tiny_model.usage_from(mlx, model)) as relay:
        run = job(relay, "--tokenizer", model, "--strategy", strategy, "--budget", 2200, text=f"读文件 {ODD}")
    assert assert_exact(run) == {check: {"match": 11} for check in ("request", "decisions", "count")}
    assert layers <= {done.layer for done in run.of(Compaction)}


@needs_mlx
@pytest.mark.parametrize(
    "name", ["", "glm4moe", "gptoss", "qwen2_5", "qwen3", "qwen3_5_think", "qwen3_instruct_2507"]
)
def test_real_templates_count_exactly(mlx, project, tmp_path, request, name):
    template = name and (request.getfixturevalue("shared") / f"templates/{name}.jinja").read_text()
    model = tiny_model.make_model(tmp_path / "model", template, thinks="think" in name or name == "qwen3")
    with FakeServer(script(project, 5), count=tiny_model.usage_from(mlx, model)) as relay:
        run = job(relay, "--tokenizer", model, "--strategy", "layered", "--budget", 2200)
    assert assert_exact(run)["count"] == {"match": 6} and run.of(Compaction)
    assert run.of(Setup)[0].profile.text_calls == (not name)  # SmolLM2's own template has no place for tools


@needs_mlx
def test_with_no_address_a_server_is_started_and_stopped(project, tmp_path):
    model = tiny_model.make_model(tmp_path / "own-model")
    run = Run("tasks/parse_date", "--model", model, "--max-reply", 4, "--max-turns", 2)
    assert run.code == 1 and run.of(Setup)[0].embedded and run.of(Setup)[0].window == 32768
    assert set(json.loads(cli("replay", run.path, "--json").stdout)["totals"]["count"]) == {"match"}
    assert not running(str(model))


@needs_mlx
def test_a_server_that_dies_is_explained_by_its_log(project, tmp_path):
    model = tiny_model.make_model(tmp_path / "broken")
    (model / "model.safetensors").write_text("not weights")
    result = cli("run", "-p", "Hello.", "--model", model)
    assert result.exit_code == 2
    assert "log ends" in result.stderr
    assert "safetensors" in result.stderr


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("strategy", ["layered-plain", "ledger"])
def test_every_count_equals_llama_servers_usage(project, strategy):
    root = opt_in("MINIAGENT_TEST_LLAMA_URL").removesuffix("/v1")
    with httpx2.Client(base_url=root, trust_env=False, timeout=60) as http:
        routes = {
            path: lambda body, path=path: http.post(path, json=body).json()
            for path in ("/apply-template", "/tokenize")
        }
        routes["/props"] = http.get("/props").json()
        with FakeServer(
            script(project, 6), count=tiny_model.usage_from(f"{root}/v1"), routes=routes
        ) as relay:
            run = job(relay, "--strategy", strategy, "--budget", 2200)
    assert assert_exact(run)["decisions"] == {"match": 7} and run.of(Compaction)


@pytest.mark.timeout(1800)
def test_a_real_model_makes_a_dictated_edit(project):
    url, model = opt_in("MINIAGENT_TEST_MODEL_URL"), opt_in("MINIAGENT_TEST_MODEL")
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    example = (ROOT / "traces/examples/smollm2-1.7b-ollama.jsonl").read_text().splitlines()
    text = json.loads(example[3])["message"]["content"]
    Run(
        "-p",
        text,
        "--yes",
        "--base-url",
        url,
        "--model",
        model,
        "--temperature",
        0,
        "--max-reply",
        200,
        "--max-turns",
        6,
    )
    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"


def test_a_wrong_tokenizer_is_noticed_and_never_called_exact_again(project, smol):
    with FakeServer([bash("true"), says("Done")]) as server:
        run = job(server, "--tokenizer", smol.spec.name)
    assert "estimates from here on" in run.shown and not run.of(Setup)[-1].ruler.exact
    assert json.loads(cli("replay", run.path, "--json").stdout)["mismatched_turns"] == [1]
