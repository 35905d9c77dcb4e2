"""Sources with side information, and targets with several references.

Both are strings, and compare and hash as their text alone, so code that has no use for the rest ignores it.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Self

_FEATURE = re.compile(r"[^;|,\s]+")


class Source(str):
    """A text with features, such as the tags of an inflection, that a policy reads and never edits."""

    features: tuple[str, ...]

    def __new__(cls, text: str, features: str | Iterable[str] = ()) -> Self:
        """Features are split at semicolons, bars, commas and spaces."""
        source = super().__new__(cls, text)
        joined = features if isinstance(features, str) else " ".join(features)
        source.features = tuple(_FEATURE.findall(unicodedata.normalize("NFC", joined)))
        return source

    def __fingerprint__(self) -> list[str]:
        return [str(self), *self.features]


class Target(str):
    """The first of several right outputs."""

    references: tuple[str, ...]

    def __new__(cls, text: str, *others: str) -> Self:
        target = super().__new__(cls, text)
        target.references = (str(text), *others)
        return target

    def __fingerprint__(self) -> list[str]:
        return list(self.references)


def features_of(source: str) -> tuple[str, ...]:
    return source.features if isinstance(source, Source) else ()


def references_of(target: str) -> tuple[str, ...]:
    return target.references if isinstance(target, Target) else (target,)
