"""The training settings that text editing starts from, tuned on the dev sets of its benchmarks."""

from typing import Any

_POINTER: dict[str, dict[str, Any]] = {
    "aor": {
        "width": 16,
        "embedding": 12,
        "waves": 0,
        "log_waves": 0,
        "operands": 5,
        "first_layers": 2,
        "second_layers": 1,
        "window": 0,
        "minibatch": 200,
    },
    "aes": {"width": 16, "window": 3, "weight_decay": 0.1},
    "aec": {
        "width": 96,
        "embedding": 12,
        "waves": 0,
        "log_waves": 0,
        "first_layers": 1,
        "operands": 5,
        "window": 8,
    },
    "edit": {"width": 96, "numbers": False, "second_layers": 1, "window": 3, "dropout": 0.1},
}
_EPOCHS = {"aor": 10, "aes": 12, "aec": 10, "edit": 10}


def defaults(game: str, algo: str, policy: str, generated: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {"epochs": _EPOCHS[game], "batch": 256, "chunk": 128, "cap": 1, "distinct": True}
    if policy == "pointer":
        chosen |= {"lr": 5e-3} | _POINTER[game]
    if game == "aec":
        chosen |= {"labels": "all", "cap": 6}
    if algo == "lols":
        chosen |= {"warmup": 0.25, "steps": 1, "top": 2}
    if generated and game == "aes":
        chosen |= {"epochs": 4}
    return chosen
