"""What a run takes over from an earlier one: its own flags on `--resume`, another's on `--init-from`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from l2s.errors import UserError
from l2s.registry import require_installed
from l2s.runs.config import PATH_FLAGS, Flags, Setup, read_config
from l2s.runs.store import RECORDED_FLAGS, Store
from l2s.runs.tensors import stored_checksum


def gather_flags(config: str | Path | None, given: Mapping[str, Any]) -> Flags:
    """The given flags, over the config file's, over those of the run that this one goes on from."""
    layers = [read_config(Path(config)) if config else {}, given]
    flags = _layered(layers)
    if flags.resume and not flags.out:
        raise UserError("--resume needs --out, the directory of the run.")
    if flags.resume and flags.out and Store(flags.out).record_file.exists():
        record = Store(earlier := flags.out).record()
        inherited = {name: record[name] for name in RECORDED_FLAGS} | record["given"]
    elif flags.resume and flags == Flags(resume=True, out=flags.out):
        raise UserError(f"There is no run to resume in {flags.out}. To start one, give the whole command.")
    elif flags.init_from:
        record = Store(earlier := flags.init_from).record()
        inherited = {"policy": record["policy"]}
    else:
        return flags
    if all(layer.get("task") is None for layer in layers):
        inherited["task"] = require_installed(record["task"], earlier)
    return _layered([inherited, *layers])


def _layered(layers: list[Mapping[str, Any]]) -> Flags:
    flags = Flags()
    for layer in layers:
        flags = flags.updated(layer)
    return flags


def run_record(setup: Setup, fingerprints: Mapping[str, str]) -> dict[str, Any]:
    """What run.json holds. `given` lets `--resume` do without the original command."""
    sources = {name: getattr(setup.flags, name) for name in PATH_FLAGS}
    paths = {
        name: str(Path(path).resolve()) for name, path in sources.items() if isinstance(path, str | Path)
    }
    earlier = {"init_from": setup.flags.init_from, "reference": setup.reference_run}
    models = {
        name: run and f"model {stored_checksum(Store(run).model_file)}" for name, run in earlier.items()
    }
    record = {
        **setup.record(),
        "data": fingerprints,
        "builds_on": models,
        "given": {**paths, "settings": setup.flags.settings},
    }
    stored: dict[str, Any] = json.loads(json.dumps(record, default=str))
    return stored


def require_same(store: Store, record: Mapping[str, Any]) -> None:
    """Refuse to resume under other settings or data."""
    then, now = store.record(), dict(record)
    for side in (then, now):  # files and runs may move, so they are compared by content
        del side["given"]
        side |= {name: model or side.get(name) for name, model in side.pop("builds_on", {}).items()}
    if differences := list(_differences(then, now, "")):
        raise UserError(f"Cannot resume {store.path}, because {'; '.join(differences)}.")


def _differences(then: Mapping[str, Any], now: Mapping[str, Any], group: str) -> Iterator[str]:
    for name in now | then if group == "data" else [name for name in now if name in then]:  # type: ignore[operator]
        old, new = then.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, name)
        elif old != new:
            yield f"{f'the {name} set' if group == 'data' else name} was {old!r} and is now {new!r}"
