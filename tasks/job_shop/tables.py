"""CSV tables with a header, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence

from l2s.tasks.job_shop.instance import LONGEST_TIME

Lines = Sequence[tuple[int, str]]

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_TITLE_LINES = 20  # how many may come before the header


class Fault(Exception):
    """What is wrong in a line of a file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line, self.cause = line, cause


class Table:
    """Columns are found by any of their names, whatever the case, spacing, `id` or unit in brackets."""

    def __init__(self, lines: Lines, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> None:
        for at, (number, line) in enumerate(lines[:_TITLE_LINES]):
            for self.delimiter in ",;\t|":
                self._header = [_plain(cell) for cell in _cells(line, self.delimiter)]
                found = {
                    column: [name for name in names if name in self._header]
                    for column, names in columns.items()
                }
                if all(found[column] for column in required):
                    for name in (names[0] for names in found.values() if names):
                        if self._header.count(name) > 1:
                            raise Fault(number, f"two columns could be the {name}: remove or rename one")
                    self._places = {
                        column: self._header.index(names[0]) for column, names in found.items() if names
                    }
                    self._lines = lines[at + 1 :]
                    return
        raise Fault(lines[0][0] if lines else 1, f"there is no header with the columns {', '.join(required)}")

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row that is not empty, with its line."""
        reader = csv.reader(
            (f"{line}\n" for _, line in self._lines),
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        read = 0
        try:
            for row in reader:
                number, read, cells = self._lines[read][0], reader.line_num, [cell.strip() for cell in row]
                if any(cells[len(self._header) :]):
                    raise Fault(
                        number, f"there are {len(cells)} cells, and the header has {len(self._header)}"
                    )
                if any(cells) and list(map(_plain, cells)) != self._header:
                    cells += [""] * len(self._header)
                    yield number, {column: cells[place] for column, place in self._places.items()}
        except csv.Error as error:
            raise Fault(self._lines[read][0], f"this is not valid CSV ({error})") from None

    def time(self, line: int, text: str, what: str) -> float:
        """A cell as a time. Where commas do not part the cells, one may be the decimal mark."""
        if re.fullmatch(rf"[1-9][0-9]{{0,2}}[{',.' if self.delimiter == ';' else ','}][0-9]{{3}}", text):
            raise Fault(
                line,
                f"the {what} {text!r} could have decimals or thousands: drop the mark, or add a 0",
            )
        return parse_time(line, text if self.delimiter == "," else text.replace(",", "."), what)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def parse_time(line: int, text: str, what: str = "time") -> float:
    if not is_number(text):
        raise Fault(line, f"the {what} {text[:40]!r} is not a number" if text else f"the {what} is missing")
    if not 0 <= (time := float(text)) <= LONGEST_TIME:
        raise Fault(
            line, f"the {what} {text[:40]} is {'negative' if time < 0 else f'above {LONGEST_TIME:g}'}"
        )
    return time


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _plain(name: str) -> str:
    bare = re.sub(r"[(\[].*[)\]]|[\W_]", "", name.casefold())
    return re.sub(r"(?<=.)(id|name|no|nr|number|index)$", "", bare)
