import itertools

import pytest

import l2s
from tests.samples import SMALL

EPS = 0.1


class TwoSteps(l2s.SimpleTask):
    """A space of two choices, given by tables."""

    needs_targets = False

    def start(self, _):
        return ""

    def actions(self, _, state):
        return dict.fromkeys(
            path[len(state)] for path in self.losses if path.startswith(state) and path != state
        )

    def step(self, _, state, action):
        return state + action

    def action_features(self, _, state, action):
        return [self.looks.get(action, action)]

    def reference(self, _, target, state):
        return self.plays[state]

    def loss(self, _, output, target):
        return self.losses[output]


class HiddenBranch(TwoSteps):
    """a and b look alike, and untrained ties choose b and e. The reference never goes down b."""

    def __init__(self):
        self.losses = {"be": 100, "bf": 0, "ac": 0, "ad": 10}
        self.looks = {"a": "first", "b": "first"}
        self.plays = {"": "a", "a": "c", "b": "f"}


class PoorTeacher(TwoSteps):
    """The reference always plays c, which makes a look better than b."""

    def __init__(self):
        self.losses = {"ac": 1, "ad": 1 - EPS, "bc": 1 + EPS, "bd": 0}
        self.looks = {}
        self.plays = {"": "a", "a": "c", "b": "c"}


def loss_after(task, out, **options):
    options = {"settings": {**SMALL, "batch": 8}, **options}
    run = l2s.train(task, algo="lols", train=range(200), dev=[0], epochs=1, out=out, quiet=True, **options)
    return run.dev["loss"]


@pytest.mark.parametrize("rollout", ["reference", "mixture", "learned"])
def test_reference_rollin_never_learns_the_branch_that_the_policy_takes(rollout, tmp_path):
    assert loss_after(HiddenBranch, tmp_path / "a", rollin="reference", rollout=rollout) == 100
    assert loss_after(HiddenBranch, tmp_path / "b", rollin="learned", rollout=rollout) == 0


@pytest.mark.parametrize("objective", ["regression", "expected", "kl"])
def test_reference_rollout_is_not_locally_optimal_and_the_mixture_is(objective, tmp_path):
    stuck = loss_after(PoorTeacher, tmp_path / "a", rollout="reference", objective=objective)
    assert stuck == pytest.approx(1 - EPS)
    assert loss_after(PoorTeacher, tmp_path / "b", beta=0.5, objective=objective) == 0


@pytest.mark.parametrize(
    ("rollin", "rollout"),
    list(itertools.product(["reference", "learned"], ["reference", "mixture", "learned"])),
)
def test_every_combination_learns_to_tag(rollin, rollout, tmp_path):
    settings = {"bits": 16, "batch": 16}
    run = l2s.train(
        "tagging",
        rollin=rollin,
        rollout=rollout,
        limit=300,
        epochs=1,
        settings=settings,
        out=tmp_path,
        quiet=True,
    )
    assert run.test["accuracy"] > 92


def test_lols_beats_a_bad_reference_where_imitating_it_cannot(tmp_path):
    common = {
        "reference": "bad",
        "limit": 400,
        "epochs": 3,
        "settings": {"bits": 16, "batch": 16},
        "quiet": True,
    }
    lols = l2s.train("parsing", algo="lols", out=tmp_path / "a", **common)
    dagger = l2s.train("parsing", algo="dagger", out=tmp_path / "b", **common)
    assert lols.dev["uas"] > 80
    assert dagger.dev["uas"] == pytest.approx(dagger.results["reference"]["uas"], abs=2)
    assert dagger.dev["uas"] < 20


def test_a_warm_up_reports_the_score_before_lols_begins(cli):
    done = cli(
        "train", "--task", "tagging", "--limit", 50, "--epochs", 3, "--set", "warmup=0.3", "--set", "bits=14"
    )
    assert [line.split()[2] for line in done.stderr.splitlines() if line.startswith("pass")] == [
        "(warmup)",
        "(lols)",
        "(lols)",
    ]
    assert "dev after warm-up" in done.stdout
