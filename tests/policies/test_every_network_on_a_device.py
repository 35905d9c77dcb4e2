"""Every network trains and decodes with no tensor on the wrong device."""

import numpy as np
import pytest
import torch

import l2s
from tests.policies.fake_device import fake_device
from tests.samples import TINY_NETWORK, parsed, tagged

TAGGED, PARSED = (sample(np.random.default_rng(0), 4, 4)[1] for sample in (tagged, parsed))
PAIRS = [("teh cat", "the cat"), ("a dgo", "a dog"), ("a cat", "a cat")]
EDITS = {"task": "text_edit", "algo": "lols"}
TAGGER = {"task": "tagging", "policy": "neural", "train": TAGGED, "settings": TINY_NETWORK}


def game(policy, name="aes", **settings):
    train = {"aor": [("2 3 5", "2 + 3 == 5"), ("4 2 2", "4 - 2 == 2")]}.get(name)
    train = train or [("( 1 + 1 ) == 2", "2 == 2"), ("4 == ( 5 - 1 )", "4 == 4")]
    size = {"prototypes" if policy == "relations" else "width": 8}
    return EDITS | {
        "policy": policy,
        "train": train,
        "settings": {"game": name, "warmup": 0, **size, **settings},
    }


class Scores(torch.nn.Linear):
    def forward(self, inputs, states, actions):
        return super().forward(self.weight.new_tensor([[len(state)] for state in states]))


class OwnNetwork(l2s.SimpleTask):
    def start(self, bits):
        return ()

    def actions(self, bits, state):
        return [0, 1] * (len(state) < len(bits))

    def step(self, bits, state, action):
        return (*state, action)

    def loss(self, bits, output, target):
        return sum(a != b for a, b in zip(output, target, strict=True))

    def reference(self, bits, target, state):
        return target[len(state)]

    def network(self):
        return Scores(1, 2)


BITS = [([0, 1], [0, 1]), ([1, 1, 0], [1, 1, 0])]
NETWORKS = {
    "tagger": TAGGER,
    "local steps": TAGGER | {"settings": TINY_NETWORK | {"linear": 0, "local_steps": True}},
    "pretrained": TAGGER | {"encoder": "bpe"},
    "parser": TAGGER | {"task": "parsing", "train": PARSED},
    "corrector of words": EDITS | {"train": PAIRS, "settings": {"width": 8, "warmup": 0}},
    "corrector of letters": EDITS
    | {"train": [("teh", "the"), ("dgo", "dog")], "settings": {"width": 8, "warmup": 0}},
    "pointer": game("pointer", experts=2, hard_fraction=0.5),
    **{policy: game(policy) for policy in ("dual", "ar", "nar")},
    "relations": game("relations", "aor"),
    "sequence to sequence": game("ar", space="tagging"),
    "own network": {"task": OwnNetwork, "train": BITS},
}


def test_the_fake_device_refuses_what_a_gpu_does():
    with fake_device() as device:
        there = torch.ones(2, device=device)
        assert (there * torch.tensor(2.0)).cpu().tolist() == [2, 2]
        with pytest.raises(AssertionError, match="on the device and on the CPU"):
            there + torch.ones(2)
        with pytest.raises((TypeError, RuntimeError)):
            there.numpy()


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_trains_and_decodes_on_a_device(name, tmp_path):
    options = {"epochs": 1} | NETWORKS[name]
    if kind := options.get("encoder"):
        pytest.importorskip("transformers")
        from tests.encoders.tiny import tiny_model

        options["encoder"] = str(tiny_model(kind, tmp_path / "model"))
    inputs = [example[0] for example in options["train"][:2]]
    with fake_device() as device:
        run = l2s.train(**options, device=device, out=tmp_path / "run", quiet=True, skip_checks=True)
        outputs = run.predict(inputs)
        for decoding in ({"beam": 2}, {"samples": 2}):
            assert len(run.decode(inputs, **decoding)) == len(inputs)
    assert l2s.load(run.path, task=options["task"]).predict(inputs) == outputs
