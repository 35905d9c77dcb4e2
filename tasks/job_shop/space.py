"""The search space of a batch of instances, and the makespan as its loss."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from l2s.core.arrays import Floats, Ints
from l2s.core.compiled import CompiledSpace, Kernels
from l2s.core.space import Loss, Paths, States
from l2s.tasks.job_shop import kernels
from l2s.tasks.job_shop.features import WIDTHS, features
from l2s.tasks.job_shop.instance import Instance
from l2s.tasks.job_shop.kernels import CUTOFF, FIRST, INFO, LEFT, MAKESPAN, NEVER, ON

_KERNELS = Kernels(kernels.legal, kernels.step, features)


class ShopSpace(CompiledSpace):
    def __init__(self, instances: Sequence[Instance]) -> None:
        self.instances, sizes = instances, np.array([instance.size for instance in instances])
        self.step_bound = rows = max(len(instance.times) + len(instance.lengths) for instance in instances)
        shops = np.zeros((len(instances), rows, kernels.SHOP_COLUMNS))
        self._empty = np.zeros(
            (len(instances), kernels.STATE_ROWS, max(sizes.max() + 1, kernels.INFO_COLUMNS))
        )
        start = np.empty_like(self._empty)
        for instance, shop, empty, state in zip(instances, shops, self._empty, start, strict=True):
            kernels.build(instance.lengths, instance.machines, instance.times, shop, empty)
            state[:] = empty
            kernels.step(shop, state, -1)
        super().__init__(_KERNELS, shops, start, list(WIDTHS), int(sizes[:, 0].max()) + 1)

    def outputs(self, paths: Paths) -> list[Any]:
        schedules, actions = [], np.ascontiguousarray(paths.actions[:, 0], np.int32)
        for example, end, (first, last) in zip(
            paths.ends.example, paths.ends.data, pairwise(paths.starts), strict=True
        ):
            instance, shop = self.instances[example], self.inputs[example]
            starts = kernels.start_times(shop, self._empty[example], actions[first:last])[shop[:, LEFT] > 0]
            makespan = instance.plain(end[INFO, MAKESPAN])
            schedules.append({"makespan": makespan, "starts": instance.by_job(instance.plain(starts))})
        return schedules

    def describe(self, states: States) -> list[str]:
        lines = []
        for example, state in zip(states.example.tolist(), states.data, strict=True):
            machine, names = int(state[ON, int(state[INFO, FIRST])]), self.instances[example].machine_names
            if state[INFO, CUTOFF] == NEVER:
                lines.append(f"makespan {state[INFO, MAKESPAN]:.10g}")
            else:
                lines.append(
                    f"machine {names[machine] if names else machine} before {state[INFO, CUTOFF]:.10g}"
                )
        return lines

    def name(self, states: States, actions: Ints) -> list[str]:
        names = [self.instances[example].job_names for example in states.example.tolist()]
        return [
            f"job {own[job] if own else job}" for own, job in zip(names, actions[:, 0].tolist(), strict=True)
        ]


class Makespan(Loss):
    def end(self, states: States) -> Floats:
        return states.data[:, INFO, MAKESPAN]
