"""Print the estimator and budget tables of docs/results.md.

python tools/decisions.py TRACE [TOKENIZER...]

TRACE is an uncompacted run, such as traces/examples/scripted-none.jsonl.
"""

import sys
from pathlib import Path

from miniagent.compaction.peers.estimators import ESTIMATORS
from miniagent.lab.compare import Lab
from miniagent.lab.simulate import REFERENCE
from miniagent.tokens.estimate import cautious
from miniagent.tokens.load import load_ruler
from miniagent.trace.importers import open_log

SAMPLES = {
    "Chinese": (
        "模型不记得上一轮说过什么，所以每次请求都要把整段历史重新发一遍。测试日志一长，窗口很快就满了。"
        "如果直接删掉最早的几轮，刚读过的源码和那行关键的报错也会一起消失，模型只好凭印象去改，往往越改越错。"
        "因此，压缩之前先要量准：估得太少，请求会被服务器拒绝；估得太多，又白白浪费本来就不大的窗口。"
    ),
    "English": (
        "A model remembers nothing of the last turn, so each request sends the whole history again. One long "
        "test log fills a small window. Dropping the oldest turns also drops the source that was just read "
        "and the one line that names the failure, and the model then edits from memory. So measure first: "
        "guess too low and the server refuses the request, guess too high and part of the window is wasted."
    ),
    "code": '''def parse_span(text: str) -> tuple[int, int]:
    """Read "12-40" or "7" as a range of lines."""
    match = re.fullmatch(r"(\\d+)(?:-(\\d+))?", text.strip())
    if match is None:
        raise ValueError(f"bad span: {text!r}")
    first, last = int(match[1]), int(match[2] or match[1])
    if not 1 <= first <= last <= 100_000:
        raise ValueError(f"{first}-{last} is out of range")
    return first - 1, last
''',
}
STRATEGIES = ("truncate", "layered-plain", "layered", "ledger")
ITEMS = ("task", "user", "source", "failure", "edits")
BUDGETS = range(2400, 999, -200)


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def estimators(tokenizer: str) -> None:
    real = {name: load_ruler(tokenizer).text(text) for name, text in SAMPLES.items()}
    rows = [
        [name, *(f"{estimate(text) / real[sample] - 1:+.0%}" for sample, text in SAMPLES.items())]
        for name, estimate in (ESTIMATORS | {"miniagent": cautious}).items()
    ]
    table([f"Against {tokenizer}", *(f"{name} ({count} tokens)" for name, count in real.items())], rows)


def first_loss(lab: Lab, strategy: str, budget: int) -> str:
    """Each item with the turn at which it first goes, earliest first."""
    first: dict[str, str] = {}
    for turn in range(1, lab.turns + 1):
        result = lab.what_if(strategy, budget, turn)
        if not result["fits"]:
            first.setdefault("refused", f"refused {turn}")
            continue
        for name, row in zip(ITEMS, result["checklist"], strict=True):
            if row["missing"]:
                kept = row["of"] - len(row["missing"])
                partly = f" ({kept}/{row['of']} kept)" if kept else ""
                first.setdefault(name, f"{name} {turn}{partly}")
    return ", ".join(first.values()) or "nothing"


def main(trace: str, *tokenizers: str) -> None:
    for tokenizer in tokenizers or [REFERENCE]:
        estimators(tokenizer)
    lab = Lab(open_log(Path(trace)))
    rows = [[f"{budget:,}", *(first_loss(lab, name, budget) for name in STRATEGIES)] for budget in BUDGETS]
    table(["Budget", *STRATEGIES], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
