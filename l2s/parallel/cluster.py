"""Starts a Ray that keeps to this machine, or joins a cluster."""

import faulthandler
import json
import logging
import os
import secrets
import shutil
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._common.utils import get_system_memory
from ray._private import ray_constants

from l2s.core.errors import UserError
from l2s.host.randomness import random_state_kept

_TOKEN = secrets.token_hex(32)  # Ray keeps the first token that a process sees
_LEAST_STORE_BYTES = 512 << 20
_MOST_STORE_BYTES = (2 if sys.platform == "darwin" else 4) << 30  # on macOS, Ray refuses more
_GPU = 10_000  # the units in which Ray counts one
_LONGEST_FOLDER = 24  # Ray's sockets lie 80 characters below it, and their paths end at 104
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_head: ContextVar[Callable[[], str] | None] = ContextVar("head", default=None)  # it waits for the address


@contextmanager
def starting(address: str | None, workers: int, threads: int, device: str = "cpu") -> Iterator[None]:
    """Starts in the background the Ray of its own that `connected` will need within the block, if any."""
    if address or ray.is_initialized() or _head.get():
        yield
        return
    _require_cores(workers)
    with _own(workers * threads, _gpus(device)) as head:
        token = _head.set(head)
        try:
            yield
        finally:
            _head.reset(token)


@contextmanager
def connected(address: str | None, workers: int, threads: int, device: str = "cpu") -> Iterator[bool]:
    """A Ray with room for the workers, and whether it is our own. One that the caller has started is used."""
    own = not address and not ray.is_initialized()
    with starting(address, workers, threads, device), ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(_crash_handlers_kept())
            stack.callback(ray.shutdown)
            _join(head() if own and (head := _head.get()) else str(address))
        elif address not in (None, "auto", present := ray.get_runtime_context().gcs_address):
            raise UserError(
                f"This process is connected to the Ray at {present}, so it cannot join {address}."
            )
        _require_room(workers, threads)
        yield own


def store_size() -> int:
    """The cap of the object store, which takes memory only as it fills. What does not fit goes to disk."""
    shared = shutil.disk_usage("/dev/shm").free if sys.platform == "linux" else _MOST_STORE_BYTES
    # Ray keeps a store that exceeds shared memory on disk. That is better only than a tiny one.
    shared = max(int(0.9 * shared), _LEAST_STORE_BYTES)
    return min(shared, get_system_memory() // 4, _MOST_STORE_BYTES)


def reservation(workers: int, threads: int, device: str, gpus: float | None = None) -> dict[str, Any]:
    """An actor's options. On `cuda` it takes that share of a GPU, or by default as much as there is."""
    if not gpus and not device.startswith("cuda"):
        return {"num_cpus": threads}
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    if not gpus and (device != "cuda" or not nodes):  # `cuda:1` needs the numbering that Ray would change
        unmasked = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
        return {"num_cpus": threads, "runtime_env": {"env_vars": unmasked}}
    for share in [round(_GPU * gpus)] if gpus else (_GPU // sharing for sharing in range(1, workers + 1)):
        room = sum(min(int(n.get("CPU", 0)) // threads, int(n["GPU"]) * (_GPU // share)) for n in nodes)
        if room >= workers:
            return {"num_cpus": threads, "num_gpus": share / _GPU}
    raise UserError(
        f"With {share / _GPU:g} of a GPU each, there is room for {room} of the {workers} workers: "
        f"Ray has {sum(node['GPU'] for node in nodes):g} GPU(s)."
    )


def _gpus(device: str) -> int:
    if device != "cuda":
        return 0
    import torch

    return torch.cuda.device_count()


@contextmanager
def confined() -> Iterator[Path]:
    """Settings under which Ray listens and talks on loopback only, and a folder for its files.

    The processes themselves must be started within `away_from_home`.
    """
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this binds to loopback on Linux too
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",  # no URL: a head otherwise reports that reports are off
        "RAY_process_group_cleanup_enabled": "0",  # keeps the workers in the process group of the head
        "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        **_token(),
    }
    temporary = tempfile.gettempdir()
    with (
        tempfile.TemporaryDirectory(
            prefix="l2s",
            dir=temporary if len(temporary) <= _LONGEST_FOLDER else "/tmp",
            ignore_cleanup_errors=True,
        ) as folder,
        _variables(settings),
        # Ray reads these two when it is imported, which the caller may have done long ago.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield Path(folder)


@contextmanager
def _variables(settings: dict[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, it keeps the other variables that are set within the block."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def away_from_home(folder: Path) -> Iterator[None]:
    """A home for Ray's processes. Without this file in it, a head queries cloud metadata services."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    with patch.dict(os.environ, HOME=str(folder), PYTHONUSERBASE=site.getuserbase()):
        yield


def _token() -> dict[str, str]:
    """The user's own token if there is one, since this process may join their cluster later."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return {}
    file = Path.home() / ".ray" / "auth_token"
    return {"RAY_AUTH_TOKEN_PATH": str(file)} if file.is_file() else {"RAY_AUTH_TOKEN": _TOKEN}


@contextmanager
def _own(cpus: int, gpus: int) -> Iterator[Callable[[], str]]:
    with confined() as folder, (folder / "head.log").open("w+", errors="replace") as log:
        options = {
            "num_cpus": cpus,
            "num_gpus": gpus,
            "resources": {"TPU": 0},  # on finding one, Ray would ask a metadata service about it
            "object_store_memory": store_size(),
            "include_dashboard": False,
            "_temp_dir": str(folder),
        }
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("head.py")),
            json.dumps(options | _QUIET),
        ]
        with away_from_home(folder):
            head: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, text=True, start_new_session=True)

        @cache
        def address() -> str:
            if not (line := str(head.stdout.readline()).strip()):
                log.seek(0)
                raise UserError(f"Ray did not start: {log.read().strip().rpartition(chr(10))[2]}")
            return line

        with head:
            try:
                yield address
            finally:
                with suppress(OSError):  # all have ended
                    os.killpg(head.pid, signal.SIGKILL)


@contextmanager
def _process_kept() -> Iterator[None]:
    """Undoes what starting Ray does to the caller: it draws from `random`, and takes SIGTERM over."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with random_state_kept():
            yield
    finally:
        if handler is not None and signal.getsignal(signal.SIGTERM) is not handler:
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _crash_handlers_kept() -> Iterator[None]:
    """Ray turns on `faulthandler` and catches signals of crashes, and its shutdown leaves some caught."""
    was_enabled = faulthandler.is_enabled()
    try:
        yield
    finally:
        if not was_enabled and threading.current_thread() is threading.main_thread():
            faulthandler.disable()
            for name in ("SIGSEGV", "SIGILL", "SIGFPE", "SIGABRT", "SIGBUS", "SIGTRAP"):
                if (number := getattr(signal, name, None)) and (own := signal.getsignal(number)) is not None:
                    signal.signal(number, own)


def _join(address: str) -> None:
    try:
        if address != "auto":
            _knock(address)
        with _process_kept(), patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            ray.init(address, **_QUIET)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        raise UserError(
            f"Cannot join a Ray cluster at {address}: {str(error).strip().rstrip('.')}."
        ) from None


def _knock(address: str) -> None:
    """Ray would go on trying for minutes where nothing listens."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError("the address must be HOST:PORT or auto")
    socket.create_connection((parts.hostname, parts.port), timeout=10).close()


def _require_cores(workers: int) -> None:
    cores = os.cpu_count() or 1
    if workers > 2 * cores:
        raise UserError(
            f"{workers} workers are too many for this machine's {cores} CPUs. "
            "Ask for fewer, or join a cluster with --ray-address."
        )


def _require_room(workers: int, threads: int) -> None:
    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    if workers > (room := sum(count // threads for count in cpus)):
        raise UserError(
            f"{workers} workers were asked for, but the Ray cluster has room for {room}: "
            f"it has {sum(cpus)} CPUs, and a worker takes {threads}."
        )
