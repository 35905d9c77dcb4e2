"""CoNLL-U. Only the lines of words are parsed, so that all else can be written back as it was."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from l2s.formats.base import Entry, Piece
from l2s.formats.blocks import Block, composed, passages, rewritten
from l2s.formats.reading import Line, Reading, extension

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL = range(8)

_WIDTH = len(COLUMNS)
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword token or an empty node
_MULTIWORD = re.compile(r"(\d{1,9})-(\d{1,9})")
_COMMENT = re.compile(r"#.*[ =]|#(newdoc|newpar)?$")  # and not a word such as #rain
_FIRST_ROW = re.compile(r"(1|1-\d+|0\.1)(\t[^\t]*){9}")


class FirstWord(str):
    """Of a multiword token, such as `de` of `del`."""

    token: str
    size: int  # the token's words


def forms(block: Block) -> tuple[str, ...]:
    words = list(block.column(FORM))
    for at, size, token in block.tokens:
        if at + size <= len(words):
            words[at] = first = FirstWord(words[at])
            first.token, first.size = composed([token])[0], size
    return tuple(words)


def is_conllu(path: Path, reading: Reading) -> bool:
    """By its extension or its first row."""
    rows = (line.strip() for _, line in reading.peek(path) if line.strip() and not _COMMENT.match(line))
    return extension(path) == ".conllu" or bool(_FIRST_ROW.fullmatch(next(rows, "")))


def sentences(path: Path, lines: Iterable[Line], reading: Reading) -> Iterator[Block]:
    """The words of each sound sentence."""
    for passage in passages(lines):
        block = Block([], [])
        numbers, rows = block.numbers, block.rows
        for number, line in passage:
            if line[:1] == "#" or not line.strip(" \t"):
                continue
            cells = [cell.strip(" ") for cell in line.split("\t")] if " " in line else line.split("\t")
            while len(cells) > _WIDTH and not cells[-1]:
                cells.pop()
            if len(cells) != _WIDTH:
                reading.fault(
                    path, number, f"CoNLL-U has 10 columns separated by tabs, and this line has {len(cells)}"
                )
                break
            if cells[ID] == f"{len(rows) + 1}":
                numbers.append(number)
                rows.append(cells)
            elif (span := _MULTIWORD.fullmatch(cells[ID])) and int(span[2]) > int(span[1]):
                block.tokens.append((len(rows), int(span[2]) - int(span[1]) + 1, cells[FORM]))
            elif not _NOT_A_WORD.fullmatch(cells[ID]):
                hint = " (is a blank line missing before it?)" * (cells[ID] == "1")
                reading.fault(
                    path, number, f"the ID should be {len(block.rows) + 1}, not {cells[ID]!r}{hint}"
                )
                break
        else:
            if block.rows and reading.fits(path, block.numbers[0], len(block.rows)):
                yield block


def pieces(
    path: Path,
    reading: Reading,
    as_input: Callable[[Block], Any],
    as_columns: Callable[[Any], Mapping[int, Sequence[object]]],
) -> Iterator[Piece]:
    """Each sentence as an input, to be written back with the columns that its output fills."""

    def text(passage: list[Line], block: Block, output: Any) -> str:
        return _filled(passage, block, as_columns(output))

    for passage in passages(reading.lines(path)):
        if block := next(sentences(path, passage, reading), None):
            yield Entry(as_input(block), partial(text, passage, block), len(block.rows))
        else:
            yield _filled(passage, Block([], []), {})


def _filled(passage: Sequence[Line], block: Block, columns: Mapping[int, Sequence[object]]) -> str:
    changes = {}
    for word, (number, row) in enumerate(zip(block.numbers, block.rows, strict=True)):
        cells = row.copy()
        for index, column in columns.items():
            cells[index] = str(column[word])
        changes[number] = "\t".join(cells)
    return rewritten(passage, changes) + "\n" * bool(passage[-1][1].strip())
