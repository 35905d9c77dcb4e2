import numpy as np
import pytest

from l2s.tasks.timeline.similarity import SUMMARY, dissimilar


def vector(stream, row):
    size = stream.size[row]
    return dict(zip(stream.terms[row, :size].tolist(), stream.weights[row, :size].tolist(), strict=True))


def cosine(a, b):
    return sum(weight * b.get(term, 0) for term, weight in a.items())


def test_summary_features_equal_their_plain_definitions_also_when_remembered(task, unseen):
    streams, rng = task.encode([example.input for example in unseen]), np.random.default_rng(0)
    space = task.make_space(streams)
    states = space.start()
    for step in range(130):
        first, again = (space.features(states).values.reshape(3, -1) for _ in range(2))
        assert (first == again).all()
        for stream, chosen, row in zip(streams, space.selected(states), first, strict=True):
            got, own = dict(zip(SUMMARY, row.tolist(), strict=True)), vector(stream, step)
            others = [vector(stream, other) for other in chosen]
            new = sum(weight**2 for term, weight in own.items() if not any(term in other for other in others))
            expected = {
                "size": np.log(1 + len(chosen)) - 2,
                "cosine": 4 * max((cosine(own, other) for other in others), default=0) - 1,
                "latent": 4 * (stream.latent[chosen] @ stream.latent[step]).max(initial=0) - 2.5,
                "new_share": 4 * new - 2,
            }
            assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-4)
        states = space.step(states, (rng.random((3, 1)) < 0.15).astype(np.int32))


def test_the_filter_keeps_a_sentence_unless_a_kept_one_is_like_it(task, unseen):
    (stream,) = task.encode([unseen[0].input])
    kept = []
    for row in range(130):
        if all(cosine(vector(stream, row), vector(stream, other)) < 0.4 for other in kept):
            kept.append(row)
    assert 5 < len(kept) < 100
    assert dissimilar(stream, np.arange(130), 0.4).tolist() == kept
