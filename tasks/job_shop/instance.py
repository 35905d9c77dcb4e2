"""A job-shop instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from l2s.core.arrays import Floats, Ints, starts_of
from l2s.core.errors import UserError

LONGEST_TIME = 1e12  # sums of whole numbers stay exact below 2^53
_LIST, _MACHINE, _TIME = (
    (list, tuple, np.ndarray),
    (int, str, float, np.generic),
    (float, int, np.integer, np.floating),
)


@dataclass(frozen=True, eq=False)
class Instance:
    """Jobs, each a sequence of operations. The O operations are listed job by job."""

    name: str
    lengths: Ints  # [J] each job's number of operations
    machines: Ints  # [O] numbered from 0
    times: Floats  # [O]
    machine_names: Sequence[Any] = ()  # by default the numbers
    job_names: Sequence[Any] = ()

    @staticmethod
    def of(jobs: Sequence[Sequence[Any]], name: str = "", job_names: Sequence[Any] = ()) -> "Instance":
        """From a list of (machine, time) pairs for each job. A machine is a name or a number."""
        for number, job in enumerate(jobs, 1):
            if not _is_list(job) or not len(job) or not all(map(_is_operation, job)):
                raise UserError(
                    f"Job {number} is not a list of [machine, time] pairs with times from 0 to "
                    f"{LONGEST_TIME:g}: {job!r:.80}."
                )
        machines, times = zip(*(operation for job in jobs for operation in job), strict=True)
        names = list(
            dict.fromkeys(
                machine.item() if isinstance(machine, np.generic) else machine for machine in machines
            )
        )
        # Machines are numbered as they first appear, so that their names cannot change a schedule.
        numbers = {machine: number for number, machine in enumerate(names)}
        lengths, numbered = (
            np.array(list(map(len, jobs))),
            np.array([numbers[machine] for machine in machines]),
        )
        return Instance(name, lengths, numbered, np.array(times, np.float64), names, list(job_names))

    @staticmethod
    def accepted(value: Any) -> "Instance":
        """From an instance, a list of jobs, or what `as_json` gives."""
        if isinstance(value, Instance):
            return value
        record = value if isinstance(value, Mapping) else {"jobs": value}
        jobs, names = record.get("jobs"), record.get("job_names", ())
        if not _is_list(jobs) or not len(jobs) or not _is_list(names) or len(names) not in (0, len(jobs)):  # type: ignore[arg-type]
            raise UserError(
                f"An instance is a list of jobs, each a list of [machine, time], not {value!r:.80}."
            )
        return Instance.of(jobs, str(record.get("name", "")), names)  # type: ignore[arg-type]

    def as_json(self) -> dict[str, Any]:
        names = self.machine_names or range(self.machines.max() + 1)
        operations = [
            [names[machine], time]
            for machine, time in zip(self.machines, self.plain(self.times), strict=True)
        ]
        job_names = {"job_names": list(self.job_names)} if self.job_names else {}
        return {"name": self.name, "jobs": self.by_job(operations), **job_names}

    def by_job(self, values: list[Any]) -> list[list[Any]]:
        """A value for each operation, as a list for each job."""
        return [values[first:last] for first, last in pairwise(starts_of(self.lengths).tolist())]

    def plain(self, times: Floats) -> Any:
        """Times as Python numbers, which are integers if all the instance's times are."""
        return (times if (self.times % 1).any() else times.astype(np.int64)).tolist()

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of jobs and of machines."""
        return len(self.lengths), int(self.machines.max()) + 1

    @property
    def lower_bound(self) -> float:
        """The work of the longest job or of the busiest machine."""
        longest = np.add.reduceat(self.times, starts_of(self.lengths)[:-1]).max()
        return float(max(longest, np.bincount(self.machines, self.times).max()))


def _is_list(value: Any) -> bool:
    return isinstance(value, _LIST)


def _is_operation(pair: Any) -> bool:
    if not _is_list(pair) or len(pair) != 2 or not isinstance(pair[0], _MACHINE):
        return False
    time: Any = pair[1]
    return isinstance(time, _TIME) and not isinstance(time, bool) and 0 <= float(time) <= LONGEST_TIME
