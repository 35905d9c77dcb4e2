"""Lines of text from a file, and what to do about a broken record."""

import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG
from typing import Any

from l2s.core.errors import UserError
from l2s.formats.layout import Layout, Limits

Line = tuple[int, str]  # with its number, from 1

STDIN = Path("-")
IN_MEMORY = Path("<table>")  # stands for a table that was given in Python

_BLOCK = 1 << 15  # characters
_HEAD = 5000  # lines that show a file's layout
_NOT_TEXT = {
    ".xls .xlsx .xlsm .xlsb": "an Excel workbook. Save it as CSV in UTF-8",
    ".ods .numbers": "a spreadsheet. Save it as CSV in UTF-8",
    ".doc .docx .odt .pdf": "a document. Save its text as UTF-8",
    ".parquet .arrow .feather": "a Parquet or Arrow file. Export it as JSON lines, or load it in Python",
    ".zip .bz2 .xz .zst .tgz": "an archive. Unpack it",
}


class BrokenFile(UserError):
    """A fault in a file's layout, after which no more of it can be read."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{place(path, line)}: {cause}.")
        self.path, self.line, self.cause = path, line, cause

    def __reduce__(self) -> tuple[type, tuple[Path, int, str]]:
        return BrokenFile, (self.path, self.line, self.cause)


@dataclass
class Reading:
    """How files are to be read, and what was left out of them."""

    labelled: bool = True  # whether every record must have its target
    skip_bad: bool = False
    limits: Limits = field(default_factory=Limits)
    layout: Layout = field(default_factory=Layout)
    format: Any = None  # the Format of --input-format
    raw: bool = False  # whether the inputs are ordinary, untokenised text
    keep_columns: bool = False  # whether predictions are added to the input's own table
    trained_columns: str | None = None  # the --columns of the run's training, which hold where they fit
    out: Path | None = None  # where predictions go
    skipped: list[str] = field(default_factory=list)  # a message for each broken record
    applied: set[str] = field(default_factory=set)  # the fields of `layout` that a reader has used
    _warned: set[str] = field(default_factory=set)
    _peeked: dict[Path, tuple[list[Line], Iterator[Line]]] = field(default_factory=dict)

    def choose(self, formats: Mapping[str, Any], path: Path) -> Any:
        """The format that the user named, or the first of these that claims the file, or else the first."""
        claiming = (format for format in formats.values() if format.claims(path, self))
        return self.format or next(chain(claiming, formats.values()))

    # Lines

    def lines(self, path: Path, exact: bool = False) -> Iterator[Line]:
        """Numbered lines as they arrive. `-` is standard input.

        They come without their ends and byte order marks, unless `exact`.
        """
        lines = chain(*self._peeked.pop(path)) if path in self._peeked else self._read(path)
        return lines if exact else _bare(lines)

    def peek(self, path: Path) -> Iterator[Line]:
        """As `lines`, but a pipe's lines are kept to be read again."""
        if is_file(path):
            yield from self.lines(path)
            return
        seen, rest = self._peeked.setdefault(path, ([], self._read(path)))
        yield from _bare(seen.copy())
        for line in rest:
            seen.append(line)
            yield from _bare([line])

    def first_line(self, path: Path) -> str:
        """The first that is not blank."""
        return next((text for _, text in self.peek(path) if text.strip()), "")

    def head(self, path: Path, enough: Callable[[Sequence[Line]], object] | None = None) -> list[Line]:
        """The first lines. If a pipe's inputs await answers, only until there are `enough`."""
        is_waiting, lines = not self.labelled and is_live(path), []
        for line in islice(self.peek(path), _HEAD):
            lines.append(line)
            if is_waiting and enough and enough(lines):
                break
        return lines

    def _read(self, path: Path) -> Iterator[Line]:
        return chain.from_iterable(self._blocks(path))

    def _blocks(self, path: Path) -> Iterator[Iterable[Line]]:
        """A file is read and checked many lines at a time, and a pipe line by line."""
        limit, size, number = self.limits.max_line_length, _BLOCK * is_file(path), 1
        try:
            with ExitStack() as stack:
                text = _open(path, stack)
                while block := text.read(size) + text.readline(limit + 3):
                    lines = io.StringIO(block, newline="").readlines()
                    is_sound = max(map(len, lines)) <= limit and _is_utf8(block)
                    numbered, number = enumerate(lines, number), number + len(lines)
                    yield numbered if is_sound else (_checked(path, line, limit) for line in numbered)
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None

    # Faults

    def fault(self, path: Path, line: int, cause: str) -> None:
        """Report a broken record. If this returns, the reader leaves the record out and goes on."""
        message = f"{place(path, line)}: {cause}."
        if not self.skip_bad:
            raise UserError(message + (" --skip-bad leaves broken records out." if self.labelled else ""))
        self.skipped.append(message)

    def fits(self, path: Path, line: int, tokens: int) -> bool:
        """Whether an example is within the limit on tokens. If not, it is a broken record."""
        if path == IN_MEMORY or tokens <= (limit := self.limits.max_tokens):
            return True
        self.fault(
            path, line, f"{tokens} tokens, and the limit is {limit} (raise it with --set max_tokens=N)"
        )
        return False

    def warn(self, path: Path, line: int, message: str) -> None:
        """Each message is given once."""
        if message not in self._warned:
            self._warned.add(message)
            logging.getLogger("l2s").warning("Warning: %s: %s.", place(path, line), message)

    def keeps_columns(self) -> bool:
        """Whether to add predictions to the input's own table. A reader that asks must do so."""
        self.applied.add("keep_columns")
        return self.keep_columns

    def require_applied(self) -> None:
        """Fail if the reader ignored --keep-columns, --columns or another setting for tables."""
        if self.keep_columns and "keep_columns" not in self.applied:
            raise UserError("--keep-columns does not apply: the output is not the input's own table.")
        for name, value in vars(self.layout).items():
            if value is not None and name not in self.applied:
                flag = "--columns" if name == "columns" else name
                raise UserError(f"{flag} does not apply: the input is not read as a table.")


def is_file(path: Path) -> bool:
    """Whether it can be read twice."""
    return path != STDIN and path.is_file()


def is_live(path: Path) -> bool:
    """Whether a read may have to wait for a writer, as on a pipe or a terminal."""
    with suppress(OSError):
        return not S_ISREG((os.fstat(sys.stdin.fileno()) if path == STDIN else path.stat()).st_mode)
    return path == STDIN


def left_out(skipped: list[str]) -> str:
    return f"Left out {len(skipped)} broken record(s). The first: {skipped[0]}"


def place(path: Path, line: int) -> str:
    if path == IN_MEMORY:
        return f"Row {line} of the table"
    return f"{'standard input' if path == STDIN else path}, line {line}"


def extension(path: Path) -> str:
    """The lower-cased ending that names the format, `.gz` aside."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_csv(path: Path | None) -> bool:
    return path is not None and extension(path) == ".csv"


def _bare(lines: Iterable[Line]) -> Iterator[Line]:
    """Where files were joined, any line may begin with a byte order mark."""
    return ((number, text.rstrip("\r\n").removeprefix("\ufeff")) for number, text in lines)


def _open(path: Path, stack: ExitStack) -> io.TextIOWrapper:
    if path == STDIN:
        # Unbuffered: Python aborts at its exit if a thread is waiting in the buffer of `sys.stdin`.
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
        stack.callback(text.detach)
        return text
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return stack.enter_context(opener(path, "rt", encoding="utf-8", errors="surrogateescape", newline=""))


def _is_utf8(text: str) -> bool:
    # Bad bytes arrive as lone surrogates, so that the message can name their line. NULs mean UTF-16.
    return "\0" not in text and (text.isascii() or text.encode("utf-8", "ignore").decode() == text)


def _checked(path: Path, line: Line, limit: int) -> Line:
    number, text = line
    if len(text.strip("\ufeff\r\n")) > limit:
        raise UserError(
            f"{place(path, number)}: the line is longer than {limit} characters "
            "(raise the limit with --set max_line_length=N)."
        )
    if not _is_utf8(text):
        for kind in (kind for endings, kind in _NOT_TEXT.items() if extension(path) in endings.split()):
            raise UserError(f"{path} is {kind}.")
        advice = "Save the file as UTF-8; export a workbook, and unpack an archive"
        raise UserError(f"{place(path, number)}: the text is not UTF-8. {advice}.")
    return line
