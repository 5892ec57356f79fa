"""Print the tables of evidence kept, and redraw their plot: python -m tools.evidence [CORPUS]"""

import json
import subprocess
import sys
from statistics import fmean

from miniagent.cli.lab_shared import share
from miniagent.lab.needed import MOMENTS
from miniagent.lab.retention import COLUMNS
from tests.support import MINIAGENT, ROOT, SHARED

EVIDENCE = ("task", "user", "edit", "failure", "files", "details")
RUNS = [(8000, 150, True), (32000, 150, True), (2400, 150, False), (1800, 150, False), (8000, 0, False)]


def measure(corpus, budget, turns, baselines):
    strategies = "ledger,layered,layered-plain,truncate,mask,cliff" if baselines else "ledger"
    options = ["--budget", str(budget), "--turns", str(turns), "--strategy", strategies, "--part", "held-out"]
    command = [*MINIAGENT, "bench", "retention", corpus, "--json", *options]
    report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    scored = f"{report['outgrown']} held-out histories, {turns or 'all'} turns"
    print(f"\n| Budget {budget:,}, {scored} | {' | '.join(COLUMNS)} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, row in report["strategies"].items():
        shares = " | ".join(share(row[column]) for column in COLUMNS[:-1])
        print(f"| `{name}` | {shares} | {row['prefill']:.2f} |")
    for column in ("worst_prefill", "prefill_without_summaries", "prefill_untrimmed", "left_full"):
        print(column, {name: round(row[column] or 0, 2) for name, row in report["strategies"].items()})
    print_needed(report["strategies"])
    print(report["anchor_index"], flush=True)
    return report["strategies"]


def print_needed(rows):
    print(f"\n| Needed facts (conclusions) | {' | '.join(MOMENTS)} |")
    print("|---" * (len(MOMENTS) + 1) + "|")
    for name, row in rows.items():
        if row["needed"]:
            found = [row["needed"]["all"][moment] for moment in MOMENTS]
            shares = " | ".join(f"{share(one['facts'])} ({share(one['conclusion'])})" for one in found)
            print(f"| `{name}` | {shares} |")


def plot(rows):
    right = int(max(row["prefill"] for row in rows.values())) + 2

    def x(prefill):
        return round(70 + 540 * prefill / right)

    def y(kept):
        return round(300 - 540 * (kept - 0.5))

    def text(left, top, words, more='text-anchor="middle"'):
        return f'<text x="{left}" y="{top}" {more}>{words}</text>'

    parts = ['<rect width="640" height="360" rx="8" fill="#fff"/>']
    for kept in (0.5, 0.6, 0.7, 0.8, 0.9, 1):
        parts += [f'<path d="M70 {y(kept)}H610" stroke="#dfe1dd"/>', text(52, y(kept) + 4, f"{kept:.1f}")]
    parts += [text(x(prefill), 320, f"{prefill}×") for prefill in range(right + 1)]
    parts.append(text(340, 345, "prefill, against no compaction (less is better)"))
    parts.append(
        text(-165, 22, "evidence kept (mean of six columns)", 'text-anchor="middle" transform="rotate(-90)"')
    )
    for name, row in rows.items():
        left, high = x(row["prefill"]), y(fmean(row[column] for column in EVIDENCE))
        parts.append(f'<circle cx="{left}" cy="{high}" r="5" fill="#1f62b0"/>')
        parts.append(text(left + 9, high + 4, name, 'fill="#1f62b0"'))
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 360" '
    opening += 'font-family="sans-serif" font-size="12">'
    (ROOT / "docs/images/evidence.svg").write_text("\n".join([opening, *parts, "</svg>\n"]), "utf-8")


if __name__ == "__main__":
    corpus = sys.argv[1] if sys.argv[1:] else SHARED / "corpus/sessions"
    found = {run: measure(corpus, *run) for run in RUNS}
    plot(found[RUNS[0]])
