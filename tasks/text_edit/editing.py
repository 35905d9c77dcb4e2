"""What differs between the search spaces of text editing. `TextEdit` delegates these methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from l2s.core.space import Loss, Reference, Space
from l2s.core.task import Example
from l2s.tasks.text_edit.options import Options
from l2s.tasks.text_edit.tokens import Unit, split


@dataclass(frozen=True)
class Editing(ABC):
    """Each method is that of `Task` with the same name."""

    options: Options
    fitted: Mapping[str, Any]

    default_algo: ClassVar[str] = "ta"
    reads_features: ClassVar[bool] = False  # whether its policies see the side information of a `Source`

    @property
    def threshold(self) -> float:
        """The one given, else the one tuned on dev. A space carries it, since tuning keeps the policy."""
        given = self.options.threshold
        return self.fitted.get("threshold", 0.0) if given is None else given

    @property
    def thresholds(self) -> Sequence[float]:
        """Those to try on dev, in rising order. The first must hold no edit back."""
        return ()

    @property
    def target_unit(self) -> Unit:
        return self.options.target_unit or self.options.unit

    def tokens(self, source: str, target: str) -> tuple[list[str], list[str]]:
        return split(source, self.options.unit), split(target, self.target_unit)

    @abstractmethod
    def policies(self) -> Mapping[str, str]: ...

    @abstractmethod
    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]: ...

    @abstractmethod
    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]: ...

    @abstractmethod
    def encode(self, inputs: Sequence[str]) -> Sequence[Any]: ...

    @abstractmethod
    def size(self, encoded: Any) -> int: ...

    @abstractmethod
    def make_space(self, inputs: Sequence[Any]) -> Space: ...

    @abstractmethod
    def make_loss(self, space: Any, targets: Sequence[str]) -> Loss: ...

    @abstractmethod
    def make_reference(self, name: str, space: Any, targets: Sequence[str]) -> Reference: ...

    def references(self) -> Sequence[str]:
        return ("optimal",)

    def data_defaults(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        return {}

    def training_set(self, encoded: Sequence[Example]) -> Sequence[Example]:
        return encoded

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        return example
