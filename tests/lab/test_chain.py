import json

from miniagent.wire.chat import to_wire
from tests.support import cli, says, step, user


def test_boundaries_by_position(tmp_path):
    later = [m for n in range(7) for m in step("bash", f"d/f{n}.py", command="ls")]
    messages = [user("task"), says("ok"), user("go on"), *later]
    compactions = [
        {"index": 3, "tokens_before": 9, "summary": "d/f0.py and KeyError"},
        {"index": 15, "tokens_before": 9, "summary": None},
    ]
    log = tmp_path / "log.json"
    log.write_text(json.dumps({"messages": list(map(to_wire, messages)), "compactions": compactions}))
    result = json.loads(cli("bench", "chain", log, "--json").stdout)
    # The five requests hold the summary's two details and the results f0 to f3.
    assert result["positions"] == [
        {"position": 1, "n": 1, "unscorable": 0, "retention": 2 / 5, "without_summary": 1 / 4},
        {"position": 2, "n": 0, "unscorable": 1, "retention": None, "without_summary": None},
    ]
    assert "Unscorable, no readable summary: 1." in cli("bench", "chain", log).stdout
