import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.history.events import Added
from miniagent.report.redact import redacted
from miniagent.report.viewer import render
from miniagent.trace.importers import open_log
from tests.support import DONE, says, step, user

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
    assert redacted(text) == expected
    assert json.loads(redacted(json.dumps({"command": text}))) == {"command": expected}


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
    assert redacted(text) == text


@given(st.text(), st.sampled_from(" \n\t\"'=:("), st.text())
def test_a_key_goes_wherever_it_stands(before, gap, after):
    assert TAIL not in redacted(f"{before}{gap}sk-{TAIL}{after}")


FINDS = ["DB_PASSWORD={}", 'password = (\n  "{}"\n)', "postgres://ada:{}@db/x", '{{"api_key": "{}"}}']
values = st.text(string.ascii_letters + string.digits + "!#é", min_size=4, max_size=20).map("Zq7{}9".format)


@settings(max_examples=60, derandomize=True)
@given(values, st.sampled_from(FINDS), st.sampled_from(["", " ", "x", "\n", "'", "/"]), st.randoms())
def test_a_value_that_is_found_anywhere_is_hidden_everywhere(value, form, beside, chance):
    bare = f"{beside}{value}{beside}"
    messages = [
        *step("bash", form.format(value), command="cat .env"),
        *step("bash", bare, say=bare, command=f"curl {quote(value)} {bare}"),
        says().model_copy(update={"reasoning": bare}),
        user(bare),
    ]
    chance.shuffle(messages)
    log = [[Added(message=message, output=bare) for message in messages], {bare: [bare]}]
    assert "Zq7" not in str(redacted(log))


def test_a_page_has_no_repeat_of_a_value_and_keeps_its_roles(tmp_path):
    found = step("bash", "DB_PASSWORD=opensesame\nDB=postgres://app:user@db/x", command="cat .env")
    logs = []
    for name, messages in {
        "a": [user("Is it opensesame?"), DONE],
        "b": [user("Look."), *found, DONE],
    }.items():
        chat = [
            {"role": message.role.replace("tool", "user"), "content": message.content} for message in messages
        ]
        (tmp_path / name).write_text(json.dumps(chat))
        logs.append((name, open_log(tmp_path / name)))
    assert "opensesame" in render(logs)
    assert "opensesame" not in render(logs, redact=True)
    assert [event.message.role for event in redacted([Added(message=m) for m in (user("a"), *found)])] == [
        "user",
        "assistant",
        "tool",
    ]


HOMES = ["/home/{}", "/Users/{}", "/var/home/{}", "/export/home/{}", "C:\\Users\\{}", "c:/users/{}"]
HOMES += ["/mnt/c/Users/{}", "/System/Volumes/Data/Users/{}", "\\\\wsl$\\Ubuntu\\home\\{}"]
NAMES = ["zq", "zq.vx", "zq-vx", "Zq Vx", "zq vx", "Zq van Vx", "Zéq O'Vx", "zq@vx.org", "张zq"]
WRITINGS = [
    str,
    json.dumps,
    lambda path: json.dumps(path).replace("/", "\\/"),
    lambda path: quote(path, safe=""),
    lambda path: quote(path, safe="/:\\"),
    lambda path: path.replace(" ", "\\ "),
]


@settings(max_examples=500, derandomize=True)
@given(
    *map(st.sampled_from, (HOMES, NAMES, WRITINGS, ["", "cc -I", "-L", "file://", "PATH=/bin:", "?to=", "a"]))
)
def test_the_users_name_goes_from_every_form_of_a_home_path(home, name, written, before):
    if before == "a" and not home.startswith("/"):
        before = "a "
    path = home.format(name) + ("\\src" if "\\" in home else "/src")
    hidden = redacted(f"{before}{written(path)} stays").lower()
    assert "q" not in hidden
    assert "vx" not in hidden
    assert "src" in hidden
    assert hidden.endswith(" stays")


def test_a_name_that_one_path_shows_is_hidden_where_its_end_is_unclear():
    log = ["/home/ada king/x", "cd /home/ada king now", "projects/-home-ada-king-src", "/a/b/c/home/ada king"]
    assert redacted(log) == ["~/x", "cd ~ now", "projects/~-src", "/a/b~"]
    assert redacted({"cwd": "/home/ada king"}) == {"cwd": "~"}
    assert redacted("HOME=/Users/Ada King\nls ~ada/x") == "HOME=~\nls ~/x"
