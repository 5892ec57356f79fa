import os
import re
import time
from pathlib import Path

from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, job, prose, text_of

DAY = 86_400


def test_old_cut_text_is_pruned_and_comes_back_with_its_conversation(project, home):
    for number in range(6):
        (project / f"log{number}").write_text(prose(400, number))
    with FakeServer([*(bash(f"cat log{number}") for number in range(6)), DONE, DONE, DONE]) as server:
        first = job(server, "--budget", 2500)
        (archive,) = (home / "cut").iterdir()
        before = {path: path.read_text() for path in archive.glob("*.txt")}
        for path in archive.iterdir():
            os.utime(path, (time.time() - 31 * DAY,) * 2)
        job(server)
        assert list((home / "cut").iterdir()) == []
        Run(first.path, "-p", "Go on.", "--yes", "--budget", 8000, command="resume")
    pointers = set(map(Path, re.findall(rf"{archive}/[\w-]+\.txt", text_of(server.requests[-1]))))
    assert archive / "history.txt" in pointers
    for path in pointers | {path for path in before if path.name.startswith("out-")}:
        assert path.read_text().startswith(before[path])
