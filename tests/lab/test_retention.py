import json

import pytest

from miniagent.history.fold import fold
from miniagent.history.messages import Message
from miniagent.lab import recurring
from miniagent.lab.judge import labels
from miniagent.lab.retention import Retention, first_turns
from miniagent.lab.simulate import Cache, FlatCounter, flat_counter, stand_in
from miniagent.tokens.estimate import Estimate
from miniagent.wire.chat import to_wire
from tests.support import cli, says, step, user

WORDS = FlatCounter(Estimate(lambda text: len(text.split())))
OLD = "return months.index(name)"


def history():
    """Turn 2 reads the source, 3 to 12 fill the context, and 13 edits from memory."""
    filler = [m for n in range(10) for m in step("bash", f"dir/f{n}.txt " + "word " * 100, command="ls")]
    return [
        Message(role="system", content="rule " * 5000),
        user("Fix the date parser."),
        says("Which one?"),
        user("The one in the dates module."),
        *step("read_file", OLD, path="src/dates.py"),
        *filler,
        *step("edit_file", "ok", path="src/dates.py", old_string=OLD, new_string=OLD + " + 1"),
        says("Done."),
    ]


def report(*strategies, budget=600, **options):
    bench = Retention(strategies, budget, WORDS, **options)
    bench.add("h", history())
    return bench.report()


def test_no_compaction_costs_one_and_shows_nothing():
    row = report("none")["strategies"]["none"]
    assert (row["prefill"], row["sendable"], row["task"], row["edit"]) == (1, 0, 0, 0)
    assert row["n"]["sendable"] == 6
    assert row["failure"] is None


def test_dropping_turns_loses_the_source_and_says_where():
    row = report("truncate", list_misses=["edit"])["strategies"]["truncate"]
    assert [row[name] for name in ("sendable", "task", "user", "edit", "files")] == [1, 1, 1, 0, 1]
    assert row["prefill"] > 2
    (miss,) = row["misses"]
    assert (miss["turn"], miss["about"], miss["missing"], miss["last_seen"]) == (13, "src/dates.py", [OLD], 2)


def test_nothing_is_scored_within_the_budget_or_the_turn_limit():
    for result in (report("truncate", budget=2000), report("truncate", turns=8)):
        assert result["outgrown"] == 0
        assert result["strategies"]["truncate"]["sendable"] is None


def test_summary_requests_count_and_are_labelled():
    result = report("codex", tuning={"codex_output": 10**6})
    row = result["strategies"]["codex"]
    assert result["summaries"] == "stand-in"
    assert row["summaries"] > 0
    assert row["prefill"] > row["prefill_without_summaries"]
    assert WORDS.text(stand_in(WORDS)([], 4096)) == 200


def test_prefill_is_what_follows_the_shared_prefix():
    cache = Cache(WORDS)
    for request, total in [(["a b"], 6), (["a b", "c d e"], 13), (["a b", "c x"], 18), (["z"], 23)]:
        cache.send([user(text) for text in request])
        assert cache.read == total


def test_a_cache_that_cannot_be_trimmed_rereads_everything_after_any_change():
    cache = Cache(WORDS, trimmable=False)
    for request, total in [(["a b"], 6), (["a b", "c d e"], 13), (["a b", "c x"], 25)]:
        cache.send([user(text) for text in request])
        assert cache.read == total


def test_labelled_facts_are_scored_at_a_chance_turn_and_straight_after_a_compaction(monkeypatch):
    messages = first_turns(history(), None)
    length = len(messages) - 3
    facts = [["source", 4, 0, len(OLD)], ["conclusion", length - 7, 0, 10], ["order", 0, 0, 7]]
    label = {"fingerprint": labels.fingerprint(messages[:length]), "boundary": length, "facts": facts}
    monkeypatch.setattr(labels, "_labels", lambda: [label | {"held_out": True}])
    needed = report("cliff", budget=800, tuning={"cliff_keep": 1})["strategies"]["cliff"]["needed"]
    assert needed["tuning"]["chance"]["n"] == 0
    assert needed["held_out"]["chance"]["conclusion"] == 1
    assert needed["held_out"]["worst"]["conclusion"] == 0
    assert needed["all"]["worst"]["facts"] == 2 / 3


def test_every_third_history_is_held_out_and_the_rest_are_for_tuning():
    scored = {}
    for part in ("held-out", "tuning"):
        bench = Retention(["truncate"], 600, WORDS, part=part)
        for name in "abcdef":
            bench.add(name, history())
        scored[part] = "".join(bench.report()["strategies"]["truncate"]["by_history"])
    assert scored == {"held-out": "cf", "tuning": "abde"}


def test_the_worst_prefill_and_the_room_that_a_compaction_leaves_are_reported():
    bench = Retention(["truncate"], 600, WORDS)
    bench.add("long", history())
    bench.add("short", history()[:-9])
    row = bench.report()["strategies"]["truncate"]
    assert row["worst_prefill"] == row["by_history"]["long"]["prefill"] > row["prefill"]
    assert 0.8 < row["left_full"] <= 1


def test_a_history_with_no_labels_has_no_needed_facts():
    assert report("truncate")["strategies"]["truncate"]["needed"] is None


def test_each_label_finds_its_history(shared):
    from miniagent.trace.importers import open_log

    for label in labels._labels()[::11]:
        trace = open_log(shared / f"corpus/sessions/{label['history']}.json.gz")
        boundary = labels.boundary_of(first_turns(fold(trace.events).history, None))
        assert all(fact.text for fact in boundary.facts)


def test_recurring_details_are_case_sensitive_substrings_and_need_three_pairs():
    past = [user("a/b.py raised KeyError at 10.0.0.1 with n_max=3")]
    assert recurring.recurring(past, [user("xa/b.pyc keyerror")]) == 0.25
    assert recurring.recurring([user("a/b.py KeyError")], past) is None
    assert [recurring.boundary(first, 20) for first in (5, 18, 19)] == [13, 18, None]


def test_anchor_index_takes_forty_of_a_type_from_the_start():
    text = " ".join(f"d/f{n}.py" for n in range(50)) + " KeyError" + " " * 400_000 + "TypeError"
    index = recurring.anchor_index([user(text)])
    assert [part in index for part in ("f39.py", "f40.py", "KeyError", "TypeError")] == [True, False] * 2


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([to_wire(message) for message in history()]))
    (tmp_path / "other.json").write_text('{"name": "not a log"}')
    return tmp_path


def test_the_command_reads_a_folder_once_and_reports_what_it_skips(folder, smol):
    arguments = (
        "bench",
        "retention",
        folder,
        folder / "log.json",
        "--budget",
        600,
        "--strategy",
        "Truncate, snip",
    )
    result = json.loads(cli(*arguments, "--json").stdout)
    assert (result["histories"], len(result["skipped"]), list(result["strategies"])) == (
        1,
        1,
        ["truncate", "snip"],
    )
    shown = cli(*arguments, "--misses", "edit")
    assert "turn 13: edit src/dates.py: 1 of 1 missing, seen in turn 2" in shown.stdout
    assert "SmolLM2" in shown.stdout
    assert "log.json" in shown.stderr
    assert max(len(line) for line in shown.stdout.splitlines() if "log.json" not in line) <= 80


@pytest.mark.parametrize(
    ("extra", "cause"),
    [(["--strategy", "nope"], "unknown strategy"), (["--set", "nope=1"], "unknown setting")],
)
def test_bad_options(folder, extra, cause, smol):
    result = cli("bench", "retention", folder, *extra)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_named_file_must_be_a_log(folder, smol):
    assert cli("bench", "retention", folder / "other.json", folder / "log.json").exit_code == 2


def test_a_real_history_is_scored_on_every_measure(shared, smol):
    from miniagent.trace.importers import open_log

    bench = Retention(["truncate"], 8000, flat_counter(None))
    bench.add("h", fold(open_log(shared / "corpus/sessions/codex--bostree-rust.json.gz").events).history)
    counts = bench.report()["strategies"]["truncate"]["n"]
    assert all(counts[name] for name in ("sendable", "edit", "failure", "files", "details", "recurring"))
