"""What `Compactor.fit` costs a turn, tokenizing included: python -m tools.bench_fit [CORPUS]

It gives the mean processor time of a turn, with SmolLM2's tokenizer, over the corpus and over one long
history. That history repeats 200 of the corpus's heavier turns ten times, so the ratio of its last 200 turns
to its second 200 shows whether a turn's cost grows with the history. Much of the time is the tokenizer's,
since mlx-lm requires tokenizers 0.23, which is far slower than 1.0.
"""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

from miniagent import Compactor
from miniagent.history.fold import fold
from miniagent.lab import logs
from miniagent.lab.retention import first_turns
from miniagent.wire.chat import to_wire
from tests.support import SHARED, SMOL


def costs(history, budget):
    """Milliseconds of processor time for each turn."""
    compactor, messages, found = Compactor(budget, tokenizer=SMOL), [], []
    for message in history:
        if message.role == "assistant" and messages:
            start = time.process_time()
            compactor.fit(messages)
            found.append(1000 * (time.process_time() - start))
        messages.append(to_wire(message))
    return found


def long_history(histories):
    """The same 200 turns ten times over, each time with other text, so that only the length differs."""
    stretch = first_turns((message for history in histories for message in history), 200)
    repeated = islice(cycle(stretch), 10 * len(stretch))
    return [message.with_content(f"{message.content} {at}") for at, message in enumerate(repeated)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=SHARED / "corpus/sessions")
    parser.add_argument("--budget", type=int, nargs="*", default=[8000, 32000])
    parser.add_argument("--growth-only", action="store_true", help="leave out the mean over the corpus")
    options = parser.parse_args()
    opened = logs.read(logs.find([options.corpus]), print)
    histories = [first_turns(fold(trace.events).history, 150) for _, trace in opened]
    for budget in options.budget:
        if not options.growth_only:
            mean = fmean(cost for history in histories for cost in costs(history, budget))
            print(f"budget {budget:,}: corpus {mean:.1f} ms")
        found = costs(long_history(histories), budget)
        early, late = fmean(found[200:400]), fmean(found[-200:])
        print(f"budget {budget:,}: {early:.1f} ms at 200 turns, {late:.1f} at 2,000: {late / early:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MINIAGENT_HOME"] = scratch
        main()
