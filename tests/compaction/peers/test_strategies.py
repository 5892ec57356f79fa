import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.compaction.engine import Resources, compact
from miniagent.compaction.peers import clearing, gemini_cli, kimi_code, opencode, shared
from miniagent.compaction.registry import make_policy
from miniagent.compaction.steps import summary_prompts
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Added, Compaction
from miniagent.history.fold import fold
from miniagent.history.messages import Message, Usage
from miniagent.history.rules import paired
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, bash, cli, job, prose, says, step, text_of, user

SYSTEM, TASK = Message(role="system", content="Be brief."), user("Fix the parser.")
NEWER = ["gemini-cli", "kimi-code", "learn-claude-code"]


def work(turns, size=400):
    return [m for n in range(turns) for m in step("read_file", f"{n} " + "word " * size, path=f"f{n}.py")]


def run(strategy, history, *, budget=8000, usage=None, reply="handoff", window=None, **tuning):
    """The messages after one compaction, and the prompts that it sent."""
    context, asked = fold(Added(message=message) for message in history), []
    context.usage = usage and Usage(prompt_tokens=usage)
    resources = Resources(budget, RequestCounter(Estimate()), Archive(write=False), window=window)
    resources = replace(resources, summarise=lambda prompt, limit: asked.append(prompt) or reply)
    for compaction in compact(context, make_policy(strategy, tuning), resources):
        context.apply(compaction)
    return context.messages, asked


def test_corecoder_summarises_the_task_away_and_shows_the_model_no_calls():
    history = [SYSTEM, TASK, *work(13, 300)]
    messages, (prompt,) = run("corecoder", history)
    assert messages == [SYSTEM, messages[1], messages[2], *history[-8:]]
    assert messages[1].content.endswith("handoff")
    assert "f0.py" not in prompt[-1].content


def test_corecoder_falls_back_on_paths_and_errors():
    history = [TASK, *step("bash", "KeyError in src/a.py", command="x"), *work(13, 300)]
    messages, _ = run("corecoder", history, reply=None)
    assert messages[0].content.endswith("Files: src/a.py\nErrors: KeyError in src/a.py")


def test_pi_never_compacts_a_small_window_until_it_is_scaled():
    history = [SYSTEM, TASK, *work(20)]
    assert run("pi", history) == (history, [])
    messages, asked = run("pi", history, scale="auto")
    assert len(asked) == 1
    assert messages[2:] == history[-4:]
    assert "Files only read:\nf0.py\nf1.py\nf10.py" in messages[1].content


def test_pi_at_the_end_of_a_run_waits_for_the_next_prompt():
    history = [TASK, *work(20)]
    settings = {"scale": "auto", "pi_moment": "end-of-run"}
    assert run("pi", history, **settings)[0] == history
    messages, _ = run("pi", [*history, says("Done."), user("Now the docs.")], **settings)
    assert TASK not in messages
    assert messages[-1] == user("Now the docs.")


@pytest.mark.parametrize("strategy", ["pi", "opencode", "codex", "kimi-code"])
def test_a_failed_summary_changes_nothing(strategy):
    history = [TASK, *work(20, 300)]
    messages, asked = run(strategy, history, reply=None, usage=8000, scale="auto")
    assert asked
    assert messages == history


def test_opencode_does_not_count_new_results_and_codex_does():
    history = [TASK, *work(2), *work(1, 5000)]
    assert run("opencode", history, usage=3903)[0] == history
    assert run("opencode", history, usage=3904)[1]
    assert run("codex", history, usage=3903)[1]


def test_opencode_keeps_a_tail_and_resumes():
    history = [TASK, *work(10)]
    messages, _ = run("opencode", history, usage=5000)
    assert shared.is_summary(messages[1])
    assert messages[2:-1] == history[-6:]
    assert messages[-1].synthetic


def test_prune_spares_a_single_prompt_and_the_last_two():
    first = [TASK, *work(200), says("Done.")]
    later = [user("Two."), *work(3), says("Done."), user("Three."), says("Done."), user("Four.")]
    settings = {"budget": 10**6, "prune": "true"}
    assert run("opencode", [*first, user("Two.")], **settings)[0][:-1] == first
    messages, _ = run("opencode", [*first, *later], **settings)
    assert [m.content == opencode.PRUNED for m in messages if m.role == "tool"] == [True] * 121 + [False] * 82
    assert run("opencode", [*first, *later], budget=10**6)[0] == [*first, *later]


def test_codex_keeps_the_newest_user_messages_then_the_handoff_then_the_incoming_prompt():
    history = [
        SYSTEM,
        user("old"),
        says("a"),
        user("x" * 400),
        *work(20),
        user("y" * 40),
        says("b"),
        user("new"),
    ]
    messages, (prompt,) = run("codex", history, codex_keep=12, window=4000)
    texts = ["Be brief.", "xxxx…98 tokens truncated…xxxx", "y" * 40, shared.SUMMARY + "handoff", "new"]
    assert [message.content for message in messages] == texts
    assert paired(prompt)
    assert prompt[0] == SYSTEM
    assert RequestCounter(Estimate()).count(prompt) <= 4000


def test_gemini_never_summarises_a_job_of_one_prompt_and_reviews_the_summary_of_several():
    one = [SYSTEM, TASK, *work(10)]
    assert run("gemini-cli", one, usage=7000) == (one, [])
    several = [*one, says("Done."), user("Now the docs."), *work(2)]
    assert run("gemini-cli", several, usage=3999) == (several, [])
    messages, (draft, review) = run("gemini-cli", several, usage=4000)
    assert [m.content for m in messages[1:3]] == [shared.SUMMARY + "handoff", "Understood."]
    assert messages[3:] == several[-5:]
    assert review[: len(draft)] == draft and review[-2].content == "handoff"
    assert run("gemini-cli", several, usage=4000, reply="longer " * 4000)[0] == several


def test_gemini_masks_old_results_only_when_that_frees_enough():
    def masked(turns):
        messages, _ = run(
            "gemini-cli", [TASK, *work(turns)], usage=1, gemini_protect=1100, gemini_mask_at_least=1400
        )
        return [m.content.startswith(gemini_cli.MASKED) for m in messages if m.role == "tool"]

    assert masked(5) == [False] * 5
    assert masked(6) == [True] * 3 + [False] * 3


def test_kimi_ignores_a_reserve_that_fills_the_window():
    lines = kimi_code.trigger(kimi_code.KimiSettings()).lines
    assert [lines(window, 0)["summarise"] for window in (8000, 40_960, 128_000, 10**6)] == [
        6800,
        34_816,
        78_000,
        850_000,
    ]


def test_kimi_keeps_the_oldest_and_newest_words_of_the_user_then_its_note():
    todo = step("TodoList", "ok", todos=[{"title": "Docs", "status": "pending"}])
    history = [SYSTEM, user("a" * 400), *todo, user("b" * 400), *work(1), user("c" * 40)]
    messages, _ = run("kimi-code", history, usage=6800, kimi_keep=20)
    assert [m.content for m in messages[1:5]] == ["a" * 8, kimi_code.LEFT_OUT, "b" * 32, "c" * 40]
    assert "handoff\n\nTo do:\n- Docs (pending)" in messages[5].content and "log-" in messages[5].content
    assert {m.role for m in messages[1:]} == {"user"}


def test_learn_claude_code_takes_its_steps_in_order():
    context = fold(Added(message=m) for m in [SYSTEM, TASK, *work(30), *work(1, 50_000)])
    resources = Resources(8000, RequestCounter(Estimate()), Archive(write=False))
    steps = compact(context, make_policy("learn-claude-code", {"learn_chars": 5000}), resources)
    assert [made.layer for made in steps] == ["persist", "snip", "micro", "summarise"]
    messages, asked = run("learn-claude-code", context.messages)
    assert not asked and len(messages[-1].content) < 2200 and messages[1] == TASK


def overflowing(project, strategy, refusals, *options):
    """A job whose fifth request is refused for its size, that many times."""
    (project / "notes").write_text(prose(20))
    refusal = Turn(status=400, body={"error": {"message": "the request exceeds the available context size"}})
    script = [*(bash(f"cat notes; echo {n}") for n in range(4)), *[refusal] * refusals, DONE]
    with FakeServer(script) as server:
        return job(server, "--strategy", strategy, "--budget", 60_000, *options), server


@pytest.mark.parametrize(("strategy", "kept"), [("pi", 2), ("kimi-code", 0), ("learn-claude-code", 3)])
def test_an_overflow_is_followed_by_a_summary_and_a_retry(project, strategy, kept):
    ran, server = overflowing(project, strategy, 1, "--set", "pi_keep=600")
    assert ran.code == 0 and "overflow" in [made.layer for made in ran.of(Compaction)]
    retried = server.requests[-1]
    assert (
        shared.SUMMARY in text_of(retried) and [m["role"] for m in retried["messages"]].count("tool") == kept
    )
    assert json.loads(cli("replay", ran.path, "--json").stdout)["totals"]["decisions"] == {"match": 6}


@pytest.mark.parametrize(("strategy", "requests"), [("pi", 6), ("learn-claude-code", 6), ("codex", 5)])
def test_a_peer_gives_up_when_its_retries_are_spent(project, strategy, requests):
    ran, server = overflowing(project, strategy, 3)
    assert ran.code == 1 and ran.events[-1].outgrown and len(server.requests) == requests


def test_the_choices_put_the_peers_last_and_say_that_they_are_faulty():
    with pytest.raises(MiniagentError, match=r"from ledger, layered, .*none; .*their faults: corecoder, "):
        make_policy("best")


def test_clear_options():
    history = [TASK, *step("bash", "kept " * 50, command="ls"), *work(6)]

    def cleared(**tuning):
        return [m.content == clearing.CLEARED for m in run("clear", history, **tuning)[0] if m.role == "tool"]

    assert not any(cleared())
    assert cleared(clear_trigger=100) == [True] * 4 + [False] * 3
    assert cleared(clear_trigger=100, clear_exempt="bash", clear_keep=5) == [False, True] + [False] * 5
    assert not any(cleared(clear_trigger=100, clear_at_least=5000))
    messages, _ = run("clear", history, clear_trigger=100, clear_inputs=True)
    assert [m.calls[0].arguments == "{}" for m in messages if m.calls] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("name", ["pi", "opencode", "codex", "clear", *NEWER])
def test_fixed_amounts_above_the_window_are_reported_until_scaled(name):
    resources = Resources(2400, RequestCounter(Estimate()), Archive(write=False))
    assert "scale=auto" in make_policy(name).warnings(resources)[0]
    scaled = make_policy(name, {"scale": "auto"})
    assert not scaled.warnings(resources)
    assert all(0 < line < 2400 for line in scaled.lines(resources).values())


@pytest.mark.parametrize("name", ["corecoder", "pi", "opencode", "codex", "snip", "micro", "clear", *NEWER])
@given(st.lists(st.sampled_from([-1, 1, 80, 900]), max_size=14), st.booleans())
def test_turn_by_turn_calls_stay_paired_and_recorded_settings_repeat_the_decisions(name, turns, force):
    policy = make_policy(name, {"scale": "auto", "prune": "yes", "snip_messages": "6", "clear_inputs": "1"})
    again = make_policy(name, json.loads(json.dumps(policy.tuning)))
    context = fold([Added(message=SYSTEM), Added(message=TASK)])
    resources = Resources(1500, RequestCounter(Estimate()), Archive(write=False))
    for size in turns:
        for message in work(1, size) if size > 0 else [says("Done."), user("And the next thing.")]:
            context.append(message)
        compactions = compact(context, policy, resources, force=force)
        assert compactions == compact(context, again, resources, force=force)
        for compaction in compactions:
            context.apply(compaction)
        assert paired(context.messages)
        assert context.messages[0] == SYSTEM


@pytest.mark.parametrize("data", [b"Keep\nall.", b"\xef\xbb\xbfKeep\r\nall.\r\n\r\n"])
def test_a_prompt_file_is_recorded_as_text(tmp_path, data):
    (file := tmp_path / "prompt.txt").write_bytes(data)
    tuning = make_policy("codex", {"prompt": f"@{file}"}).tuning
    file.unlink()
    _, (prompt,) = run("codex", [TASK, *work(20)], **tuning)
    assert prompt[-1].content == "Keep\nall."


@pytest.mark.parametrize(
    ("data", "cause"), [(b" \n", "empty"), (b"\xff\xfeK\0", "UTF-8"), (b"x" * 100_001, "limit")], ids=range(3)
)
def test_a_bad_prompt_file_is_refused(tmp_path, data, cause):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(MiniagentError, match=cause):
        make_policy("pi", {"prompt": f"@{tmp_path}/p"})


def test_prompts_by_name():
    assert summary_prompts.instruction("Claude_Code") == summary_prompts.PROMPTS["claude-code"]
    with pytest.raises(MiniagentError, match="gemini-cli"):
        make_policy("pi", {"prompt": "gemini"})


def briefing(size):
    return [message.model_copy(update={"origin": "briefing"}) for message in work(1, size)]


@pytest.mark.parametrize("strategy", ["pi", "codex", "opencode", "gemini-cli", "kimi-code"])
def test_a_peer_that_goes_by_usage_does_not_take_the_finders_reads_for_a_reply(strategy):
    history = [SYSTEM, TASK, *briefing(5000), *briefing(5000), shared.filler("", reply=True).message]
    _, asked = run(strategy, history)
    assert not asked


def test_results_before_the_finders_reads_are_added_to_the_last_usage():
    history = [SYSTEM, TASK, *work(1, 3000), *briefing(10)]
    _, asked = run("codex", history, usage=5000)
    assert asked
