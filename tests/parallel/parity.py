"""A plugin for the tests to copy to a folder that no worker can import from."""

import functools
import os
import time
from pathlib import Path

import parity_names

import l2s


@functools.cache
def parity(bits):
    return bits[-1] ^ parity(bits[:-1]) if bits else 0


class Parity(l2s.SimpleTask):
    """Mark each bit with the parity so far. Files in `fitted["signals"]` make an actor misbehave."""

    @functools.cached_property
    def names(self):
        return parity_names.NAMES

    def generate(self, split, rng):
        rows = [tuple(rng.integers(2, size=rng.integers(2, 7)).tolist()) for _ in range(48)]
        return [(bits, [parity(bits[: at + 1]) for at in range(len(bits))]) for bits in rows]

    def fit(self, examples):
        return {"signals": str(Path(__file__).parent), "driver": os.getpid()}

    def start(self, bits):
        if os.getpid() != self.fitted["driver"]:
            print("noise from an actor")
            self.obey(Path(self.fitted["signals"]))
        return ()

    def obey(self, signals):
        if os.environ.get("NODE") == "second":
            if (signals / "hang").exists():
                (signals / "hanging").touch()
                time.sleep(600)
        elif (signals / "die").exists():
            (signals / "die").rename(signals / "died")
            os.kill(os.getpid(), 9)

    def actions(self, bits, state):
        return self.names if len(state) < len(bits) else ()

    def step(self, bits, state, action):
        if 7 in bits and os.getpid() != self.fitted["driver"]:
            with (Path(self.fitted["signals"]) / "raised").open("a") as file:
                file.write("x")
            raise ValueError("seven is no bit")
        return (*state, self.names.index(action))

    def features(self, bits, state):
        return [f"{state[-1:]} {bits[len(state)]}", f"at {len(state)}"]

    def reference(self, bits, target, state):
        return self.names[target[len(state)]]

    def loss(self, bits, output, target):
        return sum(a != b for a, b in zip(output, target, strict=True))

    def defaults(self, algo, policy, generated):
        return {"epochs": 2, "bits": 10, "batch": 12, "chunk": 3}
