"""The ways to write entities as tags. Search and scores know only BIO, and the others are converted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from l2s.tasks.tagging.entities import is_bio, repaired, spans

# The letters of an entity of one word, and of the first, inner and last words of a longer one.
_LETTERS = ("BBII", "SBIE", "UBIL", "SBME", "WBME", "BBIE", "EIIE")
_OUTSIDE = ("O", "o", "0")
_PREFIXED = re.compile(r"(?i)([BIESLUMW])(?:([-_])(.*))?")
_SUFFIXED = re.compile(r"(?i)(.+)([-_])([BIESLUMW])")
_SAMPLE = 2000  # sentences that tell the scheme


class _Parts(NamedTuple):
    letter: str
    separator: str
    type: str


@dataclass(frozen=True)
class Scheme:
    letters: str = _LETTERS[0]
    separator: str = "-"
    outside: str = "O"
    suffixed: bool = False  # as in PER-B
    types: Mapping[str, str] = field(default_factory=dict)  # the spelling of each, by its lower case

    def read(self, tags: Sequence[str]) -> list[str]:
        """Tags of any scheme as BIO, with this one's spelling of the types."""
        read, is_closed = [], False
        for tag in tags:
            if parts := _parts(tag, self.suffixed) or _parts(tag, not self.suffixed):
                letter, name = parts.letter.upper(), self.types.get(parts.type.lower(), parts.type)
                tag = ("B" if is_closed or letter in "BSUW" else "I") + f"-{name}" * bool(parts.separator)
            is_closed = parts is not None and parts.letter.upper() in "ELSUW"
            read.append("O" if tag in _OUTSIDE else tag)
        return repaired(read)

    def write(self, tags: list[str]) -> list[str]:
        """From BIO."""
        if (self.letters, self.separator, self.outside, self.suffixed) == (_LETTERS[0], "-", "O", False):
            return tags
        written = [self.outside] * len(tags)
        for first, last, name in spans(tags):
            letters = self.letters[1] + self.letters[2] * (last - first - 1) + self.letters[3]
            for at, letter in enumerate(letters if last > first else self.letters[0], first):
                parts = (name, letter) if self.suffixed else (letter, name)
                written[at] = self.separator.join(parts) if name else letter
        return written


def find_scheme(targets: Sequence[Sequence[str]], counts: Counter[str]) -> Scheme | None:
    """The one in which these tags are entities, if there is any."""
    tags = [tag for tag, _ in counts.most_common() if tag not in _OUTSIDE]
    suffixed = not all(_parts(tag, False) for tag in tags)
    found = [parts for tag in tags if (parts := _parts(tag, suffixed))]
    if not tags or len(found) < len(tags):
        return None
    outside = max(_OUTSIDE, key=counts.__getitem__)
    types = {parts.type.lower(): parts.type for parts in reversed(found)}
    spelled = Scheme(_LETTERS[0], found[0].separator or "-", outside, suffixed, types)
    seen, case = (
        {parts.letter.upper() for parts in found},
        str.lower if found[0].letter.islower() else str.upper,
    )
    fitting = [replace(spelled, letters=case(letters)) for letters in _LETTERS if seen <= {*letters}]
    is_typed = all(parts.separator for parts in found)
    if is_bio(counts) or (seen <= {"B", "I"} and is_typed and not suffixed):
        return fitting[0]
    # Letters such as B, E and S may be plain tags too, so most sentences must be well formed.
    sample = [own for own in targets if any(tag not in _OUTSIDE for tag in own)][:_SAMPLE]
    sound = [sum(_folded(each.write(each.read(own))) == _folded(own) for own in sample) for each in fitting]
    is_evident = is_typed and (not suffixed or "B" in seen) and counts[outside] > 0
    if not fitting or (not is_evident and (len(seen) < 2 or max(sound) < 0.9 * len(sample))):
        return None
    return fitting[sound.index(max(sound))]


def entity_type(tag: str) -> str:
    """Empty for any other tag."""
    parts = _parts(tag, False) or _parts(tag, True)
    return parts.type if parts else ""


def is_entity_tag(tag: str) -> bool:
    return tag in _OUTSIDE or bool(_parts(tag, False) or _parts(tag, True))


def strays(counts: Mapping[str, int]) -> set[str]:
    """The few tags, such as a header's or a typo, that keep these from being entities in any scheme."""
    odd = {tag for tag in counts if not is_entity_tag(tag)}
    has_entities = any(tag[0] in "BbIi" and entity_type(tag) for tag in counts if tag)
    return odd if has_entities and sum(counts[tag] for tag in odd) < 0.05 * sum(counts.values()) else set()


@lru_cache(4096)
def _parts(tag: str, suffixed: bool) -> _Parts | None:
    match = (_SUFFIXED if suffixed else _PREFIXED).fullmatch(tag)
    return match and _Parts(*match.groups("")[:: -1 if suffixed else 1])


def _folded(tags: Iterable[str]) -> list[str]:
    return [tag.lower().replace("_", "-") for tag in tags]
