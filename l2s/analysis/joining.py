"""Joins runs into one table, in which whatever differs between them is a column."""

import hashlib
import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from l2s.analysis.results_file import Row
from l2s.analysis.sources import Found, column_name, shown_value

_Column = list[Any]  # a value for each run; None where it does not apply


def joined(runs: Sequence[Found]) -> list[Row]:
    """A row for each run, but only one for the same seed of the same cell."""
    shown = dict.fromkeys(axis for found in runs for axis in found.axes)
    columns = {column_name(axis): [shown_value(found, axis) for found in runs] for axis in shown}
    cells = _cells(runs, columns)
    for key in _hidden_keys(runs, shown):
        values = [json.dumps(found.settings[key]) if key in found.settings else None for found in runs]
        if _varies_within(cells, values) or _tells_sources_apart(runs, values):
            columns[column_name(key)] = [shown_value(found, key) for found in runs]
    columns |= dict(_data_column(runs)) | dict(_teacher_column(runs))
    columns |= dict(_code_columns(runs, _cells(runs, columns)))
    columns |= dict(_source_column(runs, _cells(runs, columns)))
    rows: dict[Hashable, Row] = {}
    for at, (found, cell) in enumerate(zip(runs, _cells(runs, columns), strict=True)):
        place = (cell, found.outcome["seed"]) if "seed" in found.outcome else at
        if place not in rows or rows[place].get("status") != "done" == found.outcome.get("status"):
            row = {} if found.run is None else {"run": found.run}
            row |= {"status": found.outcome["status"]} if "status" in found.outcome else {}
            rows[place] = row | {name: column[at] for name, column in columns.items()} | found.outcome
    return list(rows.values())


def _cells(runs: Sequence[Found], columns: dict[str, _Column]) -> list[Hashable]:
    return [tuple(column[at] for column in columns.values()) for at in range(len(runs))]


def _hidden_keys(runs: Sequence[Found], shown: Collection[str]) -> Iterator[str]:
    """One key for each setting that has no column yet: the bare one, unless another part has taken it."""
    named = {axis.rpartition(".")[2] for axis in shown}
    for key in dict.fromkeys(key for found in runs for key in found.settings if key not in shown):
        bare, having = key.rpartition(".")[2], (found.settings for found in runs if key in found.settings)
        if bare not in named if key == bare else any(own.get(bare, own[key]) != own[key] for own in having):
            yield key


def _varies_within(groups: Sequence[Hashable], values: Sequence[Hashable]) -> bool:
    """Whether some runs of one group have different values. None is no value."""
    seen = defaultdict(set)
    for group, value in zip(groups, values, strict=True):
        if value is not None:
            seen[group].add(value)
    return any(len(own) > 1 for own in seen.values())


def _tells_sources_apart(runs: Sequence[Found], values: _Column) -> bool:
    seen = defaultdict(set)
    for found, value in zip(runs, values, strict=True):
        if value is not None:
            seen[found.source].add(value)
    return any(one.isdisjoint(other) for one, other in itertools.combinations(seen.values(), 2))


def _data_column(runs: Sequence[Found]) -> Iterator[tuple[str, _Column]]:
    """The data is an axis unless the task, its options and the limit account for the differences."""

    def explained_by(found: Found, split: str) -> str:
        record = found.record
        limit = record.get("limit") if split not in ("dev", "test") else None
        given = {name: path for name, path in record.get("given", {}).items() if name in ("data", "train")}
        options = None if given else record.get("settings", {}).get("task")
        return json.dumps([record.get("task"), limit, options])

    def fingerprint(found: Found, split: str) -> str | None:
        return found.record["data"].get(split, "absent") if "task" in found.record else None

    splits = [
        split
        for split in ("train", "dev", "test", "demonstrations")
        if _varies_within([explained_by(f, split) for f in runs], [fingerprint(f, split) for f in runs])
    ]
    if splits:
        labels: dict[str, str] = {}
        column = []
        for found in runs:
            given, digest = found.record.get("given", {}), _short([fingerprint(found, s) for s in splits])
            name = Path(given.get(splits[0]) or given.get("data") or "").name
            column.append(labels.setdefault(digest, f"{name} {digest}".strip()))
        yield "data", column


def _teacher_column(runs: Sequence[Found]) -> Iterator[tuple[str, _Column]]:
    """A run that taught others may have been trained again in the same place."""
    models = [found.record.get("builds_on", {}).get("reference") for found in runs]
    if _varies_within([found.settings.get("reference") for found in runs], models):
        yield "teacher", models


def _code_columns(runs: Sequence[Found], cells: Sequence[Hashable]) -> Iterator[tuple[str, _Column]]:
    """A column for each plugin of which there are several versions under one name."""
    plugins = [found.record.get("plugins", {}) for found in runs]
    comparable = len({own["python"] for own in plugins if own}) == 1  # as bytecode
    for part in dict.fromkeys(["task", *(part for own in plugins for part in own.get("code", ()))]):
        names: Sequence[Hashable] = [found.settings.get(part) for found in runs]
        versions = _versions([own.get("code", {}).get(part) if comparable else None for own in plugins])
        if part == "task" and not _varies_within(names, versions):
            behaviours = [own.get("behaviour") and {"values": own["behaviour"]} for own in plugins]
            names, versions = cells, _versions(behaviours)
        if _varies_within(names, versions):
            known = {name for name, version in zip(names, versions, strict=True) if version}
            pairs = zip(names, versions, strict=True)
            yield f"{part}_code", [own or ("unknown" if name in known else None) for name, own in pairs]


def _versions(digests: Sequence[Any]) -> _Column:
    """A label for each run's digests. Values that not all have, such as a cache, are left out."""
    shared = [set(own["values"]) for own in digests if own]
    names = sorted(set.intersection(*shared)) if shared else []
    return [
        _short([own.get("functions"), [own["values"][n] for n in names]]) if own else None for own in digests
    ]


def _source_column(runs: Sequence[Found], cells: Sequence[Hashable]) -> Iterator[tuple[str, _Column]]:
    """A results file away from its grid may differ in anything, so it shares no cell with another source."""

    def scores(found: Found) -> str:
        scored = (name for name in found.outcome if name.startswith(("seed", "dev_", "test_")))
        return str({name: f"{found.outcome[name]:.9g}" for name in sorted(scored) if _is_number(found, name)})

    distinct: dict[Hashable, dict[str, Found]] = defaultdict(dict)
    for found, cell in zip(runs, cells, strict=True):
        distinct[cell].setdefault(scores(found), found)
    for own in distinct.values():
        if len({found.source for found in own.values()}) > 1 and not all(f.record for f in own.values()):
            yield "source", [str(found.source) for found in runs]
            return


def _is_number(found: Found, name: str) -> bool:
    value = found.outcome[name]
    return isinstance(value, int | float) and value == value


def _short(value: Any) -> str:
    """Six hexadecimal digits. The sign keeps a spreadsheet from reading a number."""
    return "#" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:6]
