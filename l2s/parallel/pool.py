"""A pool of Ray actors. Each holds the training set, and does chunks with the weights that it is sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray

from l2s.algorithms.searn import Searn
from l2s.errors import UserError
from l2s.parallel.crew import Crew, Died, crew
from l2s.parallel.remote_workshop import RemoteWorkshop
from l2s.policies.base import Policy
from l2s.runs.config import Flags
from l2s.runs.workshop import Job, Pool, Report, Workshop
from l2s.search.predictor import Ensemble

_COPIES = 4  # of the weights, that the object store has room for


@contextmanager
def actors(workshop: Workshop, policy: Policy, flags: Flags) -> Iterator[Pool]:
    """`flags.workers` actors, on the cluster at `flags.ray_address` or on a Ray that ends with the block."""
    assert flags.workers
    remote = RemoteWorkshop(workshop, policy, flags.threads)
    size = sum(array.nbytes for array in policy.weights().values())
    with crew(remote, flags.workers, flags.ray_address, flags.threads, _COPIES * size) as team:
        yield Actors(team)


class Actors:
    def __init__(self, team: Crew) -> None:
        self._team = team
        self._sent: list[
            tuple[Policy, Any]
        ] = []  # the last ensemble's members, and their weights' references

    def run(self, jobs: Sequence[Job], ensemble: Ensemble) -> list[Report]:
        weights = self.broadcast(ensemble, settled=isinstance(jobs[0].algorithm, Searn))
        names = [reference.hex() for reference in weights]
        reports = {}
        for call, report, worker, cpu_s in self._team.map(
            [(job, ensemble.shares, names, *weights) for job in jobs]
        ):
            if isinstance(report, Died):
                numbers = ", ".join(str(index + 1) for index in sorted(jobs[call].ids))
                raise UserError(f"The chunk with the training examples {numbers} cannot be done. {report}")
            if isinstance(report, Exception):
                raise report
            reports[call] = replace(report, worker=worker, cpu_s=cpu_s)
        return [reports[call] for call in range(len(jobs))]

    def broadcast(self, ensemble: Ensemble, settled: bool) -> list[Any]:
        """A reference to each member's weights. Members that no longer learn are stored only once."""
        known = {id(member): reference for member, reference in self._sent} if settled else {}
        self._sent = [
            (member, known.get(id(member)) or ray.put(dict(member.weights()))) for member in ensemble.members
        ]
        return [reference for _, reference in self._sent]
