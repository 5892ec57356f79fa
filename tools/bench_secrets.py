"""How many secrets are masked, and how many ordinary lines are changed.

python -m tools.bench_secrets [--seed N] [--show] [FOLDER ...]

The standard library is always measured. Each FOLDER is measured as more ordinary source.
"""

import argparse
import sysconfig
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from miniagent.secrets import Secrets
from tools import secret_sets

SUFFIXES = (
    ".py",
    ".js",
    ".ts",
    ".go",
    ".rs",
    ".rb",
    ".sh",
    ".pm",
    ".h",
    ".toml",
    ".yaml",
    ".yml",
    ".cfg",
    ".md",
)
MAX_BYTES = 2**20


def sources(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        wanted = path.suffix in SUFFIXES and "site-packages" not in path.relative_to(folder).parts
        if wanted and path.is_file() and path.stat().st_size < MAX_BYTES:
            yield path.read_text(errors="replace")


def measure(name: str, texts: Iterable[str], show: bool) -> None:
    secrets, lines, changed, characters = Secrets(), 0, 0, 0
    start = time.process_time()
    for text in texts:
        characters += len(text)
        for line, masked in zip(text.split("\n"), secrets.mask(text).split("\n"), strict=True):
            lines += 1
            if line != masked:
                changed += 1
                if show:
                    print("  changed:", line.strip()[:130])
    speed = characters / 1e6 / (time.process_time() - start)
    print(
        f"{name}: {changed} of {lines:,} lines changed, {changed / lines * 1e4:.2f} in 10,000 "
        f"({speed:.1f} MB/s)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each miss and each changed line")
    options = parser.parse_args()
    cases, secrets = list(secret_sets.secrets(options.seed, rounds=20)), Secrets()
    missed = [
        text for text, value in cases if value[:8] in secrets.mask(text) or value[-6:] in secrets.mask(text)
    ]
    if options.show:
        print("\n".join(f"  missed: {text[:130]!r}" for text in missed))
    print(
        f"secrets: {len(cases) - len(missed):,} of {len(cases):,} masked, {1 - len(missed) / len(cases):.1%}"
    )
    measure("ordinary set", secret_sets.ORDINARY, options.show)
    for folder in (Path(sysconfig.get_path("stdlib")), *options.folders):
        measure(str(folder), sources(folder), options.show)


if __name__ == "__main__":
    main()
