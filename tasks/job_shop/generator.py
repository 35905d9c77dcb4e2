"""Random instances."""

import re

import numpy as np

from l2s.core.errors import UserError
from l2s.tasks.job_shop.instance import Instance

OTHER_FAMILIES = ("flow", "two_stage", "narrow", "skewed", "ragged")


def parse_sizes(text: str) -> list[tuple[int, int]]:
    """The (jobs, machines) of text such as "10x10,20x5"."""
    sizes = [re.fullmatch(r"([1-9][0-9]*)[xX]([1-9][0-9]*)", size) for size in text.replace(",", " ").split()]
    if not sizes or not all(sizes):
        raise UserError(f"Sizes are jobs x machines, as in 10x10,20x5, and not {text!r}.")
    return [(int(size[1]), int(size[2])) for size in sizes if size]


def generate(
    rng: np.random.Generator, jobs: int, machines: int, family: str = "uniform", name: str = ""
) -> Instance:
    """In the uniform family, as in Taillard's, each job visits every machine once, for a time of 1 to 99.

    The others change one thing. flow: all routes are nearly the same. two_stage: one half of the machines
    comes first. narrow and skewed: the times. ragged: jobs differ in length and may revisit a machine.
    """
    shape, stage = (jobs, machines), np.arange(machines)
    rank, times, lengths = rng.random(shape), rng.integers(1, 100, shape), np.full(jobs, machines)
    if family == "flow":
        rank = stage + rng.normal(size=shape) * machines * rng.uniform(0, 0.3)
    elif family == "two_stage":
        rank += stage >= machines // 2
    elif family == "narrow":
        times = rng.integers(rng.integers(10, 45), 76, shape)
    elif family == "skewed":
        times = np.ceil(rng.lognormal(3.5, 0.9, shape))
    routes = rank.argsort(axis=1)
    if family == "ragged":
        routes, lengths = (
            rng.integers(machines, size=shape),
            rng.integers(1 + machines // 3, machines + 1, jobs),
        )
    kept = stage < lengths[:, None]
    return Instance(name, lengths, routes[kept], times[kept].astype(np.float64))
