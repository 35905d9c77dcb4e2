"""The kernels against sets, loops and the scorer."""

from dataclasses import replace

import numpy as np
import pytest

from l2s.tasks.timeline.events import Judgements, Match, Nugget
from l2s.tasks.timeline.scoring import score
from l2s.tasks.timeline.task import Options


def random_judgements(event, rng):
    times = [sentence.time for sentence in event.sentences]
    nuggets = [Nugget(rng.integers(1, 4), rng.choice(times), rng.integers(3, 15)) for _ in range(25)]
    matches = [
        [
            Match(rng.integers(20), *sorted(rng.integers(12, size=2)))
            for _ in range(rng.choice([0, 0, 0, 1, 4]))
        ]
        for _ in times
    ]
    return Judgements.of(nuggets, rng.integers(12, 40, len(times)), matches)


def held(judged, index):
    return set(judged.matches[judged.sentence == index, 0].tolist())


def wanted(judged, chosen):
    """Where the reference would select, along the trajectory that selected `chosen`."""
    told, places = set(), set()
    for index in range(len(judged.lengths)):
        if held(judged, index) - told:
            places.add(index)
        if index in chosen:
            told |= held(judged, index)
    return places


def plain_loss(name, event, judged, chosen):
    scores = score(judged, [(event.sentences[index].time, index) for index in chosen])
    reference = wanted(judged, chosen)
    dice = 2 * len(reference & set(chosen)) / (len(reference) + len(chosen))
    return (
        100
        - 100
        * {"dice": dice, "f1": scores.f1, "h": scores.h, "f1_h": (scores.f1**3 * scores.h) ** 0.25}[name]
    )


@pytest.fixture
def batch(task, unseen):
    rng = np.random.default_rng(0)
    events = [example.input for example in unseen]
    return events, task.make_space(task.encode(events)), [random_judgements(event, rng) for event in events]


def wander(space, steps, rng):
    """Random states, from a summary that is empty to one that is half full."""
    states = space.start()
    for _ in range(steps):
        states = space.step(states, (rng.random(3) < [0, 0.1, 0.5]).astype(np.int32)[:, None])
    return states


@pytest.mark.parametrize("name", ["dice", "f1", "h", "f1_h"])
def test_each_loss_is_one_minus_its_measure(task, batch, name):
    events, space, targets = batch
    ends = wander(space, 130, np.random.default_rng(1))
    loss = task._having(options=Options(loss=name)).make_loss(space, targets)
    expected = [plain_loss(name, *case) for case in zip(events, targets, space.summaries(ends), strict=True)]
    assert loss.end(ends) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["dice", "f1", "h", "f1_h"])
def test_the_reference_is_greedy_from_any_state_and_knows_its_cost(task, batch, name):
    _, space, targets = batch
    task = task._having(options=Options(loss=name))
    reference, states = (
        task.make_reference("greedy", space, targets),
        wander(space, 40, np.random.default_rng(2)),
    )
    promised = reference.cost_to_go(states)
    while not space.final(states).any():
        states = space.step(states, reference.act(states))
    assert promised == pytest.approx(task.make_loss(space, targets).end(states))
    for judged, chosen in zip(targets, space.summaries(states), strict=True):
        assert {index for index in chosen if index >= 40} == {i for i in wanted(judged, chosen) if i >= 40}


def test_dice_loses_nothing_where_nothing_is_wanted_or_selected(task, batch):
    _, space, targets = batch
    barren = [replace(judged, starts=0 * judged.starts, matches=judged.matches[:0]) for judged in targets]
    loss = task._having(options=Options(loss="dice")).make_loss(space, barren)
    assert loss.end(wander(space, 130, np.random.default_rng(1))).tolist() == [0, 100, 100]
