"""What a run knows of the features that came with its training sources, and its checks on later inputs."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from l2s.core.errors import UserError
from l2s.tasks.text_edit.examples import features_of, source_with

MISSING = (
    "this run was trained with features, and the source has none. Give them as a third column, or as a "
    "column or field named `features`"
)


@dataclass
class SideInformation:
    known: frozenset[str] = frozenset()
    optional: bool = True  # whether some training sources had no features
    ignored: str = ""  # why features are not read, if they are not
    _warned: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.known)

    @staticmethod
    def of(fitted: Mapping[str, Any], unreadable: str) -> "SideInformation":
        """`unreadable` is the name of the space, if that cannot read features."""
        if entry := fitted.get("side_information"):
            return SideInformation(frozenset(entry["known"]), entry["optional"])
        if unreadable:
            return SideInformation(ignored=f"space={unreadable} cannot read them")
        return SideInformation(ignored="this run was trained without any" if fitted else "")

    def fit(self, sources: Sequence[str]) -> dict[str, Any]:
        """The entry for `fitted`, if these sources or an earlier run's have features."""
        known = self.known.union(*map(features_of, sources))
        optional = any(source.strip() and not features_of(source) for source in sources)
        return {"side_information": {"known": sorted(known), "optional": optional}} if known else {}

    def lacking(self, source: str) -> bool:
        return not self.optional and bool(source.strip()) and not features_of(source)

    def checked(self, source: str) -> str:
        """One input of the user's."""
        if not self:
            return source
        if self.lacking(source):
            raise UserError(f"{source!r:.60}: {MISSING}.")
        for feature in sorted(set(features_of(source)) - self.known)[:1]:
            self._warn("unknown", f"Some features, such as {feature!r:.60}, were not seen in training.")
        return source

    def readable(self, sources: Sequence[str]) -> Sequence[str]:
        """A set of inputs, as the policy is to see them."""
        given = any(map(features_of, sources))
        if given and self.ignored:
            self._warn("ignored", f"The features are ignored: {self.ignored}.")
            return [source_with(source) for source in sources]
        if self and not given and (first := next(filter(str.strip, sources), None)):
            self.checked(first)
            self._warn("none", "This run was trained with features, and some inputs come without any.")
        return sources

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            logging.getLogger("l2s").warning("Warning: %s", message)


def describe_features(sources: Iterable[str]) -> list[str]:
    counts = Counter(feature for source in sources for feature in features_of(source))
    commonest = ", ".join(repr(feature) for feature, _ in counts.most_common(5))
    return [f"Side information: {len(counts):,} different features, most often {commonest}."] * bool(counts)
