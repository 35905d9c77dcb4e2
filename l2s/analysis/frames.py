"""Runs and grids as pandas tables, and results.csv."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from l2s.analysis.cells import AXES, NO_REFERENCE
from l2s.analysis.manifest import FILE, Manifest
from l2s.config.settings import by_every_key
from l2s.core.errors import UserError
from l2s.core.reading import Reading
from l2s.files.store import Store
from l2s.runs.run import Run

Row = dict[str, Any]
Source = str | Path | Run

_SCORES = {"dev": "dev", "test": "test", "reference": "reference_dev"}  # results.json's name, and the prefix
_STATUSES = ("done", "failed", "unfinished")
_FIGURES = ("train_cpu_s", "policy_evaluations", "passes", "best_pass")
_TAKEN = re.compile(rf"(run|status|task|seed|error|pass|phase|{'|'.join(_FIGURES)}|(dev|test|set)_.*)")
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def load_results(*sources: Source) -> pd.DataFrame:
    """A row for each run of these grids, runs, or results.csv files, with the columns of results.csv."""
    if not sources:
        raise UserError("Name at least one grid, run or results file.")
    paths = [source.path if isinstance(source, Run) else Path(source) for source in sources]
    singles = [path for path in paths if Store(path).record_file.exists()]
    rows, parts = dict(zip(singles, _single_rows(singles), strict=True)), []
    for path in paths:
        if path in rows:
            parts.append(_frame([rows[path]]))
        elif (path / FILE).exists():
            parts.append(_frame([row | {"run": str(path / row["run"])} for row in grid_rows(path)]))
        elif path.is_file():
            parts.append(_read_csv(path))
        else:
            raise UserError(f"{path} is not a grid, a run or a results file.")
    results = pd.DataFrame([row for part in parts for row in part.to_dict("records")])
    settings = {name for part in parts for name in setting_columns(part)}
    order = sorted(results, key=lambda name: (name not in settings, name in (*_FIGURES, "error")))
    return results[order]


def load_curves(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each pass of each run of `results`: its settings, its scores on dev, and its cost so far."""
    rows = []
    for run in results.to_dict("records"):
        store = Store(Path(run["run"]))
        if run["status"] == "done" and not store.log_file.exists():
            raise UserError(f"There is no {store.log_file}. Curves need the runs, not only their results.")
        lines = store.log_file.read_text("utf-8").split("\n")[:-1] if store.log_file.exists() else []
        for event in map(json.loads, lines):  # a line that has no end yet is still being written
            if event["event"] == "pass":
                row = {name: run[name] for name in [*setting_columns(results), "seed"]}
                row |= {"pass": event["pass"], "phase": event["phase"]}
                row |= {f"dev_{name}": score for name, score in event["dev"].items()}
                row |= {"train_cpu_s": event["cpu_s"], "policy_evaluations": event["policy_evaluations"]}
                rows.append(row)
    if not rows:
        raise UserError("None of these runs has finished a pass.")
    curves = pd.DataFrame(rows)
    return curves[sorted(curves, key=lambda name: [*results, name].index(name))]


def setting_columns(results: pd.DataFrame) -> list[str]:
    """The columns that say which run a row is: all before the seed and the scores."""
    columns = []
    for name in results:
        if name == "seed" or name.startswith(("dev_", "test_")):
            break
        columns.append(name)
    return columns


def grid_rows(grid: Path) -> list[Row]:
    """A row for each run, with its directory given from the grid's."""
    manifest = Manifest.read(grid)
    return [
        _row(entry.run(seed), entry.settings, manifest.axes, seed)
        | _outcome(grid / entry.run(seed), manifest.metrics, entry.errors.get(seed))
        for entry in manifest.cells
        for seed in entry.seeds
    ]


def results_csv(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    columns, writer = _columns(rows), csv.writer(text, lineterminator="\n")
    writer.writerows([columns, *([_inert(row.get(name)) for name in columns] for row in rows)])
    return text.getvalue().encode(errors="backslashreplace")


def _inert(value: Any) -> Any:
    """Spreadsheets run text that looks like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = value.replace("\r", "\\r")
    return f"'{text}" if _FORMULA.match(text) else text


def _read_csv(path: Path) -> pd.DataFrame:
    def refusal(cause: str) -> UserError:
        return UserError(f"{path} is not a results file as `l2s grid` writes it, with commas: {cause}.")

    text = io.StringIO("\n".join(line for _, line in Reading().lines(path)))
    try:
        results = pd.read_csv(text, keep_default_na=False, na_values=[""]).rename(columns=str.strip)
    except ValueError as error:
        raise refusal(str(error).strip()) from None
    results, settings = results.dropna(how="all"), setting_columns(results)
    if not any(name.startswith(("dev_", "test_")) for name in results):
        raise refusal("its first line names no score, such as dev_loss or test_uas")
    if set(_FIGURES) & set(settings) or set(AXES) & set(results) - set(settings):
        raise refusal("the settings must come before the seed and the scores, and all else after them")
    if "status" in results and len(odd := results.index[~results["status"].isin(_STATUSES)]):
        raise refusal(f"row {odd[0] + 1} after the header is no run, since it has no status")

    def plain(value: Any) -> Any:
        return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value

    return results.map(plain)


def _single_rows(runs: Sequence[Path]) -> Iterator[Row]:
    """Runs that are no grid, with a column for each setting on which they differ."""
    records = [Store(run).record() for run in runs]
    settings: list[Row] = [
        {name: value for name, value in record.items() if name not in ("format", "data", "given", "settings")}
        | {name: value for name, value in by_every_key(record["settings"]).items() if "." not in name}
        | {"reference": record["reference"] or NO_REFERENCE}
        for record in records
    ]
    seeds = [each.pop("seed") for each in settings]
    known = dict.fromkeys(name for each in settings for name in each)
    varied = [name for name in known if len({str(each[name]) for each in settings if name in each}) > 1]
    for run, each, seed in zip(runs, settings, seeds, strict=True):
        yield _row(str(run), each, [name for name in varied if name != "task"], seed) | _outcome(
            run, [], None
        )


def _row(run: str, settings: Mapping[str, Any], axes: Sequence[str], seed: int) -> Row:
    row = {"run": run, "status": None, "task": settings["task"].removeprefix("class ")}
    for name in dict.fromkeys([*AXES, *axes]):
        value = settings.get(name)
        if name in settings and (value is None or isinstance(value, list | dict)):
            value = json.dumps(value)  # an empty place means that the setting does not apply
        row[f"set_{name}" if _TAKEN.fullmatch(name) else name] = value
    return row | {"seed": seed}


def _outcome(run: Path, first: Sequence[str], error: str | None) -> Row:
    if not (results := Store(run).results()):
        return {"status": "failed" if error else "unfinished", "error": error}
    row = {"status": "done"}
    for split, prefix in _SCORES.items():
        scores = results[split]
        row |= {f"{prefix}_{name}": scores[name] for name in [*first, *scores] if name in scores}
    return row | {name: results[name] for name in _FIGURES}


def _columns(rows: Sequence[Row]) -> list[str]:
    last = [*_FIGURES, "error"]
    return [*dict.fromkeys(name for row in rows for name in row if name not in last), *last]


def _frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_columns(rows))
