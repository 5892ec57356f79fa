"""What `Compactor.fit` costs a turn, tokenizing included: python -m tools.bench_fit [CORPUS]"""

import os
import sys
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


def main(corpus=SHARED / "corpus/sessions"):
    opened = logs.read(logs.find([Path(corpus)]), print)
    histories = [first_turns(fold(trace.events).history, 150) for _, trace in opened]
    # The same 200 turns ten times over, each time with other text, so that only the length differs.
    stretch = first_turns((message for history in histories for message in history), 200)
    long = [
        m.with_content(f"{m.content} {at}") for at, m in enumerate(islice(cycle(stretch), 10 * len(stretch)))
    ]
    for budget in (8000, 32000):
        corpus_mean, found = (
            fmean(cost for history in histories for cost in costs(history, budget)),
            costs(long, budget),
        )
        first, last = fmean(found[200:400]), fmean(found[-200:])
        print(f"budget {budget:,}: corpus {corpus_mean:.1f} ms")
        print(f"  long history: turns 201-400 {first:.1f} ms, turns 1,801-2,000 {last:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MINIAGENT_HOME"] = scratch
        main(*sys.argv[1:])
