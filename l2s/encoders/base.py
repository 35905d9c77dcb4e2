"""The contract of an encoder."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from l2s.core.registry import Registry

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Encoder(ABC):
    """The part of a network that puts tokens in context. Its fields are its settings."""

    @abstractmethod
    def build(self, inputs: int, width: int, layers: int, dropout: float) -> "nn.Module":
        """A new module, with the sizes that the policy's settings give.

        It is called with the policy's embeddings [B, T, inputs], the lengths [B], and an iterable of each
        row's tokens as strings. It returns vectors [B, T, width], in which padding must not affect a token's.
        """


ENCODERS: Registry[Encoder] = Registry(Encoder, "encoder", "l2s.encoders", "--encoder")
