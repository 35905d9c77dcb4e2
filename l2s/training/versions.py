"""The learned policy as each batch sees it, which under `lag` is no longer as the learner has it."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, cast

from l2s.algorithms.base import Schedule
from l2s.config.setup import Training
from l2s.core.arrays import Array, Weights, nested, within
from l2s.policies.adam import AdamLearner
from l2s.policies.base import Policy, WeightDelta
from l2s.policies.predictor import Ensemble
from l2s.training.cost_scale import CostScale

_BEHIND = 8  # an actor that has missed this many updates, beyond the lag, can still catch up by their changes
_names = itertools.count()


@dataclass(eq=False)
class Snapshot:
    """A policy's weights after some update.

    If the learner reports its changes, `arrays` are the live ones, and each snapshot leads to the next.
    """

    arrays: Weights
    change: WeightDelta | None = None  # from the snapshot before
    next: "Snapshot | None" = None
    name: int = field(default_factory=_names.__next__)

    def later(self) -> Iterator["Snapshot"]:
        snapshot = self
        while snapshot.next:
            yield (snapshot := snapshot.next)

    def weights(self) -> Weights:
        """Not necessarily a copy."""
        if not self.next:
            return self.arrays
        arrays = copied(self.arrays)
        for snapshot in reversed(list(self.later())):
            assert snapshot.change
            arrays[snapshot.change.name].put(snapshot.change.at, snapshot.change.old)
        return arrays


@dataclass(frozen=True, eq=False)
class Version:
    """What a chunk is done with. The members may be the live ones, so they serve until the next update."""

    ensemble: Ensemble
    start: Weights = field(default_factory=dict)  # of local steps, if chunks take them
    scale: CostScale = field(default_factory=CostScale)
    snapshots: Sequence[Snapshot] = ()  # of the members, if they are needed later or elsewhere


class PolicyHistory:
    """The versions that the next `lag` + 1 batches see.

    A batch sees the weights from `lag` updates before its own, or those at the start of its epoch. In process
    and without a lag, no weights are copied.
    """

    def __init__(self, schedule: Schedule, training: Training, remote: bool) -> None:
        self._schedule, self._training, self._remote = schedule, training, remote
        self._recent: deque[Version] = deque(maxlen=training.lag + 1)
        self._chain: deque[Snapshot] = deque(maxlen=training.lag + _BEHIND)
        self._frozen: list[tuple[Policy, Snapshot]] = []

    def seen(self, ahead: int) -> Version:
        """By the batch that comes this many after the next one to learn from."""
        return self._recent[max(len(self._recent) - 1 - self._training.lag + ahead, 0)]

    def advance(self, scale: CostScale) -> None:
        """Note the present weights. Call it before each update."""
        ensemble, snapshots = self._schedule.current(), []
        if self._remote or self._training.lag:
            members = ensemble.members
            snapshots = self._fixed(members) if ensemble.frozen else list(map(self._snapshot, members))
        start = cast(AdamLearner, self._schedule.learner).start() if self._training.local_steps else {}
        self._recent.append(Version(ensemble, start, scale, snapshots))

    def end_epoch(self) -> Version:
        """The epoch's result."""
        self._recent.clear()
        ensemble = self._schedule.end_epoch()
        if not self._remote:
            return Version(ensemble)
        if ensemble.frozen:
            return Version(ensemble, snapshots=self._fixed(ensemble.members))
        return Version(ensemble, snapshots=[Snapshot(member.weights()) for member in ensemble.members])

    def state(self) -> tuple[Weights, list[dict[str, Any]]]:
        """The versions before the present one, as arrays and notes for a checkpoint."""
        arrays, notes = {}, []
        for age, version in enumerate(list(self._recent)[:-1]):
            arrays[f"lagged/{age}/start"] = version.start
            arrays |= {f"lagged/{age}/{at}": one.weights() for at, one in enumerate(version.snapshots)}
            notes.append({"shares": list(version.ensemble.shares), "scale": asdict(version.scale)})
        return nested(arrays), notes

    def restore(self, arrays: Weights, notes: Sequence[dict[str, Any]]) -> None:
        for age, note in enumerate(notes):
            snapshots = [Snapshot(within(f"lagged/{age}/{at}", arrays)) for at in range(len(note["shares"]))]
            members = [self._schedule.policy.with_weights(snapshot.arrays) for snapshot in snapshots]
            start, scale = within(f"lagged/{age}/start", arrays), CostScale(**note["scale"])
            self._recent.append(Version(Ensemble(members, note["shares"]), start, scale, snapshots))

    def _fixed(self, members: Sequence[Policy]) -> list[Snapshot]:
        """A member that no longer learns keeps its snapshot, and so is sent only once."""
        known = {id(member): snapshot for member, snapshot in self._frozen}
        snapshots = [known.get(id(member)) or Snapshot(member.weights()) for member in members]
        self._frozen = list(zip(members, snapshots, strict=True))
        return snapshots

    def _snapshot(self, policy: Policy) -> Snapshot:
        schedule, kind = self._schedule, type(self._schedule)
        # A schedule with methods of its own may change the weights behind the learner's back.
        plain = all(
            getattr(kind, name) is getattr(Schedule, name) for name in ("learn", "current", "end_epoch")
        )
        if not plain or (change := schedule.learner._changed()) is None:
            return Snapshot(copied(policy.weights()))
        snapshot = Snapshot(policy.weights(), change)
        if self._chain:
            self._chain[-1].next = snapshot
        self._chain.append(snapshot)
        return snapshot


def copied(weights: Weights) -> dict[str, Array]:
    return {name: array.copy() for name, array in weights.items()}
