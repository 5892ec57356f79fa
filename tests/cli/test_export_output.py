import json

import pytest

from tests.support import cli

TRACE = "traces/examples/scripted-ledger.jsonl"


@pytest.mark.parametrize("format", ["json", "messages", "atif"])
def test_an_export_replaces_an_export_and_no_other_file(project, format):
    log = json.dumps([{"role": "user", "content": "Another agent's only log."}], indent=2) + "\n"
    (project / "log.json").write_text(log)
    refused = cli("export", TRACE, "--format", format, "-o", "log.json")
    assert refused.exit_code == 2
    assert (project / "log.json").read_text() == log
    assert cli("export", TRACE, "--format", format, "-o", "out.json").exit_code == 0
    assert cli("export", TRACE, "--format", format, "-o", "out.json").exit_code == 0
