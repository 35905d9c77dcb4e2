"""Tagged text in CoNLL-U, or in columns with the word first."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from l2s.core.errors import UserError
from l2s.core.reading import Reading
from l2s.core.streaming import Entry, Piece
from l2s.core.task import Example
from l2s.files import conllu
from l2s.files.blocks import Block, Line, paragraphs, passages, rewritten
from l2s.tasks.tagging import entities

_CONLLU_TAGS = ("upos", "xpos", "feats", "deprel")


class Sentence(NamedTuple):
    words: tuple[str, ...]
    columns: int = 2  # how many its file had; 2 for CoNLL-U


class TaggedFile:
    def __init__(self, path: Path, reading: Reading, column: str | None) -> None:
        self.path, self.reading, self.column = path, reading, column
        self.lines = list(reading.lines(path))
        self.is_conllu = conllu.is_conllu(path, self.lines)
        if self.is_conllu:
            self.width, self.blocks = 2, list(conllu.sentences(path, self.lines, reading))
        else:
            self.separator = (
                "\t" if any("\t" in line.strip(" \t") for _, line in self._token_lines(self.lines)) else " "
            )
            counts = Counter(len(self._cells(line)) for _, line in self._token_lines(self.lines))
            self.width = counts.most_common(1)[0][0] if counts else 1
            self.blocks = list(self._columns())

    def sentences(self) -> list[Sentence]:
        column = conllu.FORM if self.is_conllu or self._numbered() else 0
        return [Sentence(block.column(column), self.width) for block in self.blocks]

    def _numbered(self) -> bool:
        """Whether the first column only counts the words of each sentence."""
        if self.width < (3 if self.reading.labelled else 2) or all(
            len(block.rows) < 2 for block in self.blocks
        ):
            return False
        return all(row[0] == str(n) for block in self.blocks for n, row in enumerate(block.rows, 1))

    def examples(self) -> Iterator[Example]:
        if not self.reading.labelled or not self.blocks:
            yield from map(Example, self.sentences())
            return
        index = self._index(self.width)
        if not 0 < index < len(self.blocks[0].rows[0]):
            raise UserError(
                f"{self.path}, line {self.blocks[0].numbers[0]}: there are no tags. The file has "
                f"{self.width} column(s), separated by tabs or spaces, and the tags should be in column "
                f"{max(index + 1, 2)}."
            )
        missing = {"", "_"} if self.is_conllu and index != conllu.FEATS else {""}
        columns = [block.column(index) for block in self.blocks]
        counts = Counter(chain.from_iterable(columns))
        if counts.keys() == {"_"} and "_" not in missing:
            raise UserError(f"{self.path}, line {self.blocks[0].numbers[0]}: there are no tags, only _.")
        strays = entities.strays(counts)
        for sentence, block, tags in zip(self.sentences(), self.blocks, columns, strict=True):
            gaps = [number for number, tag in zip(block.numbers, tags, strict=True) if tag in missing]
            # Treebanks leave XPOS out for some words, so only a sentence without any lacks its tags.
            if gaps and (not self.is_conllu or index != conllu.XPOS or len(gaps) == len(tags)):
                self.reading.fault(self.path, gaps[0], f"the word has no tag in column {index + 1}")
            elif stray := next((tag for tag in tags if tag in strays), None):
                cause = f"the tag {stray!r} is not O, B-... or I-..., as nearly all others are"
                self.reading.fault(self.path, block.numbers[tags.index(stray)], cause)
            else:
                yield Example(sentence, tags)

    def pieces(self, fitted: Mapping[str, Any]) -> Iterator[Piece]:
        """The sentences to tag, each to be written back with its tags."""

        def as_columns(tags: Sequence[str]) -> dict[int, Sequence[str]]:
            if fitted["bio"] and self.column is None:
                raise UserError(
                    f"{self.path} is CoNLL-U, which has no column for entities. Give one word a line."
                )
            return {self._index(self.width): tags}

        if self.is_conllu:
            yield from conllu.pieces(
                self.path, self.lines, self.reading, lambda block: Sentence(block.column(1)), as_columns
            )
            return
        found = zip(self.sentences(), self.blocks, strict=True)
        for passage in passages(self.lines):
            if self._token_lines(passage):
                sentence, block = next(found)
                text = partial(self._filled, passage, block, fitted["columns"], {*fitted["tags"], "_"})
                yield Entry(sentence, text, len(block.rows))
            else:
                yield rewritten(passage, {})

    def _filled(
        self, lines: list[Line], own: Block, trained_widths: Sequence[int], known: Set[str], tags: list[str]
    ) -> str:
        if self.width > 1 and not {self.width, self.width + 1} & {*trained_widths}:
            raise UserError(
                f"{self.path} has {self.width} columns, and the run was trained on {trained_widths[-1]}. "
                "Give one word a line, with a blank line after each sentence."
            )
        has_tags = self.width > 1 and self.width in trained_widths
        index = self._index(self.width + (not has_tags))
        if (
            has_tags
            and self.separator == " "
            and not any(known & {*block.column(index)} for block in self.blocks)
        ):
            raise UserError(
                f"Column {index + 1} of {self.path} holds no tag that the run knows, so it looks like text. "
                "Give one word a line, with a blank line after each sentence."
            )
        separator = self.separator if self.width > 1 else "\t"
        changes = {
            number: separator.join([*cells[:index], tag, *cells[index + has_tags :]])
            for number, cells, tag in zip(own.numbers, own.rows, tags, strict=True)
        }
        return rewritten(lines, changes)

    def _index(self, width: int) -> int:
        """Where the tags are."""
        column = self.column and self.column.lower()
        if self.is_conllu:
            known = {name: conllu.COLUMNS.index(name) for name in _CONLLU_TAGS}
            known |= {str(index + 1): index for index in known.values()}
            if (column or "upos") not in known:
                raise UserError(
                    f"{self.path} is CoNLL-U, so column is one of {', '.join(_CONLLU_TAGS)}, not {column}."
                )
            return known[column or "upos"]
        if column and column.isdecimal():
            return int(column) - 1
        if column and self.reading.labelled and width > 2:
            raise UserError(f"{self.path} is not CoNLL-U, so column is a number, not {column}.")
        return width - 1

    def _cells(self, line: str) -> list[str]:
        if self.separator == "\t":
            return [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")]
        return re.split(" +", line.strip(" \t"))

    def _token_lines(self, lines: Sequence[Line]) -> list[Line]:
        return [line for line in lines if line[1].strip(" \t") and not line[1].startswith("-DOCSTART-")]

    def _columns(self) -> Iterator[Block]:
        for paragraph in paragraphs(
            (n, "" if line.startswith("-DOCSTART-") else line) for n, line in self.lines
        ):
            block = Block([number for number, _ in paragraph], [self._cells(line) for _, line in paragraph])
            for number, cells in zip(block.numbers, block.rows, strict=True):
                if len(cells) != self.width or not cells[0]:
                    cause = (
                        f"{len(cells)} column(s), where most lines have {self.width}"
                        if cells[0]
                        else "no word"
                    )
                    self.reading.fault(self.path, number, cause)
                    break
            else:
                if self.reading.fits(self.path, block.numbers[0], len(block.rows)):
                    yield block
