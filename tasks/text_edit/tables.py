"""Sources, targets and features in the columns of a TSV or CSV file."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from rapidfuzz.distance import Indel

from l2s.core.errors import UserError
from l2s.core.reading import Reading, extension, place
from l2s.tasks.text_edit.examples import Source, source_with, target_from
from l2s.tasks.text_edit.side_information import SideInformation

_Row = tuple[int, list[str]]
_Cells = Sequence[Sequence[str]]

_COLUMNS = {
    **dict.fromkeys(("src", "input", "text", "source text", "source_text"), "source"),
    **dict.fromkeys(("tgt", "trg", "output", "target text", "target_text"), "target"),
}
_NUMBERED = re.compile(r"(?:target|tgt|trg|reference|ref)[ _]?\d+")
_REFERENCE = "Reference"  # for each further numbered target; no name from a header has a capital
_LIKE_FEATURES = {"feature", "feats", "tag", "tags", "msd"}
_PAIR, _TRIPLE = ["source", "target"], ["source", "target", "features"]
_SAMPLE = 200  # rows that tell what a column holds


def one_line(text: str) -> str:
    return re.sub(r"\r\n|[\r\n]", " ", text)


def read_table(path: Path, reading: Reading, side: SideInformation) -> Iterator[tuple[int, str, str]]:
    """The line, source and target of each row but the header, blank ones included."""
    is_csv = extension(path) == ".csv"
    rows = (
        _csv_rows(path, reading)
        if is_csv
        else [(line, text.split("\t")) for line, text in reading.lines(path)]
    )
    filled = [(line, cells) for line, cells in rows if not _blank(cells)]
    header = _header(filled[0][1]) if filled else None
    for line, cells in filled:
        if _names_both(cells) and not _is(header, cells):
            raise UserError(f"{place(path, line)}: this header has other rows above it. Remove them.")
    if header:
        _check_header(header, place(path, filled[0][0]), reading)
    names = header or _unnamed([cells for _, cells in filled], path, reading, side)
    # Without a header, sources may come alone, and what follows a tab need not be complete.
    lenient = not (reading.labelled or header or is_csv or side)
    for line, cells in rows:
        if _blank(cells):
            yield line, "", ""
        elif _is(header, cells):
            continue
        elif lenient or (len(cells) >= len(names) and _blank(cells[len(names) :])):
            yield line, *_record(names, cells, reading.labelled)
        else:
            between = "commas or semicolons" if is_csv else "tabs"
            hint = " (text with one of those in it needs quotation marks)" * is_csv
            if not header and names == _PAIR and len(cells) == len(_TRIPLE):
                hint += (
                    "; if the third holds features, begin the file with the header source, target, features"
                )
            reading.fault(
                path,
                line,
                f"expected {len(names)} column(s) separated by {between}, found {len(cells)}{hint}",
            )


def _record(names: Sequence[str], cells: Sequence[str], labelled: bool) -> tuple[str, str]:
    named = list(zip(names, cells, strict=False))
    source, features = cells[names.index("source")], [cell for name, cell in named if name == "features"]
    if not labelled:
        return source_with(source, features), ""
    others = [cell.strip() for name, cell in named if name == _REFERENCE and cell.strip()]
    return source_with(source.strip(), features), target_from([cells[names.index("target")].strip(), *others])


def _check_header(header: Sequence[str], where: str, reading: Reading) -> None:
    if reading.labelled and "target" not in header:
        raise UserError(f"{where}: the header names no column `target`.")
    for name in sorted(_LIKE_FEATURES.intersection(header)) if "features" not in header else ():
        logging.getLogger("l2s").warning(
            "%s: the column `%s` is not read. For side information, name it `features`.", where, name
        )


def _unnamed(rows: _Cells, path: Path, reading: Reading, side: SideInformation) -> list[str]:
    """The columns of a table without a header."""
    is_csv, triples = extension(path) == ".csv", [cells for cells in rows if _fills(cells, 3)]
    has_three = 2 * len(triples) > len(rows) and (len(rows) > 1 or bool(side))
    if is_csv and not side:  # a third column may come from a comma in a sentence
        has_three = reading.labelled and len(triples) == len(rows) > 1
    if has_three:
        if reading.labelled and not side:
            _require_features(triples[:_SAMPLE], path)
        return _TRIPLE
    if reading.labelled:
        return _PAIR
    if side and (seconds := [Source("", cells[1]).features for cells in rows if _fills(cells, 2)]):
        if 2 * sum(not side.known.isdisjoint(features) for features in seconds) > len(seconds):
            return ["source", "features"]
        if not side.optional:
            raise UserError(
                f"{place(path, 1)}: this run was trained with features, so two columns are a source and its "
                f"features. But the second has values such as {' '.join(seconds[0])!r:.60}, which training "
                "never saw. Give source, target and features, or name the columns in a header."
            )
    # A lone row with a comma is more likely one source than a pair.
    alone = all(len(cells) == 1 for cells in rows) or (is_csv and len(rows) < 2)
    return ["source"] if alone else _PAIR


def _require_features(rows: _Cells, path: Path) -> None:
    """Refuse three columns that are rather an id and a pair, or a source and two references."""
    firsts = [cells[0].strip() for cells in rows]
    if len(set(firsts)) == len(rows) and all(first.isdigit() for first in firsts):
        doubt = "the first looks like an id"
    elif max(_likeness(rows, 0, 2), _likeness(rows, 1, 2)) > 0.5:
        doubt = "the third looks like the text of another"
    else:
        return
    raise UserError(
        f"{path} has three columns, which would be source, target and features, but {doubt}. Name them in a "
        "header: source and target, with features, id or (for a second reference) target2."
    )


def _likeness(rows: _Cells, first: int, second: int) -> float:
    return fmean(Indel.normalized_similarity(cells[first], cells[second]) for cells in rows[:_SAMPLE])


def _fills(cells: Sequence[str], count: int) -> bool:
    """Whether a row ends with its cell number `count`, apart from empty ones."""
    return len(cells) >= count and bool(cells[count - 1].strip()) and _blank(cells[count:])


def _blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def _names_both(cells: Iterable[str]) -> bool:
    return {"source", "target"} <= {cell.strip().lower() for cell in cells}


def _is(header: list[str] | None, cells: list[str]) -> bool:
    return header is not None and _header(cells) == header


def _header(cells: list[str]) -> list[str] | None:
    """The names of the columns, if the row is a header. The word "source" may also just be a source."""
    names = [_COLUMNS.get(name, name) for name in (cell.strip().lower() for cell in cells)]
    if names.count("source") != 1:
        return None
    for at in (at for at, name in enumerate(names) if _NUMBERED.fullmatch(name)):
        names[at] = _REFERENCE if "target" in names else "target"
    while not names[-1]:
        names.pop()
    others = set(names) - {"source"}
    return names if not others or others & {"target", "id", "features"} else None


def _csv_rows(path: Path, reading: Reading) -> list[_Row]:
    """The rows, by the delimiter that gives a header, or else two or three columns most often."""
    lines = [text + "\n" for _, text in reading.lines(path)]
    if lines and (hint := re.fullmatch(r"sep=(.)\n", lines[0])):
        return _parsed(path, lines, hint[1])[1:]
    pairs, triples = {}, {}
    for delimiter in ",;\t":
        rows = [cells for _, cells in _parsed(path, lines, delimiter, strict=False) if not _blank(cells)]
        if rows and (_header(rows[0]) or any(map(_names_both, rows[:_SAMPLE]))):
            return _parsed(path, lines, delimiter)
        pairs[delimiter] = [cells for cells in rows if len(cells) >= 2 and _blank(cells[2:])]
        if 2 * len(three := [cells for cells in rows if _fills(cells, 3)]) > len(rows) > 1:
            triples[delimiter] = three
    fits = {delimiter: len(rows) for delimiter, rows in pairs.items()}
    delimiter = max("\t,;", key=fits.__getitem__) if any(fits.values()) else ","
    if triples:
        # `go,went,V;PST` has two columns by semicolons, and `a, b;a, c` three by commas.
        other = max(triples, key=lambda each: _likeness(triples[each], 0, 1))
        if fits[delimiter] < len(triples[other]):
            return _parsed(path, lines, other)
        if _likeness(triples[other], 0, 1) > max(_likeness(pairs[delimiter], 0, 1), 0.5):
            raise UserError(
                f"{path} has three columns if {other!r} separates them, and two if {delimiter!r} does. "
                "Give it a first line such as `source,target,features`."
            )
    if fits[","] == fits[";"] > fits["\t"]:
        raise UserError(
            f"{path} has two columns whether commas or semicolons separate them. "
            "Give it a first line `source,target` or `source;target`."
        )
    return _parsed(path, lines, delimiter)


def _parsed(path: Path, lines: list[str], delimiter: str, strict: bool = True) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, [one_line(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{place(path, line)}: this is not CSV ({error}). Check its quotation marks."
        ) from None
    return rows
