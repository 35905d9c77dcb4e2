"""A tiny run of each task and policy, and a grid, in every released format, must open as they did.

Never train these again. For a new format, add a folder beside the old ones:

python -m tests.test_stored_runs
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import l2s
from l2s import analysis
from l2s.runs.store import FORMAT
from l2s.tasks.timeline.generate import generate_event

FIXTURES = Path(__file__).parent / "fixtures" / "runs"
GRIDS = FIXTURES.with_name("grids")
GRID = {
    "task": "tagging",
    "algo": ["tg", "lols"],
    "limit": 20,
    "epochs": 1,
    "settings": {"bits": 8},
    "quiet": True,
}
NEURAL = {"width": 8, "layers": 1, "embedding": 4, "hidden": 8, "lr": 0.03}
EQUATIONS = {"equations": 300, "integers": 6, "width": 8, "layers": 1}
TAGGED = [
    [("the", "DET"), ("fisk", "NOUN"), ("lump", "VERB"), ("at", "ADP"), ("unseen", "NOUN"), (".", "PUNCT")]
]
WORDS = [[word for word, _ in TAGGED[0]]]
PAIRS = [("teh cat", "the cat"), ("a dgo sat", "a dog sat"), ("the dog", "the dog")] * 30


def recipes():
    rng = np.random.default_rng(0)
    events = [generate_event(f"e{number}", rng, sentences=20) for number in range(4)]
    sums = ["( 2 + 3 ) + 2 - 3 + 2 == 6"]
    yield "tagging-linear", WORDS, {"task": "tagging", "settings": {"bits": 11}}
    yield "tagging-searn", WORDS, {"task": "tagging", "algo": "searn", "settings": {"bits": 10}}
    yield "tagging-neural", WORDS, {"task": "tagging", "policy": "neural", "settings": NEURAL}
    yield "parsing-linear", TAGGED, {"task": "parsing", "settings": {"bits": 12}}
    yield "parsing-neural", TAGGED, {"task": "parsing", "policy": "neural", "settings": NEURAL}
    yield "text_edit-pointer", sums, {"settings": EQUATIONS | {"decoder_width": 8, "embedding": 4}}
    for policy in ("dual", "ar", "nar"):
        yield f"text_edit-{policy}", sums, {"policy": policy, "settings": EQUATIONS}
    yield (
        "text_edit-linear",
        ["teh dgo"],
        {"train": PAIRS, "settings": {"space": "tagging", "unit": "char", "bits": 10}},
    )
    yield (
        "timeline-linear",
        events[3:],
        {"task": "timeline", "train": events[:2], "dev": events[2:3], "settings": {"bits": 10}},
    )


def behaviour(run, inputs):
    confidences = [step.confidence for steps in run.trace(inputs) for step in steps]
    return json.loads(json.dumps(run.predict(inputs))), confidences


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_stored_run_predicts_as_it_did(folder):
    expected = json.loads((folder / "expected.json").read_text())
    outputs, confidences = behaviour(l2s.load(folder), expected["inputs"])
    assert outputs == expected["outputs"]
    assert confidences == pytest.approx(expected["confidences"], abs=1e-3)


def test_the_present_format_has_a_stored_run_of_every_task():
    stored = {folder.name.partition("-")[0] for folder in (FIXTURES / f"format-{FORMAT}").iterdir()}
    assert stored == {"text_edit", "tagging", "parsing", "timeline"}


@pytest.mark.parametrize("folder", sorted(GRIDS.iterdir()), ids=lambda path: path.name)
def test_a_stored_grid_opens_whole_and_can_grow(folder, tmp_path):
    grid = shutil.copytree(folder, tmp_path / "grid")
    stored = pd.read_csv(grid / "results.csv")
    results = analysis.load_results(grid)
    assert results["test_accuracy"].tolist() == pytest.approx(stored["test_accuracy"].tolist())
    assert len(analysis.load_curves(results)) == 2
    assert l2s.load(results["run"][0]).predict(WORDS)
    grown = analysis.grid(**GRID, seeds=2, out=grid)
    assert len(grown) == 4
    assert set(stored.columns) <= set(pd.read_csv(grid / "results.csv").columns)


def store_grid():
    analysis.grid(**GRID, out=(folder := GRIDS / f"format-{FORMAT}"))
    for extra in [*folder.rglob("tensorboard"), *folder.rglob(".lock"), *folder.glob("*.png")]:
        shutil.rmtree(extra) if extra.is_dir() else extra.unlink()


if __name__ == "__main__":
    store_grid()
    for name, inputs, options in recipes():
        run = l2s.train(**options, limit=200, epochs=2, out=FIXTURES / f"format-{FORMAT}" / name, quiet=True)
        outputs, confidences = behaviour(run, inputs)
        expected = {"inputs": inputs, "outputs": outputs, "confidences": confidences}
        (run.path / "expected.json").write_text(json.dumps(expected) + "\n")
        (run.path / ".lock").unlink(missing_ok=True)
        shutil.rmtree(run.path / "tensorboard")
