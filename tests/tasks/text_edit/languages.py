"""Invented languages, each with one thing that an editor of real text must learn."""

import unicodedata

import numpy as np

from l2s.tasks.text_edit.examples import Source

CONSONANTS, VOWELS = "bdgklmnprst", "aeiou"


def word(rng, syllables=None):
    count = syllables or rng.integers(2, 4)
    return "".join(rng.choice(list(CONSONANTS)) + rng.choice(list(VOWELS)) for _ in range(count))


def pronunciations(count, seed=0):
    """The two sides share no symbol. An x gives two phones, an h none, and a k depends on the next letter."""
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        spelling = word(rng).replace("b", "x").replace("d", "h")
        sounds = spelling.replace("x", "gs").replace("h", "").replace("ki", "ci")
        pairs.append((spelling, " ".join(f"{ord(sound)}" for sound in sounds)))
    return pairs


def hangul(count, seed=0):
    """Random syllable blocks, of which few recur, and a phone for each letter in them."""
    rng = np.random.default_rng(seed)
    words = ["".join(map(chr, rng.integers(0xAC00, 0xD7A4, 3))) for _ in range(count)]
    return [
        (one, " ".join(f"{ord(part) % 256}" for part in unicodedata.normalize("NFD", one))) for one in words
    ]


def inflections(count, seed=0):
    """The tag chooses the ending, and a prefix moves to the end."""
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        prefix = rng.choice(["", "", "", "ux", "oxy", "yz"])
        stem, (tag, ending) = word(rng), [("PST", "te"), ("PRS", "s"), ("IMP", "")][rng.integers(3)]
        pairs.append((Source(f"{prefix}{stem}n", f"V;{tag}"), f"{stem}{ending} {prefix}".strip()))
    return pairs


def suffix_chains(count, seed=0):
    """Each of four tags adds a suffix, whose vowel is the stem's last. Whole endings seldom recur."""
    rng, pairs = np.random.default_rng(seed), []
    suffixes = [
        ["", "l_r"],
        ["", "m", "n", "m_z", "n_z", "s_"],
        ["", "d_", "d_n", "y_", "n_n"],
        ["", "k_", "t_r"],
    ]
    for _ in range(count):
        stem, picks = word(rng), [rng.integers(len(choices)) for choices in suffixes]
        ending = "".join(choices[pick] for choices, pick in zip(suffixes, picks, strict=True))
        tags = [f"{name}{pick}" for name, pick in zip("NPCK", picks, strict=True)]
        pairs.append((Source(stem, tags), stem + ending.replace("_", stem[-1])))
    return pairs


def sentences(count, seed=0):
    """Nearly all words are new. Faults: no capital, no comma before 'ki', -oq for -on, a detached 'su'."""
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        source, target = [word(rng, 3)], []
        target.append(source[0].capitalize())
        for _ in range(rng.integers(2, 7)):
            new = word(rng, 3)
            options = [(new, new)] * 5 + [("ki", ", ki"), (f"{new}oq", f"{new}on"), (f"su {new}", f"su{new}")]
            old, right = options[rng.integers(len(options))]
            source.append(old)
            target.append(right)
        pairs.append((" ".join(source), " ".join(target)))
    return pairs
