"""Invented news events, so that the task can be tried without data."""

from typing import Any

import numpy as np

_CATEGORIES = {
    "storm": ("flooded", "battered", "cut off"),
    "earthquake": ("shook", "cracked", "flattened"),
    "fire": ("burned", "scorched", "gutted"),
}
_SYLLABLES = ("ka", "lo", "mir", "ven", "tor", "sa", "bel", "nu", "dra", "is")
_PLACES = ("harbour", "school", "bridge", "hospital", "market", "railway", "library", "factory", "airport")
_TOLLS = ("people were injured", "homes were destroyed", "residents were evacuated", "roads were closed")
_SOURCES = (
    "officials said",
    "police confirmed",
    "the mayor reported",
    "according to rescuers",
    "witnesses said",
)
_CHATTER = (
    "Sign up for our newsletter | {name} weather | Contact us",
    "What do you think about {town}? Share your photos!",
    "The {name} club won {number} matches this season.",
    '"I have always loved {town}," a visitor wrote.',
    "Shares in {name} Holdings rose {number} points in early trading.",
    "More on the {town} {category} after the break.",
)


def generate_event(name: str, rng: np.random.Generator, sentences: int = 200) -> dict[str, Any]:
    """An event in the JSON form. Facts come to light one by one and are then repeated, among chatter."""

    def pick(options: tuple[str, ...]) -> str:
        return options[rng.integers(len(options))]

    def invent() -> str:
        return "".join(pick(_SYLLABLES) for _ in range(3)).title()

    town, category = invent(), pick(tuple(_CATEGORIES))
    facts = [
        f"the {category} {pick(_CATEGORIES[category])} the {invent()} {pick(_PLACES)} in {town}"
        if rng.random() < 0.5
        else f"{rng.integers(2, 900)} {pick(_TOLLS)} near {invent()} after the {category}"
        for _ in range(max(sentences // 12, 2))
    ]
    times = 1_900_000_000 + rng.integers(10**7) + rng.exponential(600, sentences).cumsum()
    stream = []
    for index, time in enumerate(times.astype(int).tolist()):
        if index == 1 or rng.random() < 0.4:
            fact = max(index * len(facts) // sentences - int(rng.exponential(2)), 0)
            text, nuggets = f"{facts[fact][0].upper()}{facts[fact][1:]}, {pick(_SOURCES)}.", [fact]
        else:
            text = pick(_CHATTER).format(
                town=town, category=category, name=invent(), number=rng.integers(2, 90)
            )
            nuggets = []
        stream.append({"time": time, "text": text, "nuggets": nuggets})
    return {"event": name, "query": f"{town} {category}", "category": category, "sentences": stream}
