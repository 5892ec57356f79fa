"""The TCP ports on which something listens, as Linux lists them."""

import contextlib

LISTENING = "0A"


def listeners() -> list[tuple[int, str]]:
    """Each one's port, and its socket as /proc names it."""
    found = []
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as file:
            for line in file:
                _, address, _, state, _, _, _, _, _, inode, *_ = line.split()
                if state == LISTENING:
                    found.append((int(address.rpartition(":")[2], 16), f"socket:[{inode}]"))
    return found
