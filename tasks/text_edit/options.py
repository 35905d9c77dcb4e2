"""The settings of text editing."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge

from l2s.options import Probability, Size
from l2s.tasks.text_edit.tokens import Unit

GameName = Literal["aor", "aes", "aec", "edit"]

# The options that only some games use.
_GAMES: dict[str, tuple[GameName, ...]] = {
    "unit": ("edit",),
    "target_unit": ("edit",),
    "vocabulary": ("edit",),
    "writable": ("edit",),
    "thin": ("edit",),
    "script": ("aec", "edit"),
    "order": ("aes",),
    "checker": ("aor",),
    "noise": ("aes", "aec", "edit"),
    "even_noise": ("aes", "aec", "edit"),
    "integers": ("aor", "aes", "aec"),
    "length": ("aor", "aes", "aec"),
    "equations": ("aor", "aes", "aec"),
}


@dataclass(frozen=True)
class Options:
    game: GameName = "edit"  # but aes without data
    space: Literal["game", "tagging", "end2end"] = "game"
    unit: Unit = "word"
    target_unit: Unit | None = None
    vocabulary: Size = 10_000  # the most frequent tokens are known; the others are never edited
    writable: Size = 500  # how many of the most often written tokens an edit can write
    thin: bool = False  # a pass meets a pair that occurs n times only about sqrt(n) times
    script: Literal["levenshtein", "lcs"] = "levenshtein"
    order: Literal["left-right-token", "left-token-right", "token-left-right"] = "left-right-token"
    checker: bool = False  # any true equation is a goal
    noise: Probability = 0.0  # the chance that a pass meets a fresh corruption of a target
    even_noise: bool = False  # all kinds of fault that a token has had are equally likely
    threshold: Probability = 0.0  # an edit of lower confidence is not made
    # Generated data: the paper's N, L and D.
    integers: Size | None = None
    length: Annotated[int, Ge(3)] = 5
    equations: Annotated[int, Ge(10)] = 10_000

    def unused(self) -> dict[str, str]:
        """The options that the game or the space leaves without effect, each with the reason."""
        unused = {
            name: f"it is for game={' or '.join(games)}, not {self.game}"
            for name, games in _GAMES.items()
            if self.game not in games
        }
        if not self.noise:
            unused["even_noise"] = "there is no noise"
        if self.space != "game":
            idle = ["script", "order", "checker"] + ["threshold"] * (self.space == "end2end")
            unused |= dict.fromkeys(idle, f"space={self.space} does not use it")
        return unused
