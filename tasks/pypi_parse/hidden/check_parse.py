from datetime import time

from parse import parse

for digits, microseconds in [("1", 100000), ("12", 120000), ("000345", 345)]:
    assert parse("{:%H:%M:%S.%f}", f"13:23:27.{digits}")[0] == time(13, 23, 27, microseconds)
assert parse("{:%H:%M:%S.%f}", "13:23:27.1234567") is None
assert parse("{user-id:d} {first-name}", "42 Ada").named == {"user-id": 42, "first-name": "Ada"}
assert parse("{a.b} {c[d]}", "1 2").named == {"a.b": "1", "c": {"d": "2"}}
print("no check failed")
