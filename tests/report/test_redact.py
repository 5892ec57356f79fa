import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.report.redact import redact

TAIL = "a1B2c3D4e5F6g7H8i9J0"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/Users/ada/src/a.py and /home/ada.l/b", "~/src/a.py and ~/b"),
        ("C:\\Users\\ada\\src", "~\\src"),
        ("file:///home/ada/x /root/.ssh", "file://~/x ~/.ssh"),
        ("projects/-Users-ada-src/1.jsonl", "projects/~-src/1.jsonl"),
        (f"x\nsk-proj-{TAIL}", "x\n[redacted]"),
        (f"ghp_{TAIL} hf_{TAIL} AKIA{'A1' * 8}", "[redacted] [redacted] [redacted]"),
        (f"Authorization: Bearer {TAIL}", "Authorization: Bearer [redacted]"),
        ("DB_PASSWORD=hunter", "DB_PASSWORD=[redacted]"),
        ('{"api_key": "plainwords"}', '{"api_key": "[redacted]"}'),
        (f"aws_secret_access_key = {TAIL}/+x", "aws_secret_access_key = [redacted]"),
        ("postgres://ada:pw@db/x", "postgres://ada:[redacted]@db/x"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabcd\n", "-----BEGIN RSA PRIVATE KEY-----\n[redacted]\n"),
        (f"\x1b[32mghp_{TAIL}\x1b[0m", "\x1b[32m[redacted]\x1b[0m"),
        ("DB_PASSWORD=Pa$$w0rd", "DB_PASSWORD=[redacted]"),
        ("password: opensesame", "password: [redacted]"),
        ("/maps?key=9f86d081884c7d659a2feaa0c55ad015&q=1", "/maps?key=[redacted]&q=1"),
        ("curl -u a:b localhost", "curl -u a:[redacted] localhost"),
        ("/c/Users/ada/x /mnt/c/Users/ada/y C:/Users/ada/z", "~/x ~/y ~/z"),
        (f"is {TAIL * 2}.", "is [redacted]."),
    ],
)
def test_secrets_go_from_text_and_from_a_calls_arguments(text, expected):
    assert redact(text) == expected
    assert json.loads(redact(json.dumps({"command": text}))) == {"command": expected}


@pytest.mark.parametrize(
    "text",
    [
        "token = next(tokens)",
        "max_tokens=4096",
        "commit 298fa07b0a13ed7f515a6fbc9c2fe7bc5af436a1",
        "src/home/page.tsx and task-notification-handler",
        "hf_hub_download_with_retries(name)",
        "http://127.0.0.1:8080/v1",
    ],
)
def test_ordinary_code_stays(text):
    assert redact(text) == text


@given(st.text(), st.sampled_from(" \n\t\"'=:("), st.text())
def test_a_key_goes_wherever_it_stands(before, gap, after):
    assert TAIL not in redact(f"{before}{gap}sk-{TAIL}{after}")
