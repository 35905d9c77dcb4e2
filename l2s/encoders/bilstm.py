"""A bidirectional LSTM over padded rows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from l2s.encoders.base import Encoder


@dataclass(frozen=True)
class BiLSTM(Encoder):
    """A bidirectional LSTM."""

    def build(self, inputs: int, width: int, layers: int, dropout: float) -> nn.Module:
        return _Layers(inputs, width, layers, dropout)


class _Layers(nn.Module):
    """Padding never reaches a real token's state.

    The backward direction runs forward over reversed rows, because on a CPU packed sequences miss the
    fused LSTM kernel and are much slower.
    """

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        """`width` is that of both directions together. Dropout falls between the layers."""
        super().__init__()
        sizes = [inputs] + [width] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in sizes)
        self.backwards = nn.ModuleList(nn.LSTM(size, width // 2) for size in sizes)
        self.dropout = nn.Dropout(dropout)

    def forward(self, rows: Tensor, lengths: Tensor, words: object = None) -> Tensor:
        """States [B, T, width] of rows [B, T, inputs]. Those of the padding mean nothing."""
        batch, longest, _ = rows.shape
        time = torch.arange(longest, device=rows.device)[:, None]
        mirror = torch.where(time < lengths, lengths - 1 - time, time)
        order = (mirror * batch + torch.arange(batch, device=rows.device)).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, order).view(longest, batch, -1)

        states = rows.transpose(0, 1).contiguous()
        for layer, (forward, backward) in enumerate(zip(self.forwards, self.backwards, strict=True)):
            states = self.dropout(states) if layer else states
            states = torch.cat([forward(states)[0], reverse(backward(reverse(states))[0])], dim=2)
        return states.transpose(0, 1)
