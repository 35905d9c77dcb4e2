import numpy as np

from l2s.tasks.timeline.baselines import exemplars, leads
from l2s.tasks.timeline.events import Event, Sentence

LONG = "one two three four five six seven eight nine ten"


def test_cos_considers_the_first_long_sentence_of_each_document():
    pairs = [("short", "a"), (LONG, "a"), (LONG, "a"), (LONG, "b"), (LONG, ""), (LONG, "")]
    event = Event("e", "q", sentences=[Sentence(0, text, document) for text, document in pairs])
    assert leads(event).tolist() == [1, 3, 4, 5]


def test_apsal_gives_the_most_salient_of_each_cluster_when_its_window_ends(task, unseen):
    stream = task.encode([unseen[0].input])[0].take(np.arange(7))
    salience = np.array([0.1, 0.3, 0.2, 0.2, 0.1, 0.3, 0.1], np.float32)
    angle = np.array([0, 0.02, 0.04, 2, 2.02, 2.04, 0])
    stream = stream._replace(
        time=np.array([0, 1, 2, 3, 4, 5, 9 * 3600.0]),
        latent=np.stack([np.cos(angle), np.sin(angle)], axis=1),
        estimates=np.stack([salience] * 3, axis=1),
    )
    rows, times = exemplars(stream)
    assert dict(zip(rows.tolist(), times.tolist(), strict=True)) == {1: 8 * 3600, 5: 8 * 3600, 6: 16 * 3600}
