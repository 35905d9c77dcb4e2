"""The settings of a pretrained Hugging Face encoder. This module imports neither torch nor transformers."""

import copy
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from l2s.core.errors import UserError
from l2s.core.options import Count, Positive, Size
from l2s.encoders.base import Encoder

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Pretrained(Encoder):
    """A Hugging Face encoder, with a BiLSTM on top that also reads the policy's own embeddings."""

    model: str = ""  # its name or folder; --encoder NAME is short for this
    lr: Positive = 6e-5  # its peak learning rate
    freeze: bool = False  # whether it keeps its pretrained weights
    layers: Size | None = None  # use only this many of its first layers, which is faster
    frozen_layers: Count = 0  # this many of its first layers keep their weights, which is faster
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: bfloat16 if the hardware has it

    pretrained: ClassVar[bool] = True

    def fit(self, earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        origin = {"encoder.model": self.model, "encoder.layers": self.layers}
        if "encoder.config" not in earlier:
            return {**origin, **_hub().described(self.model, self.layers)}
        for name, value in origin.items():
            if earlier[name] != value:
                raise UserError(f"The earlier run has {name} = {earlier[name]!r}, which cannot change.")
        return {name: value for name, value in earlier.items() if name.startswith("encoder.")}

    def with_fitted(self, fitted: Mapping[str, Any]) -> Self:
        encoder = copy.copy(self)
        vars(encoder)["_fitted"] = fitted
        return encoder

    def build(self, inputs: int, width: int, layers: int, dropout: float) -> "nn.Module":
        _hub()
        from l2s.encoders.transformer import Transformer, WithBiLSTM

        return WithBiLSTM(Transformer(self, vars(self)["_fitted"]), inputs, width, layers, dropout)


def _hub() -> Any:
    if importlib.util.find_spec("transformers") is None:
        raise UserError(
            "A pretrained encoder needs the transformers package. In a clone of l2s, run: "
            "pip install '.[pretrained]'"
        )
    return importlib.import_module("l2s.encoders.hub")
