"""The training settings that text editing starts from, tuned on the dev sets of its benchmarks."""

from typing import Any

_BY_SIZE = {"frequencies": 0, "log_frequencies": 0}  # among ten integers, sinusoids only help to memorise
_POINTER: dict[str, dict[str, Any]] = {
    "aor": {
        **_BY_SIZE,
        "width": 16,
        "embedding": 12,
        "operands": 5,
        "first_layers": 2,
        "second_layers": 1,
        "policy.window": 0,
        "minibatch": 200,
    },
    "aes": {"width": 16, "policy.window": 3, "weight_decay": 0.1},
    "aec": {
        **_BY_SIZE,
        "width": 96,
        "layers": 2,
        "embedding": 16,
        "decoder_width": 96,
        "second_layers": 1,
        "policy.window": 1,
        "weight_decay": 0.1,
    },
    "edit": {
        "width": 96,
        "numbers": False,
        "decoder_width": 96,
        "second_layers": 1,
        "policy.window": 2,
        "dropout": 0.1,
        "minibatch": 32,
    },
}
_OTHERS: dict[str, dict[str, Any]] = {
    "relations": {"lr": 0.06, "weight_decay": 0, "minibatch": 500, "batch": 1000, "chunk": 1000, "cap": 1},
    "linear": {"epochs": 5, "bits": 22},
    "neural": {
        "width": 96,
        "layers": 1,
        "embedding": 24,
        "hidden": 96,
        "dropout": 0.1,
        "lr": 0.01,
        "batch": 48,
    },
}


def defaults(game: str, algo: str, policy: str, generated: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {"epochs": 10, "batch": 256, "chunk": 128, "distinct": True}
    chosen |= {"lr": 5e-3, **_POINTER[game]} if policy == "pointer" else _OTHERS.get(policy, {})
    if game == "aec":
        chosen |= {"labels": "all"}
    if game == "edit":
        chosen |= {"cap": 2}
    if algo == "lols":
        chosen |= {"warmup": 0.25, "cap": 1, "steps": 1, "top": 2, "batch": 1024, "chunk": 512, "lag": 1}
    if (game, algo, policy) == ("aes", "ta", "pointer"):  # on the other games, local steps cost accuracy
        chosen |= {"local_steps": True, "lr": 8e-3}
    if generated and game == "aes" and policy == "pointer":
        chosen |= {"epochs": 2 if algo == "ta" else 4}
    return chosen
