import json

import numpy as np
import pytest

import l2s
from l2s.policies.predictor import Predictor
from tests.tasks.text_edit.helpers import SMALL, fitted, shouting

PAIRS = shouting(150)
NETWORK = {"width": 24, "minibatch": 32, "lr": 0.01, "batch": 50}


def train(tmp_path, settings, **flags):
    flags = {"train": PAIRS[:120], "dev": PAIRS[120:], "out": tmp_path / "run", "quiet": True} | flags
    return l2s.train("text_edit", settings=settings, **flags)


@pytest.fixture(scope="module", params=["game", "tagging"])
def corrector(request, tmp_path_factory):
    settings = (
        NETWORK | {"decoder_width": 32} if request.param == "game" else {"space": "tagging", "bits": 14}
    )
    return train(tmp_path_factory.mktemp("corrector"), settings, epochs=8)


def test_a_corrector_learns_from_pairs_and_is_scored_beside_copying(corrector):
    assert corrector.dev["exact_match"] >= 90
    assert corrector.results["baselines"]["dev"]["copy"]["exact_match"] == 0


def test_unseen_words_and_untouched_spacing_pass_through(corrector):
    assert corrector.predict(["we  see\tŽofie u", "", "  "]) == ["we  see\tŽofie you .", "", "  "]


def test_input_longer_than_any_in_training_is_edited(corrector):
    (output,) = corrector.predict([" ".join(["we see u"] * 12)])
    assert output.split().count("you") >= 10


def test_a_threshold_holds_edits_back(corrector):
    assert l2s.load(corrector.path, settings={"threshold": 1}).predict(["see new um"]) == ["see new um"]


def test_a_trace_names_each_edit_with_its_confidence(corrector):
    (steps,) = corrector.trace(["we see u"])
    assert any(step.action.startswith("replace 'u'") and 0.2 < step.confidence <= 1 for step in steps)
    assert steps[-1].action == "done"


def test_predict_writes_a_line_for_each_line(corrector, cli, tmp_path):
    (tmp_path / "in.txt").write_text("we see u\n\nwe go")
    assert cli("predict", corrector.path, "in.txt").stdout == "we see you .\n\nwe go .\n"


@pytest.mark.parametrize(
    ("policy", "algo", "settings"),
    [
        *((policy, algo, {}) for policy in ("pointer", "dual") for algo in ("tg", "ta")),
        *((policy, "lols", {"warmup": 0, "steps": 4, "lag": 0}) for policy in ("pointer", "dual")),
        ("ar", "ta", {}),
        ("nar", "ta", {}),
        ("ar", "tg", {"space": "tagging"}),
        ("ar", "tg", {"space": "end2end"}),
    ],
    ids=str,
)
def test_each_network_learns(tmp_path, policy, algo, settings):
    pairs = [("a b", "a c"), ("b", "c"), ("a a", "a a"), ("b b", "c c")]
    small = {"decoder_width": 16} if policy == "pointer" else {}
    settings = {"width": 16, "lr": 0.02, "minibatch": 16, "batch": 40} | small | settings
    run = train(tmp_path, settings, train=pairs * 50, dev=pairs, policy=policy, algo=algo, epochs=2)
    assert run.dev["exact_match"] == 100


def test_editing_stops_on_a_loop(monkeypatch):
    class Repeats:
        """Replaces the first token by the first writable one, for ever."""

        def __init__(self, space):
            self.space = space

        def act(self, states):
            return self.space.actions(np.tile([0, 1, self.space.vocabulary.writable[0]], (len(states), 1)))

    task = fitted([("a a a a", "b b b b")])
    space = task.make_space(task.encode(["a a"]))
    monkeypatch.setattr(Predictor, "bind", lambda self, space: (Repeats(space), None))
    paths = Predictor(task, None).decode(space)
    assert (space.outputs(paths), len(paths.actions)) == (["b a"], 2)


def test_training_says_how_many_targets_the_actions_reach():
    pairs = [("a", "b"), ("a a", "b b"), ("a", "c")]
    for space in ("game", "tagging"):
        task = fitted(pairs, writable=1, space=space)
        assert task.remarks(task._as_examples(pairs)) == [
            "The actions can reach 2 of the 3 training targets."
        ]


def test_targets_that_are_all_empty_are_refused():
    with pytest.raises(l2s.UserError, match="Every training target is empty"):
        fitted([("a", ""), ("b", "")])


def test_subsampling_keeps_the_root_of_a_pairs_count():
    task = fitted(PAIRS, subsample=True)
    kept = task.training_set(task._as_examples([PAIRS[0]] * 9 + [PAIRS[1]]))
    assert [target for _, target in kept] == [PAIRS[0][1]] * 3 + [PAIRS[1][1]]


def test_a_policy_that_never_edits_gets_a_warning():
    task = fitted(PAIRS)
    examples = task._as_examples(PAIRS[:2])
    assert "only ever says done" in task.remarks(examples, [source for source, _ in examples])[0]
    assert not task.remarks(examples, [target for _, target in examples])


@pytest.mark.parametrize("space", ["game", "tagging"])
def test_pairs_that_need_no_edit_train_a_copier(tmp_path, space):
    pairs = [("a b", "a b")] * 4
    run = train(tmp_path, {"space": space}, train=pairs, dev=[*pairs, ("", "b")], epochs=12)
    assert run.dev["exact_match"] == 80


def test_a_run_goes_on_with_new_words_and_edits(corrector, tmp_path):
    pairs = [(source.replace("we", "r"), target.replace("we", "are")) for source, target in PAIRS]
    run = train(tmp_path, {}, train=pairs[20:], dev=pairs[:20], init_from=corrector.path, epochs=5)
    assert run.predict(["see r u go"]) == ["see are you go ."]


def test_without_data_it_trains_on_generated_aes(cli):
    settings = [part for name, value in SMALL.items() for part in ("--set", f"{name}={value}")]
    done = cli("train", "--epochs", 1, "--json", *settings)
    assert "generated" in done.stderr
    assert "eq_acc" in json.loads(done.stdout)["test"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"game": "aes", "unit": "char"}, "unit does not apply"),
        ({"space": "tagging", "script": "lcs"}, "script does not apply"),
        ({"space": "game", "unit": "char", "target_unit": "word", "noise": 0.5}, "must be the same"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, settings, message):
    with pytest.raises(l2s.UserError, match=message):
        train(tmp_path, settings)
