"""Pairs of source and target: aligned files, TSV, CSV, JSON lines or M2."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from l2s.core.errors import UserError
from l2s.core.jsonl import read_objects
from l2s.core.reading import STDIN, Reading, extension, place
from l2s.core.splits import find_splits, splits_named
from l2s.tasks.text_edit.examples import feature_names, source_with, strings, target_field, target_from
from l2s.tasks.text_edit.m2 import read_m2
from l2s.tasks.text_edit.side_information import SideInformation
from l2s.tasks.text_edit.tables import one_line, read_table

Record = tuple[int, str, str]  # line, source, target

_SIDES = {"_x": "_y", ".src": ".tgt", ".source": ".target"}
_SIDE = re.compile(
    r"(.*)(_[xy]|\.src|\.tgt|\.source|\.target|\.(?:tgt|target|ref)\d+)((?:\.txt)?(?:\.gz)?)", re.IGNORECASE
)
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".tsv", ".tab", ".csv")
_M2 = ".m2"


def _side(path: Path) -> tuple[str, str]:
    """For an aligned file, the name that it shares with the others and the mark of its side; else blanks."""
    match = _SIDE.fullmatch(path.name)
    return (match[1].lower(), match[2].lower()) if match else ("", "")


def _holds_sources(path: Path) -> bool:
    side = _side(path)[1]
    return side in _SIDES if side else extension(path) in (*_JSON, *_TABLES, ".txt", "")


def find_files(folder: Path) -> dict[str, Path]:
    """The file to start reading each split from. M2 counts where a split has no other."""
    others = {split for path in folder.glob("[!.]*") if _holds_sources(path) for split in splits_named(path)}
    return find_splits(
        folder,
        lambda path: (
            others.isdisjoint(splits_named(path)) if extension(path) == _M2 else _holds_sources(path)
        ),
    )


def read_pairs(path: Path, reading: Reading, side: SideInformation) -> Iterator[Record]:
    """The pairs in a file, or in a file of sources and the files of targets beside it."""
    records = _aligned(path, reading) if _side(path)[1] else _records(path, reading, side)
    return (record for record in records if record[1].strip() or record[2].strip())


def read_sources(path: Path, reading: Reading, side: SideInformation) -> Iterator[tuple[int, str]]:
    """What to edit: each line, blank or not, or else the source of each pair."""
    if is_plain_text(path, reading, side):
        return reading.lines(path)
    return ((line, source) for line, source, _ in _records(path, reading, side))


def is_plain_text(path: Path, reading: Reading, side: SideInformation) -> bool:
    if extension(path) in (*_JSON, *_TABLES, _M2) or not side.optional:
        return False
    if reading.raw or _side(path)[1]:
        return True
    return not side and (path == STDIN or not _mostly_tabbed(path, reading))


def _records(path: Path, reading: Reading, side: SideInformation) -> Iterator[Record]:
    if extension(path) in _JSON:
        return _objects(path, reading)
    return read_m2(path, reading) if extension(path) == _M2 else read_table(path, reading, side)


def _mostly_tabbed(path: Path, reading: Reading) -> bool:
    """Whether a plain file is a table. A pipe can be read only once, so it is taken for text."""
    if not path.is_file():
        return False
    tabbed = ["\t" in line.lstrip() for _, line in reading.lines(path) if line.strip()]
    return len(tabbed) > 1 and 2 * sum(tabbed) > len(tabbed)


def _aligned(path: Path, reading: Reading) -> Iterator[Record]:
    name, side = _side(path)
    if side not in _SIDES:
        raise UserError(f"{path} holds targets. Name the file of sources, and this one is found beside it.")
    sources = [line for _, line in reading.lines(path)]
    beside = {other: _side(other)[1] for other in sorted(path.parent.iterdir()) if _side(other)[0] == name}
    partners = [other for other, mark in beside.items() if mark == _SIDES[side]]
    numbered = [other for other, mark in beside.items() if mark[-1:].isdigit()]
    if len(partners) > 1 or not partners + numbered:
        found = " and ".join(other.name for other in partners) or "none"
        raise UserError(
            f"The sources in {path} need one file of targets beside them, with {_SIDES[side]} in place of "
            f"{side} in its name. Found: {found}."
        )
    columns = []
    for partner in partners + numbered:
        columns.append(targets := [line.strip() for _, line in reading.lines(partner)])
        shared = min(len(sources), len(targets))
        if any(line.strip() for line in sources[shared:] + targets[shared:]):
            raise UserError(
                f"{path} has {len(sources)} lines and {partner} has {len(targets)}, so they are not aligned."
            )
    for line, (source, *references) in enumerate(zip(sources, *columns, strict=False), 1):
        yield line, source.strip(), target_from(references)


def _objects(path: Path, reading: Reading) -> Iterator[Record]:
    warned = False
    for line, record in read_objects(path, reading):
        source, targets = record.get("source"), strings(target_field(record))
        if (features := feature_names(record.get("features"))) is None and not warned:
            message = "%s: `features` is not a string or a list of strings, so it is not read."
            logging.getLogger("l2s").warning(message, place(path, line))
            warned = True
        if not isinstance(source, str):
            reading.fault(path, line, 'the object needs a string named "source"')
        elif not reading.labelled:
            yield line, source_with(source if reading.raw else one_line(source), features), ""
        elif not targets:
            reading.fault(path, line, 'the object needs a string named "target", or a list of them')
        else:
            references = [one_line(target).strip() for target in targets]
            yield line, source_with(one_line(source).strip(), features), target_from(references)
