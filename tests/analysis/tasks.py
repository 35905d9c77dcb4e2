from dataclasses import dataclass

import l2s


@dataclass(frozen=True)
class CoinOptions:
    coins: tuple[int, ...] = (1, 3, 4)
    note: str = ""


class Coins(l2s.SimpleTask):
    """Pay an amount with few coins. The greedy reference pays 6 as 4 + 1 + 1."""

    options = CoinOptions()
    needs_targets = False

    def generate(self, split, rng):
        return rng.integers(1, 12, 40).tolist()

    def defaults(self, algo, policy, generated):
        return {"epochs": 1, "batch": 8, "bits": 10}

    def start(self, amount):
        return ()

    def actions(self, amount, paid):
        return [coin for coin in self.options.coins if coin <= amount - sum(paid)]

    def step(self, amount, paid, coin):
        return (*paid, coin)

    def features(self, amount, paid):
        return [f"left={amount - sum(paid)}"]

    def reference(self, amount, target, paid):
        return max(self.actions(amount, paid))

    def loss(self, amount, paid, target):
        return len(paid)
