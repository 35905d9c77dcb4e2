"""Small random examples, and tasks and policies made ready for them."""

import numpy as np

from l2s import Example
from l2s.policies.linear import Linear, LinearOptions
from l2s.policies.predictor import Ensemble
from l2s.tasks.parsing import Parsing
from l2s.tasks.tagging import Tagging
from l2s.training.collector import Collector, Teacher

SMALL = {"bits": 14}
TINY_NETWORK = {"width": 16, "layers": 1, "embedding": 8, "hidden": 16}


def random_heads(rng, words, projective=True):
    """The heads of a random tree with one root."""
    heads = [0] * words
    if not projective:
        order = rng.permutation(words)
        for place in range(1, words):
            heads[order[place]] = int(order[rng.integers(place)]) + 1
        return heads

    def attach(first, end, head):
        while first < end:
            last = end if head == 0 else int(rng.integers(first, end)) + 1
            word = int(rng.integers(first, last))
            heads[word] = head
            attach(first, word, word + 1)
            attach(word + 1, last, word + 1)
            first = last

    attach(0, words, 0)
    return heads


def parsed(rng, count, longest=6, projective=True):
    examples = []
    for words in rng.integers(1, longest + 1, count):
        sentence = [(rng.choice([*"abcd"]), rng.choice([*"NV"])) for _ in range(words)]
        heads = random_heads(rng, words, projective)
        examples.append(
            Example(sentence, [(head, str(rng.choice([*"xy"])) if head else "root") for head in heads])
        )
    return Parsing(), examples


def tagged(rng, count, longest=6, tags=("O", "B-x", "I-x", "B-y", "I-y")):
    lengths = rng.integers(1, longest + 1, count)
    return Tagging(), [
        Example(rng.choice([*"abcd"], n).tolist(), rng.choice(tags, n).tolist()) for n in lengths
    ]


def collector_for(task, examples, reference=None, noise=0.0, seed=0):
    examples = task._as_examples(examples)
    task = task._having(fitted=task.fit(examples))
    teacher = Teacher(task, reference or next(iter(task.references())), noise, seed)
    return Collector(teacher, task.training_set(examples), needs_rivals=False)


def random_linear(task, rng):
    policy = Linear(task, LinearOptions(bits=10), {}, 0, "cpu")
    return policy.with_weights({"table": rng.normal(size=1024).astype(np.float32)})


def search_for(task, examples, reference=None, noise=0.0, seed=0, epoch=0):
    """The examples as one chunk, with a random linear policy."""
    collector = collector_for(task, examples, reference, noise, seed)
    policy = random_linear(collector.teacher.task, np.random.default_rng(seed))
    return collector.search(epoch, np.arange(len(examples)), Ensemble([policy]))
