import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import l2s
from l2s.algorithms.base import Schedule
from l2s.core.errors import Interrupted
from l2s.store.directory import Store
from l2s.store.tensors import read_tensors
from l2s.training.collector import Collector
from tests.samples import TINY_NETWORK, tagged

EXAMPLES = tagged(np.random.default_rng(0), 48)[1]
KINDS = {
    "linear": {"settings": {"bits": 12, "batch": 16, "warmup": 0.3}},
    "searn": {"algo": "searn", "settings": {"bits": 12, "batch": 16}},
    "neural": {"policy": "neural", "settings": {**TINY_NETWORK, "batch": 16}},
}


def train(out, kind="linear", **options):
    given = {"train": EXAMPLES[:40], "dev": EXAMPLES[40:], "epochs": 3, **KINDS[kind], **options}
    return l2s.train("tagging", out=out, quiet=True, **given)


def outcome(path):
    """The weights, and all of the log but its times."""
    weights = [
        {name: array.tobytes() for name, array in member.items()} for member in Store(path).model().weights
    ]
    return weights, [
        json.loads(line) | {"cpu_s": 0, "seconds": 0}
        for line in (path / "log.jsonl").read_text().splitlines()
    ]


def on_call(monkeypatch, owner, name, number, action):
    """Do something just before the given call of a function."""
    real, calls = getattr(owner, name), iter(range(1, 10**6))

    def wrapper(*args):
        if next(calls) == number:
            action()
        return real(*args)

    monkeypatch.setattr(owner, name, wrapper)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return {kind: outcome(train(tmp_path_factory.mktemp(kind), kind).path) for kind in KINDS}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("owner", "name", "number"),
    [*((os, "fsync", n) for n in range(1, 7)), (Schedule, "learn", 1), (Schedule, "learn", 8)],
)
def test_after_kill_9_resume_ends_as_an_unbroken_run(owner, name, number, unbroken, tmp_path, monkeypatch):
    def doomed():
        on_call(monkeypatch, owner, name, number, lambda: os.kill(os.getpid(), signal.SIGKILL))
        train(tmp_path)

    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert outcome(train(tmp_path, resume=True).path) == unbroken["linear"]


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_saves_within_a_pass_and_says_how_to_resume(kind, unbroken, tmp_path, monkeypatch):
    on_call(monkeypatch, Schedule, "learn", 4, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted, match=f"l2s train --resume --out {tmp_path}"):
        train(tmp_path, kind)
    with pytest.raises(l2s.UserError, match="has not finished training"):
        l2s.load(tmp_path).predict(["a"])
    assert l2s.load(tmp_path, settings={"unfinished": True}).predict(["a"])
    assert outcome(train(tmp_path, kind, resume=True).path) == unbroken[kind]


@pytest.mark.parametrize(("owner", "name"), [(Schedule, "learn"), (Collector, "work")])
def test_sigterm_saves_as_ctrl_c_does(owner, name, unbroken, tmp_path, monkeypatch, capsys):
    on_call(monkeypatch, owner, name, 5, lambda: signal.raise_signal(signal.SIGTERM))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # another test's Ray may have left its handler
    with pytest.raises(SystemExit, match="143"):
        train(tmp_path)
    assert f"l2s train --resume --out {tmp_path}" in capsys.readouterr().err
    assert read_tensors(Store(tmp_path).checkpoint_file)[1]["stats"]["batches"] > 0
    assert outcome(train(tmp_path, resume=True).path) == unbroken["linear"]


def test_the_printed_command_is_enough_to_resume(cli, monkeypatch, tmp_path):
    (tmp_path / "my data.txt").write_text("a X\nb Y\n\n" * 9)
    on_call(monkeypatch, Schedule, "learn", 2, lambda: signal.raise_signal(signal.SIGINT))
    stopped = cli("train", "--task", "tagging", "--train", "my data.txt", "--set", "bits=10", "--epochs", 4)
    assert stopped.returncode == 130
    done = cli(*stopped.stderr.partition("To go on: l2s ")[2].split(), "--json")
    assert json.loads(done.stdout)["passes"] == 4


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"beta": 0.9}, "beta was 0.5 and is now 0.9"),
        ({"epochs": 4}, "epochs was 3 and is now 4"),
        ({"train": EXAMPLES[1:41]}, "the train set was"),
        ({"test": EXAMPLES[44:]}, "the test set was None"),
    ],
)
def test_resuming_with_other_settings_or_data_is_refused(change, difference, tmp_path):
    train(tmp_path)
    with pytest.raises(l2s.UserError, match=difference):
        train(tmp_path, resume=True, **change)


def test_a_full_disk_stops_with_the_cause_and_keeps_the_last_checkpoint(unbroken, tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    on_call(monkeypatch, os, "fsync", 5, full)
    with pytest.raises(l2s.UserError, match="No space left on device"):
        train(tmp_path)
    assert (tmp_path / "checkpoint.safetensors").exists()
    assert outcome(train(tmp_path, resume=True).path) == unbroken["linear"]


@pytest.mark.parametrize("kind", ["linear", "neural"])
def test_weights_that_turn_nan_stop_the_run_and_are_never_saved(kind, unbroken, tmp_path, monkeypatch):
    real, calls = Schedule.learn, iter(range(1, 100))

    def poisoned(self, *args):
        value = real(self, *args)
        if next(calls) == 6:  # the last batch of the second pass
            for array in self.policy.weights().values():
                array[...] = np.nan
        return value

    monkeypatch.setattr(Schedule, "learn", poisoned)
    with pytest.raises(l2s.UserError, match="last good checkpoint is kept"):
        train(tmp_path, kind)
    assert outcome(train(tmp_path, kind, resume=True).path) == unbroken[kind]


def test_an_existing_run_or_other_files_are_never_overwritten(tmp_path):
    train(tmp_path / "run")
    with pytest.raises(l2s.UserError, match="holds a run already"):
        train(tmp_path / "run")
    with pytest.raises(l2s.UserError, match="is not empty"):
        train(tmp_path)


def test_two_writers_cannot_share_a_run(tmp_path):
    with Store(tmp_path).writing(), pytest.raises(l2s.UserError, match="Another process is writing"):
        train(tmp_path)


def test_the_same_seed_gives_the_same_result_in_a_new_process_and_another_seed_does_not(unbroken, tmp_path):
    code = f"""
import sys
from {__name__} import train
train({str(tmp_path / "new")!r}).predict(["a b"])
assert not {{"matplotlib", "pandas", "ray", "scipy.stats", "torch"}} & sys.modules.keys(), "a needless import"
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert outcome(tmp_path / "new") == unbroken["linear"]
    assert outcome(train(tmp_path / "other", seed=1).path)[0] != unbroken["linear"][0]


@pytest.mark.parametrize(
    "options",
    [
        {"settings": {"bits": 12}},
        {"policy": "neural", "settings": {**TINY_NETWORK, "lr": 0.02, "dropout": 0}},
    ],
)
def test_init_from_learns_new_words_and_labels_and_keeps_the_old(options, tmp_path):
    old, new = [("ant bee", ["X", "Y"]), ("bee ant", ["Y", "X"])] * 200, [("zoo", ["A"])] * 400
    first = l2s.train("tagging", train=old, epochs=4, out=tmp_path / "a", quiet=True, **options)
    frozen = l2s.train(
        init_from=first.path, train=new, epochs=1, settings={"lr": 1e-9}, out=tmp_path / "b", quiet=True
    )
    assert frozen.predict(["bee ant"]) == [["Y", "X"]]
    grown = l2s.train(init_from=first.path, train=new, epochs=4, out=tmp_path / "c", quiet=True)
    assert grown.predict(["zoo"]) == [["A"]]
    other = {next(iter(options["settings"])): 20}
    with pytest.raises(l2s.UserError, match="other sizes"):
        l2s.train(init_from=first.path, train=new, settings=other, out=tmp_path / "d")


def test_a_run_resumes_when_the_one_that_it_builds_on_has_moved_but_not_when_that_has_changed(tmp_path):
    train(tmp_path / "new", init_from=train(tmp_path / "old").path)
    moved = (tmp_path / "old").rename(tmp_path / "moved")
    assert train(tmp_path / "new", init_from=moved, resume=True).dev
    with pytest.raises(l2s.UserError, match="init_from was"):
        train(tmp_path / "new", init_from=train(tmp_path / "old", seed=1).path, resume=True)


def test_resuming_a_mistyped_directory_starts_nothing(cli):
    assert "no run to resume" in cli("train", "--resume", "--out", "typo").stderr


@pytest.mark.parametrize("kind", ["linear", "neural"])
def test_a_run_as_the_reference_is_itself_on_data_with_new_words_and_tags(kind, tmp_path):
    teacher = train(tmp_path / "teacher", kind)
    wider = [(["zoo", *words], [f"B-{number}", *tags]) for number, (words, tags) in enumerate(EXAMPLES)]
    pupil = train(tmp_path / "pupil", train=wider, dev=wider[:19], reference=teacher.path, epochs=2)
    assert pupil.results["reference"] == teacher.evaluate(wider[:19])
