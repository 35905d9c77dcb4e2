import numpy as np
import pytest

import l2s
from l2s.analysis import regrets
from l2s.search.streams import stream
from tests.analysis.tasks import Coins


def played(space, loss, agent, deviation=None):
    """The loss and the states of one episode from the start, with a (step, action) forced on it."""
    state, total, visited = space.start(), 0.0, []
    while not space.final(state)[0]:
        action = agent.act(state)
        if deviation and deviation[0] == len(visited):
            action = space.actions(np.array([deviation[1]], np.int32))
        visited.append(state)
        total += np.sum(loss.step(state, action))
        state = space.step(state, action)
    return total + np.sum(loss.end(state)), visited


def brute_force(run, example, reference):
    task = run._predictor.task
    space = task.make_space(task.encode([example.input]))
    loss, policy = task.make_loss(space, [example.target]), run._predictor.agent(space)
    own, visited = played(space, loss, policy)
    moves = [(step, a) for step, state in enumerate(visited) for a in space.legal(state)[0] if a >= 0]
    best = min(played(space, loss, policy, move)[0] for move in moves)
    return (
        own,
        own - played(space, loss, task.make_reference(reference, space, [example.target]))[0],
        own - best,
    )


@pytest.mark.parametrize(
    ("task", "algo", "reference"), [("parsing", "searn", "bad"), (Coins, "tg", "default")]
)
def test_regrets_equal_brute_force(task, algo, reference, tmp_path):
    options = {"epochs": 2, "limit": 10, "settings": {"bits": 14}, "quiet": True}
    run = l2s.train(task, algo=algo, reference=reference, out=tmp_path, **options)
    examples = run._task._as_examples(run._task.generate("dev", stream("test"))[:12])
    expected = np.array([brute_force(run, example, reference) for example in examples])
    assert expected[:, 2].max() > 0
    np.testing.assert_allclose(regrets(run, examples), expected)


def test_a_clone_of_a_poor_reference_has_regret_only_to_its_deviations(tmp_path):
    clone = l2s.train(Coins, algo="tg", epochs=3, out=tmp_path / "clone", quiet=True)
    assert regrets(clone, [5, 6]).to_dict("list") == {
        "loss": [2, 3],
        "to_reference": [0, 0],
        "to_deviation": [0, 1],
    }
    assert regrets(clone)["loss"].mean() == clone.test["loss"]
    pupil = l2s.train(Coins, reference=clone.path, epochs=3, out=tmp_path / "pupil", quiet=True)
    assert regrets(pupil, [6]).iloc[0].tolist() == [2, -1, 0]
    with pytest.raises(l2s.UserError, match="no reference or run directory 'greedy'"):
        regrets(clone, reference="greedy")
