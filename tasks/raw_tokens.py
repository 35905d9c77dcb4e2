"""Divides ordinary text into sentences and tokens: by spaCy's rules, unless the training data disagrees."""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

from l2s.core.errors import UserError
from l2s.formats.conllu import FirstWord

_ANY_LANGUAGE = "xx"
_MOST_WORDS, _LONGEST_WORD, _MOST_PARTS = 10_000, 30, 12  # of those that are kept whole
_LONGEST_SENTENCE = 500  # tokens: parsing takes more than linear time
_ENDINGS = {"d", "m", "s", "ll", "re", "ve", "nt", "na", "ta"}  # that the English rules split off plain words
_NOT = ("n't", "n\u2019t")

_KINDS = {  # of word that the rules may split
    "hashtags": r"#\d*[^\W\d]\w*",
    "mentions": r"@\w+",
    "slashes": r"\w+(?:/\w+)+",
    "hyphens": r"\w+(?:-\w+)+",
    "apostrophes": r"(?:\w{2,}|[iI])['\u2019]\w+",
}
_OF_A_KIND = re.compile("[-#@/'\u2019]")  # each has one of these
_USUALLY_WHOLE = ["hashtags", "mentions"]  # unless training splits them this often:
_OFTEN = 5
_TITLES = ["Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Jr.", "Sr."]


class Token(NamedTuple):
    text: str
    start: int  # in code points of the input
    end: int
    words: Sequence[str]  # several in a multiword token


def fit_tokens(sentences: Iterable[Sequence[str]]) -> dict[str, Any]:
    """Entries for `fitted`: the rules' language, and where the training data splits otherwise."""
    words = ["", *chain.from_iterable(sentences), ""]
    counts, joined, ended = Counter(words), list[str](), Counter[str]()
    marks = {word for word in counts if word in _NOT or (0 < len(word) <= 3 and not word[0].isalnum())}
    for at in compress(range(len(words)), map((marks | _ENDINGS | {"not"}).__contains__, words)):
        before, word, after = words[at - 1 : at + 2]
        if word in marks:
            joined += before + word, word + after, before + word + after
        elif word != "not" or before.lower() == "can":
            ended[before + word] += 1
    apart = Counter(joined)
    marked = {word: count for word, count in counts.most_common() if word and not word.isalnum()}
    if any(" " in word for word in marked):  # as in Vietnamese
        apart.update(filter(marked.__contains__, map(" ".join, pairwise(words))))
    whole = [title for title in _TITLES if counts[title] >= apart[title]]
    whole += [
        word for word, count in marked.items() if count > apart[word] and 1 < len(word) <= _LONGEST_WORD
    ]
    whole = [str(word) for word in whole if "@" not in word]  # a run is no place for addresses
    kinds, likely = [], [list(filter(_OF_A_KIND.search, own)) for own in (marked, apart)]
    for kind, pattern in _KINDS.items():
        kept, cut = (
            sum(own[word] for word in filter(re.compile(pattern).fullmatch, some))
            for own, some in zip((marked, apart), likely, strict=True)
        )
        # A mark on its own is often a dash or a quotation mark, and so says less.
        kinds += [kind] * (2 * kept > cut or (cut < _OFTEN and kind in _USUALLY_WHOLE))
    split = sorted({word.lower() for word, count in ended.items() if count > counts[word] and word.isalpha()})
    is_english = "apostrophes" not in kinds and not marks.isdisjoint(_NOT)  # only those rules split "don't"
    language = {"language": "en"} if is_english else {}
    expanded = Counter(
        (word.token, *map(str, words[at : at + word.size]))
        for at, word in enumerate(words)
        if isinstance(word, FirstWord)
    )
    multiword = {token: own for (token, *own), count in expanded.most_common()[::-1] if count > counts[token]}
    learnt = {"whole": whole[:_MOST_WORDS], "kinds": kinds, "split": split, "multiword": multiword}
    return {**language, "raw_tokens": learnt}


class Tokeniser:
    def __init__(self, fitted: Mapping[str, Any], language: str | None) -> None:
        own = fitted.get("raw_tokens", {})
        split = frozenset(own["split"]) if own else None
        self._pipeline = _pipeline(language or fitted.get("language", _ANY_LANGUAGE), split)
        self._whole = set(own.get("whole", _TITLES))
        self._multiword = own.get("multiword", {})
        self._has_spaces = any(" " in word for word in self._whole)
        self._kinds = re.compile("|".join(_KINDS[kind] for kind in own.get("kinds", _USUALLY_WHOLE)))

    def sentences(self, text: str) -> Iterator[list[Token]]:
        """Each line is a paragraph."""
        for line in re.finditer(r"[^\r\n]+", text):
            # Ordinary spaces in the place of invisible ones keep the offsets.
            document = self._pipeline.tokenizer(re.sub(r"[\s\ufeff\u200b]", " ", line[0]))
            found = [(word.text, line.start() + word.idx) for word in document if not word.is_space]
            parts = [Token(word, start, start + len(word), ()) for word, start in found]
            tokens = [token._replace(words=self._words(token.text)) for token in self._joined(parts)]
            joined = type(document)(document.vocab, words=[token.text for token in tokens])
            for sentence in self._pipeline(joined).sents:
                for at in range(sentence.start, sentence.end, _LONGEST_SENTENCE):
                    yield tokens[at : min(at + _LONGEST_SENTENCE, sentence.end)]

    def _words(self, text: str) -> Sequence[str]:
        if text.istitle() and (lower := self._multiword.get(text.lower())):
            return [lower[0].capitalize(), *lower[1:]]
        return list(self._multiword.get(text, [text]))

    def _joined(self, tokens: Sequence[Token]) -> Iterator[Token]:
        """The longest runs of tokens that make one word."""
        at = 0
        while at < len(tokens):
            run = best = tokens[at]
            first, at = at, at + 1
            for last in range(at, min(first + _MOST_PARTS, len(tokens))):
                if (gap := tokens[last].start - run.end) > self._has_spaces:
                    break
                run = Token(run.text + " " * gap + tokens[last].text, run.start, tokens[last].end, ())
                if run.text in self._whole or self._kinds.fullmatch(run.text):
                    best, at = run, last + 1
            yield best


@cache
def _pipeline(language: str, split: frozenset[str] | None) -> Any:
    """Of plain words that the rules split, such as `wed` and `dont`, only those in `split` are."""
    if importlib.util.find_spec("spacy") is None:
        raise UserError("--raw needs spaCy's tokeniser. In a clone of l2s, run: pip install '.[raw]'")
    try:
        pipeline = importlib.import_module("spacy").blank(language)
    except ImportError as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"spaCy cannot tokenise the language {language!r}: {cause}") from None
    if language == "en":
        rules = dict(pipeline.tokenizer.rules)
        for word in [word for word in rules if word.isalpha()]:
            if word.endswith("d") if split is None else word.lower() not in split:
                del rules[word]
        pipeline.tokenizer.rules = rules
    pipeline.add_pipe("sentencizer")
    return pipeline
