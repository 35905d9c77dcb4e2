"""JSON lines."""

import json
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import numpy as np

from l2s.core.errors import UserError
from l2s.core.reading import Reading, place
from l2s.core.text import as_text


def read_objects(path: Path, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    """The object on each line that is not blank, with the line's number."""
    for number, line in reading.lines(path):
        if not line.strip():
            continue
        if number == 1 and (line.strip() == "{" or line.lstrip().startswith("[")):
            raise UserError(f"{place(path, 1)}: this must be JSON lines, with one whole object on each line.")
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            reading.fault(path, number, f"not JSON ({error.msg} at column {error.colno})")
            continue
        if isinstance(value, dict):
            yield number, value
        else:
            reading.fault(path, number, "expected a JSON object")


def read_records(path: Path, reading: Reading) -> Iterator[tuple[Any, Any]]:
    """The `input` and `target` of each line."""
    for number, record in read_objects(path, reading):
        if "input" not in record:
            reading.fault(path, number, 'the object has no "input"')
        elif reading.labelled and record.get("target") is None:
            reading.fault(path, number, 'the object has no "target"')
        else:
            yield record["input"], record.get("target")


def json_line(value: Any) -> str:
    """Arrays and sets become lists, and any other object its text."""
    return json.dumps(value, ensure_ascii=False, default=_for_json) + "\n"


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Set):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=as_text)
    return as_text(value)
