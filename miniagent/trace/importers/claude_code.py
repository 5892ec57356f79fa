"""Claude Code's session files, with the subagents inside them or in the folder beside them."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from miniagent.history.events import Sidechain
from miniagent.history.messages import Json
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.claude_code_lines import LineReader, blocks
from miniagent.trace.importers.log_file import PACKED_SUFFIXES, Source, read_source, unpacked_name

Lines = list[tuple[int, Json]]
SUMMARY = "This session is being continued from a previous conversation"


def recognise(source: Source) -> bool:
    return any(
        record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
        for record in source.records
    )


def read(source: Source, log: Builder) -> None:
    lines = source.numbered()
    chains = _chains(lines, log)
    main = chains.pop(None, [])
    if not any("message" in record for _, record in main):  # a subagent's own file
        main, chains = lines, {}
    sides = {
        chain[0][0]: log.sidechain(
            "subagent" if chain[0][1].get("isSidechain") else "abandoned branch", partial(_read, chain)
        )
        for chain in chains.values()
    }
    later = _subagent_files(source.path, log)
    _read(main, log, inline=sorted(sides.items(), reverse=True), timed=later)


def _chains(lines: Lines, log: Builder) -> dict[Any, Lines]:
    """The lines by conversation: None for the main one, else a key for each subagent and rewound branch."""
    parents, leaf = {}, None
    for record in log.lines(lines):
        if "uuid" in record and not record.get("isSidechain"):
            parents[record["uuid"]] = record.get("parentUuid") or record.get("logicalParentUuid")
            leaf = record["uuid"] if "message" in record else leaf
    # Parallel calls fork the tree too, so only a prompt off the way to the last message was rewound.
    spine = set()
    while leaf is not None and leaf not in spine:
        spine.add(leaf)
        leaf = parents.get(leaf)
    chains: dict[Any, Lines] = defaultdict(list)
    keys: dict[Any, Any] = {}
    for line, record in zip(lines, log.lines(lines), strict=True):
        uuid, parent = record.get("uuid"), record.get("parentUuid")
        if uuid is not None and uuid in keys and "message" in record:
            log.skip("repeated line")
            continue
        key = keys.get(parent)
        if record.get("isSidechain"):
            key = key or record.get("agentId") or uuid or "sidechain"
        elif uuid in spine:
            key = None
        elif parent in spine and parent in parents and _is_prompt(record):
            key = uuid
        if uuid is not None:
            keys[uuid] = key
        chains[key].append(line)
    return chains


def _is_prompt(record: Json) -> bool:
    if record.get("type") != "user" or record.get("isMeta") or record.get("isCompactSummary"):
        return False
    return all(block.get("type") != "tool_result" for block in blocks(record))


def _subagent_files(path: Path, log: Builder) -> list[tuple[str, Sidechain]]:
    """Each with the time that it started, latest first."""
    found = []
    folder = path.parent / unpacked_name(path).removesuffix(".jsonl") / "subagents"
    files = [file for packed in ("", *PACKED_SUFFIXES) for file in folder.glob(f"*.jsonl{packed}")]
    for file in sorted(files):
        if file.stat().st_size and (lines := read_source(file).numbered()):
            log.file = file
            side = log.sidechain(file.name.split(".")[0], partial(_read, lines))
            found.append((str(lines[0][1].get("timestamp", "")), side))
    log.file = None
    return sorted(found, key=lambda pair: pair[0], reverse=True)


def _read(
    lines: Lines,
    log: Builder,
    inline: list[tuple[int, Sidechain]] | None = None,
    timed: list[tuple[str, Sidechain]] | None = None,
) -> None:
    """Each sidechain is placed where it began: by its line's number, or by its time."""
    reader = LineReader([record for _, record in lines], log)
    for (number, _), record in zip(lines, log.lines(lines), strict=True):
        while inline and inline[-1][0] < number:
            log.items.append(inline.pop()[1])
        while timed and timed[-1][0] < str(record.get("timestamp", "")):
            log.items.append(timed.pop()[1])
        reader.take(record)
    log.items += [side for _, side in reversed([*(timed or ()), *(inline or ())])]
