"""Where torch computes."""

import torch
from torch import Tensor

from l2s.core.arrays import Array


def sent(array: Array, device: torch.device | str, dtype: torch.dtype | None = None) -> Tensor:
    """A copy on the device. A plain copy to a GPU would wait for all the work that is queued there."""
    return torch.tensor(array, dtype=dtype).to(device, non_blocking=True)
