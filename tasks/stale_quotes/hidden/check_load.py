from unittest.mock import Mock

from quotes import quote
from replay import REQUESTS, supplier

counted = Mock(wraps=supplier)
for request in REQUESTS:
    quote(counted, *request)
assert counted.call_count <= 30, f"{counted.call_count} lookups: the supplier allows 30"
print("no check failed")
