"""An editing task, with tuples as actions and the `skip` that TA needs."""

import l2s

WORDS = ["a", "bird", "cat", "far", "here", "ran", "sang", "the", "very"]


class Stutter(l2s.SimpleTask):
    """Delete the words that a speaker repeated by mistake."""

    def start(self, words):
        return tuple(words), False  # the text, and whether editing has stopped

    def actions(self, words, state):
        text, stopped = state
        return [] if stopped else ["stop", *(("delete", at) for at in range(1, len(text)))]

    def step(self, words, state, action):
        text, _ = state
        if action == "stop":
            return text, True
        return text[: action[1]] + text[action[1] + 1 :], False

    def action_features(self, words, state, action):
        if action == "stop":
            return ["stop"]
        before, word = state[0][action[1] - 1 : action[1] + 1]
        return [f"repeated={word == before}", f"repeated={word == before} word={word}"]

    def output(self, words, state):
        return list(state[0])

    def reference(self, words, target, state):
        text = state[0]
        repeats = [at for at in range(1, len(text)) if text[at] == text[at - 1]]
        extra = [at for at in repeats if text.count(text[at]) > target.count(text[at])]
        return [("delete", at) for at in extra] or "stop"

    def loss(self, words, output, target):
        return sum(abs(output.count(word) - target.count(word)) for word in set(words))

    def skip(self, words, state, skipped, later):
        """The word that was not deleted is still there, so the words after it are one place further on."""
        return ("delete", later[1] + (later[1] >= skipped[1]))

    def generate(self, split, rng):
        examples = []
        for _ in range(200 if split == "train" else 50):
            words, target = [], []
            for word in rng.choice(WORDS, size=5, replace=False).tolist():
                said = [word] * (1 + int(rng.random() < 0.4))
                words += said
                target += said if word == "very" else [word]  # "very very" is meant
            examples.append((words, target))
        return examples
