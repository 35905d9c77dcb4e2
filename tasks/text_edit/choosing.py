"""Which space a command means when it names none."""

from collections.abc import Mapping
from typing import Any

from l2s.core.options import by_every_name

_OF_THE_GAME = ("vocabulary", "writable", "script", "noise", "even_noise")


def implies_game(asked: Mapping[str, Any]) -> bool:
    """Whether demonstrations are read or written, or a policy or a setting is the one-edit game's alone."""
    from l2s.tasks.text_edit.arithmetic.pointer import NumericOptions
    from l2s.tasks.text_edit.rounds.network import ParallelOptions

    given = {key.removeprefix("task.").removeprefix("policy."): value for key, value in asked.items()}
    of_pointer = by_every_name(NumericOptions()).keys() - by_every_name(ParallelOptions()).keys()
    return (
        given.get("game", "edit") != "edit"
        or given["policy"] not in (None, "editor")
        or given["reference"] == "demonstrations"
        or given["demos"]
        or bool(given.keys() & {*_OF_THE_GAME, *of_pointer})
    )
