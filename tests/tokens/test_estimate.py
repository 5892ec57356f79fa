import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from miniagent.errors import MiniagentError
from miniagent.history.profile import Profile
from miniagent.tokens.counter import PARTS, RequestCounter
from miniagent.tokens.estimate import Estimate, at_least, cautious
from miniagent.tokens.load import load_ruler
from tests.support import ROOT, TOOLS, prose, says, step, user

SAMPLES = {
    "chinese": (ROOT / "tasks/chinese_amounts/workspace/规则.md").read_text("utf-8"),
    "code": (ROOT / "tests/tokens/code_sample.txt").read_text("utf-8"),
    "english": (ROOT / "LICENSE").read_text("utf-8"),
    "digits": " ".join(str(n**3) for n in range(300)),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_estimate_is_cautious(smol, name):
    real = smol.text(SAMPLES[name])
    assert at_least(SAMPLES[name]) <= real and 0.95 * real <= cautious(SAMPLES[name]) <= 1.5 * real


def test_usage_corrects_what_was_counted_and_never_lowers_new_text():
    counter, old, new = RequestCounter(Estimate()), [user(prose(50))], [says(prose(50, 1))]
    added = counter.count(old + new) - counter.count(old)
    counter.observe(old, 460)
    assert counter.count(old) == 460 and counter.count(old + new) == 460 + added


def test_tiktoken_counts_special_strings_as_text_and_is_no_exact_count(monkeypatch):
    ranks = {bytes([number]): number for number in range(256)}
    encoding = tiktoken.Encoding(
        "bytes", pat_str=r"\S+|\s+", mergeable_ranks=ranks, special_tokens={"<|end|>": 256}
    )
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: encoding)
    ruler = load_ruler("tiktoken:bytes")
    assert ruler.text("a <|end|>") == 9 and not ruler.spec.exact


@given(st.text(), st.text(), st.booleans())
def test_the_parts_sum_to_the_count(smol, asked, result, exact):
    messages = [
        user("").model_copy(update={"role": "system"}),
        user(asked),
        *step("bash", result, command="ls"),
    ]
    counter = RequestCounter(smol if exact else Estimate(), TOOLS, Profile(calls="json"))
    parts = counter.parts(messages)
    assert (
        tuple(parts) == PARTS and min(parts.values()) >= 0 and sum(parts.values()) == counter.count(messages)
    )


def test_a_folder_without_a_tokenizer_is_named(tmp_path):
    with pytest.raises(MiniagentError, match="no tokenizer"):
        load_ruler(str(tmp_path))
