"""Pairs of source and target: two aligned files, TSV, CSV or JSON lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from l2s.core.errors import UserError
from l2s.core.jsonl import read_objects
from l2s.core.reading import STDIN, Reading, extension, place

Record = tuple[int, str, str]  # line, source, target
_Row = tuple[int, list[str]]

_SIDES = {"_x": "_y", ".src": ".tgt", ".source": ".target"}
_SIDE = re.compile(r"(.*)(_[xy]|\.src|\.tgt|\.source|\.target)((?:\.txt)?(?:\.gz)?)", re.IGNORECASE)
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".tsv", ".tab", ".csv")
_COLUMNS = {
    **dict.fromkeys(("src", "input", "text", "source text", "source_text"), "source"),
    **dict.fromkeys(("tgt", "trg", "output", "target text", "target_text"), "target"),
}


def _side(path: Path) -> tuple[str, str]:
    """For one of two aligned files, the name that they share and the mark of its side; otherwise blanks."""
    match = _SIDE.fullmatch(path.name)
    return (match[1].lower(), match[2].lower()) if match else ("", "")


def holds_sources(path: Path) -> bool:
    """Whether a file in a data folder is one to start reading from."""
    side = _side(path)[1]
    return side in _SIDES if side else extension(path) in (*_JSON, *_TABLES, ".txt", "")


def read_pairs(path: Path, reading: Reading) -> Iterator[Record]:
    """The pairs in a file, or in a file of sources and the file of targets beside it."""
    if _side(path)[1]:
        records = _aligned(path, reading)
    elif extension(path) in _JSON:
        records = _objects(path, reading)
    else:
        records = _table(path, reading)
    for line, source, target in records:
        if source.strip() or target.strip():
            yield line, source.strip(), target.strip()


def read_sources(path: Path, reading: Reading) -> Iterator[tuple[int, str]]:
    """What to edit: each line, blank or not, or else the source of each pair."""
    if extension(path) in _JSON:
        return ((line, source) for line, source, _ in _objects(path, reading))
    if extension(path) in _TABLES or (path != STDIN and not _side(path)[1] and _mostly_tabbed(path, reading)):
        return ((line, source) for line, source, _ in _table(path, reading))
    return reading.lines(path)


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
    partners = [other for other in sorted(path.parent.iterdir()) if _side(other) == (name, _SIDES[side])]
    if len(partners) != 1:
        found = " and ".join(other.name for other in partners) or "none"
        raise UserError(
            f"The sources in {path} need one file of targets beside them, with {_SIDES[side]} in place of "
            f"{side} in its name. Found: {found}."
        )
    targets = [line for _, line in reading.lines(partners[0])]
    shared = min(len(sources), len(targets))
    if any(line.strip() for line in sources[shared:] + targets[shared:]):
        raise UserError(
            f"{path} has {len(sources)} lines and {partners[0]} has {len(targets)}, so they are not aligned."
        )
    return zip(range(1, shared + 1), sources, targets, strict=False)


def _objects(path: Path, reading: Reading) -> Iterator[Record]:
    for line, record in read_objects(path, reading):
        needed = ("source", "target") if reading.labelled else ("source",)
        wrong = [key for key in needed if not isinstance(record.get(key), str)]
        if wrong:
            reading.fault(path, line, f'the object needs a string named "{wrong[0]}"')
        else:
            yield line, _one_line(record["source"]), _one_line(record["target"]) if reading.labelled else ""


def _one_line(text: str) -> str:
    return re.sub(r"\r\n|[\r\n]", " ", text)


def _table(path: Path, reading: Reading) -> Iterator[Record]:
    """A record for each row but the header, blank ones included."""
    is_csv = extension(path) == ".csv"
    rows = (
        _csv_rows(path, reading)
        if is_csv
        else [(line, text.split("\t")) for line, text in reading.lines(path)]
    )
    filled = [(line, cells) for line, cells in rows if not _blank(cells)]
    header = _header(filled[0][1]) if filled else None
    names = header or ["source", "target"]
    if reading.labelled and "target" not in names:
        raise UserError(f"{place(path, filled[0][0])}: the header names no column `target`.")
    # Without a header, sources may come alone. A lone row with a comma is more likely one than a pair.
    bare = not reading.labelled and not header
    if bare and is_csv and (len(filled) < 2 or all(len(cells) == 1 for _, cells in filled)):
        names = ["source"]
    for line, cells in rows:
        if _blank(cells):
            yield line, "", ""
        elif header and _header(cells) == header:
            continue
        elif {"source", "target"} <= {cell.strip().lower() for cell in cells}:
            raise UserError(f"{place(path, line)}: this header has other rows above it. Remove them.")
        elif bare and not is_csv:
            yield line, cells[0], ""
        elif len(cells) >= len(names) and _blank(cells[len(names) :]):
            yield line, cells[names.index("source")], cells[names.index("target")] if reading.labelled else ""
        else:
            between = "commas or semicolons" if is_csv else "tabs"
            hint = " (text with one of those in it needs quotation marks)" * is_csv
            reading.fault(
                path,
                line,
                f"expected {len(names)} column(s) separated by {between}, found {len(cells)}{hint}",
            )


def _blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def _header(cells: list[str]) -> list[str] | None:
    """The names of the columns, if the row is a header. The word "source" may also just be a source."""
    names = [_COLUMNS.get(name, name) for name in (cell.strip().lower() for cell in cells)]
    while names and not names[-1]:
        names.pop()
    others = set(names) - {"source"}
    return names if names.count("source") == 1 and (not others or others & {"target", "id"}) else None


def _csv_rows(path: Path, reading: Reading) -> list[_Row]:
    """The rows, by the delimiter that gives a header, or else two columns most often."""
    lines = [text + "\n" for _, text in reading.lines(path)]
    if lines and (hint := re.fullmatch(r"sep=(.)\n", lines[0])):
        return _parsed(path, lines, hint[1])[1:]
    fits = {}
    for delimiter in ",;\t":
        rows = [cells for _, cells in _parsed(path, lines, delimiter, strict=False) if not _blank(cells)]
        if rows and _header(rows[0]):
            return _parsed(path, lines, delimiter)
        fits[delimiter] = sum(len(cells) >= 2 and _blank(cells[2:]) for cells in rows)
    if fits[","] == fits[";"] > fits["\t"]:
        raise UserError(
            f"{path} has two columns whether commas or semicolons separate them. "
            "Give it a first line `source,target` or `source;target`."
        )
    delimiter = max("\t,;", key=fits.__getitem__) if any(fits.values()) else ","
    return _parsed(path, lines, delimiter)


def _parsed(path: Path, lines: list[str], delimiter: str, strict: bool = True) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, [_one_line(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{place(path, line)}: this is not CSV ({error}). Check its quotation marks."
        ) from None
    return rows
