"""A search's hits, grouped by file and definition. Whole groups are left out, and are named."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from miniagent.structure.code import language_of
from miniagent.structure.file_roles import ROLES, role_of
from miniagent.text.shorten import shorten
from miniagent.text.words import listed, plural
from miniagent.toolbox.access import Access
from miniagent.toolbox.file_lines import ROOM
from miniagent.toolbox.search_hits import Hit, Hits, Search, hits_in, search_in
from miniagent.toolbox.source_file import SourceFile

ROOM_FOR_BEST_PART = ROOM // 2  # characters. A search that finds too much is mostly noise
MOST_GROWTH, FREE_GROWTH = 1.5, 80  # a short output may grow by this factor, and these characters
MAX_PARSED_FILES, MAX_PARSED_BYTES = 50, 2 * 2**20
GROUP_LINES = 6  # after which a definition's further hits are a group of their own
MAX_WIDTH, MAX_NAME = 200, 80  # of a line in an output that is too long, and of a definition's name
NAMED_DEFINITIONS, NAMED_FILES, NAMED_FOLDERS = 4, 12, 5

_DECLARATION = re.compile(
    r"[\w\s()]*?\b(?:def|class|fn|func|function|struct|enum|trait|interface|type|var|const)\s+"
    r"(?:\(.*?\)\s*)?(\w+)"
    r"|\s*(?:public|private|protected|static)\b[^=(]*?(\w+)\("
)


class _Group(NamedTuple):
    definition: str  # empty outside any
    hits: list[Hit]
    defines: bool  # it declares the name that was sought, which is what most searches are for


def grouped_search(access: Access, command: str, output: str) -> str:
    """The output as it is, unless it surely is the hits of a search through source."""
    search = search_in(command) if output else None
    if search is None:
        return output
    access.secrets.notice_command(command)
    hits = hits_in(access, search, output)
    if hits is None or not any(map(language_of, hits.by_file)):
        return output
    groups = _groups_by_file(access, search, hits)
    if len(output) <= 2 * ROOM:
        rows = [row for path in hits.by_file for row in _rows(groups[path])]
        whole = "\n".join([*rows, *hits.complaints])
        if len(whole) <= ROOM:
            return whole if len(whole) <= MOST_GROWTH * len(output) + FREE_GROWTH else output
        if len(output) <= ROOM:
            return output
    return _best_part(groups, hits.complaints) or output


def _distance(path: str) -> int:
    """How far a file is from the project's own source."""
    return ROLES.index(role_of(PurePath(path)))


def _groups_by_file(access: Access, search: Search, hits: Hits) -> dict[str, list[_Group]]:
    """The most telling files come first. Only so many are parsed as can be shown."""
    patterns = [word for word in search.words if not word.startswith("-") and "/" not in word]
    sought = {word.lower() for word in re.findall(r"(?<!\\)\w{3,}", " ".join(patterns))}

    def rank(path: str) -> tuple[int, bool, int]:
        own = hits.by_file[path]
        return _distance(path), not any(_declares(hit, sought) for hit in own), -len(own)

    groups: dict[str, list[_Group]] = {}
    bytes_left = MAX_PARSED_BYTES
    for place, path in enumerate(sorted(sorted(hits.by_file), key=rank)):
        data = hits.data[path]
        is_parsed = bool(language_of(path)) and place < MAX_PARSED_FILES and len(data) <= bytes_left
        bytes_left -= len(data) if is_parsed else 0
        source = SourceFile(path, data if is_parsed else b"")
        groups[path] = _groups(access, source, hits.by_file[path], sought)
    return groups


def _declares(hit: Hit, sought: set[str]) -> bool:
    """A guess, which decides only what is shown first."""
    declared = _DECLARATION.match(hit.text[:MAX_WIDTH]) if hit.is_match else None
    return declared is not None and (declared[1] or declared[2]).lower() in sought


def _groups(access: Access, source: SourceFile, hits: Sequence[Hit], sought: set[str]) -> list[_Group]:
    holders = {
        line: each.qualified
        for each in source.definitions
        for line in range(source.with_comment(each), each.last + 1)
    }
    groups: list[_Group] = []
    for hit in hits:
        name, defines = holders.get(hit.number, ""), _declares(hit, sought)
        last = groups[-1] if groups and groups[-1].definition == name else None
        if last and (len(last.hits) < GROUP_LINES or _is_context_of(last.hits[-1], hit)):
            last.hits.append(hit)
            groups[-1] = last._replace(defines=last.defines or defines)
        else:
            groups.append(_Group(name, [hit], defines))
    return [_with_short_name(access, group) for group in groups]


def _is_context_of(before: Hit, hit: Hit) -> bool:
    return hit.number == before.number + 1 and not (before.is_match and hit.is_match)


def _with_short_name(access: Access, group: _Group) -> _Group:
    if len(group.definition) <= MAX_NAME:
        return group
    return group._replace(definition="…" + access.secrets.mask(group.definition)[-MAX_NAME:])


def _rows(groups: Sequence[_Group], width: int = ROOM) -> Iterator[str]:
    """Of one file. Every line has its number, and one that is cut is not written as a whole one is."""
    if path := groups[0].hits[0].path:
        yield f"[file: {path}]"
    definition, before = "", None
    for group in groups:
        is_blank = not any(hit.text.strip() for hit in group.hits)
        if group.definition != definition and not is_blank:
            definition, before = group.definition, None
            yield f"[in {definition}]" if definition else "[top level]"
        for hit in group.hits:
            if before and hit.number > before.number + 1 and not (before.is_match and hit.is_match):
                yield "--"
            if len(hit.text) > width:
                yield f"{hit.number} (cut):{shorten(hit.text, width)}"
            else:
                yield f"{hit.number}{':' if hit.is_match else '-'}{hit.text}"
            before = hit


def _best_part(groups: dict[str, list[_Group]], complaints: Sequence[str]) -> str:
    """Empty when no group fits, as when one match comes with hundreds of lines around it."""
    chosen = _choose(groups)
    if not chosen:
        return ""
    rows: list[str] = []
    for path, own in groups.items():
        if path in chosen:
            rows += _rows([own[at] for at in sorted(chosen[path])], MAX_WIDTH)
            rows += _left_out_of_file([group for at, group in enumerate(own) if at not in chosen[path]])
    counts = {path: _matches(own) for path, own in groups.items()}
    rows += _left_out_files({path: count for path, count in counts.items() if path not in chosen})
    shown = _matches([groups[path][at] for path in chosen for at in chosen[path]])
    total = f"{sum(counts.values()):,} matching lines in {plural(len(counts), 'file')}"
    advice = (
        "Search fewer files or for more exact words" if shown < sum(counts.values()) else "Long ones are cut"
    )
    return "\n".join([*rows, *complaints, f"[{shown:,} of {total} are shown. {advice}]"])


def _choose(groups: dict[str, list[_Group]]) -> dict[str, set[int]]:
    """Source before tests. Within each come declarations, then every file's first group, and so on."""
    ranked = sorted(
        (_distance(path), not group.defines, at, place, path)
        for place, (path, own) in enumerate(groups.items())
        for at, group in enumerate(own)
        if _matches([group])
    )
    chosen: dict[str, set[int]] = {}
    room = ROOM_FOR_BEST_PART
    for _, _, at, _, path in ranked:
        size = sum(len(row) + 1 for row in _rows([groups[path][at]], MAX_WIDTH))
        if size <= room:
            room -= size - (len(path) if path in chosen else 0)
            chosen.setdefault(path, set()).add(at)
        elif room < ROOM_FOR_BEST_PART // 4:
            break
    return chosen


def _matches(groups: Sequence[_Group]) -> int:
    return sum(hit.is_match for group in groups for hit in group.hits)


def _left_out_of_file(groups: Sequence[_Group]) -> list[str]:
    groups = [group for group in groups if _matches([group])]
    if not groups:
        return []
    places = dict.fromkeys(group.definition or f"line {group.hits[0].number}" for group in groups)
    return [f"[{_matches(groups):,} more here, at {listed(list(places), NAMED_DEFINITIONS)}]"]


def _left_out_files(counts: dict[str, int]) -> list[str]:
    """The first by name, and the rest by their folder at the top."""
    names = [f"{path} ({count:,})" for path, count in list(counts.items())[:NAMED_FILES]]
    folders = Counter(
        path.partition("/")[0] + "/" if "/" in path else "./" for path in list(counts)[NAMED_FILES:]
    )
    rest = [f"{plural(number, 'more file')} in {folder}" for folder, number in folders.items()]
    if len(rest) > NAMED_FOLDERS:
        rest[NAMED_FOLDERS:] = [f"{sum(list(folders.values())[NAMED_FOLDERS:]):,} elsewhere"]
    return [f"[not shown: {', '.join([*names, *rest])}]"] if counts else []
