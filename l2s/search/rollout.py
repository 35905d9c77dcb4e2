"""The costs of one-step deviations, by roll-outs that run in lock step and merge where they meet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from l2s.core.arrays import Floats, Ints
from l2s.core.options import Size
from l2s.core.space import Agent, EpisodeRequest, Loss, Reference, Space, States
from l2s.search.combined import BestOf, MeanOf
from l2s.search.merging import first_equal
from l2s.search.mixtures import PerRollout
from l2s.search.rollin import require_progress

# A plain Python state can be of any size. This guess keeps their frontier to some thousands.
_OBJECT_BYTES = 2048

Finish = Callable[[States, Agent], Floats]


@dataclass(frozen=True)
class RollOutShortcuts:
    """None of these changes a cost."""

    merge: bool = True  # finish roll-outs that reach the same state only once
    closed_form: bool = True  # use the reference's exact cost-to-go where it has one
    frontier_mb: Size = 16  # the most megabytes of states that are rolled out at once


def cost_to_go(
    space: Space,
    loss: Loss,
    states: States,
    actions: Ints,
    agent: Agent | PerRollout,
    shortcuts: RollOutShortcuts,
    finish: Finish | None = None,
) -> Floats:
    """The loss [N, C] from taking each action [N, C, S] and letting the agent finish; inf where empty."""
    costs = np.full(actions.shape[:2], np.inf)
    if not len(states):
        return costs
    row_bytes = _OBJECT_BYTES if states.data.dtype == object else states.data[:1].nbytes + 64
    bound = max(1, (shortcuts.frontier_mb << 20) // row_bytes)
    drawn = agent.draw(states) if isinstance(agent, PerRollout) else [(agent, np.arange(len(states)))]
    width, flat = actions.shape[1], actions.reshape(-1, actions.shape[2])
    for one, among in drawn:
        cells = (among[:, None].astype(np.intp) * width + np.arange(width))[actions[among, :, 0] >= 0]
        for own in np.split(cells, range(bound, len(cells), bound)) if len(cells) else ():
            origins, first = states[own // width], flat.take(own, axis=0)
            rest = loss_to_come(space, loss, space.step(origins, first), one, shortcuts, finish)
            costs.ravel()[own] = loss.step(origins, first) + rest
    return costs


def loss_to_come(
    space: Space,
    loss: Loss,
    states: States,
    agent: Agent,
    shortcuts: RollOutShortcuts,
    finish: Finish | None = None,
) -> Floats:
    """The loss [D] that is still to come in each state. `finish`, if given, rolls out each single agent."""
    if isinstance(agent, BestOf | MeanOf):
        each = np.array([loss_to_come(space, loss, states, one, shortcuts, finish) for one in agent.agents])
        return np.asarray(each.min(axis=0) if isinstance(agent, BestOf) else each.mean(axis=0))
    if finish:
        return finish(states, agent)
    known = agent.cost_to_go(states) if shortcuts.closed_form and isinstance(agent, Reference) else None
    if known is None:
        return _sweep(space, loss, states, agent, shortcuts.merge)
    total = known.astype(np.float64)
    if len(rest := np.isnan(total).nonzero()[0]):
        total[rest] = _sweep(space, loss, states[rest], agent, shortcuts.merge)
    return total


def _sweep(space: Space, loss: Loss, states: States, agent: Agent, merge: bool) -> Floats:
    """Roll the states out in one sweep through time, in which each joins the frontier at its own step.

    So roll-outs can only meet within the frontier, and no table of past states is needed. One that meets
    another stops and keeps the difference of their losses so far; the other's total is added at the end.
    """
    episodes = agent.run_episodes(states, EpisodeRequest(loss, merge))
    if episodes and episodes.losses is not None:
        return episodes.losses
    order = states.step.argsort(kind="stable")
    waiting = states[order]
    joins = waiting.step if merge else np.zeros(len(states), np.int32)
    total = np.zeros(len(states))
    meetings: list[tuple[Ints, Ints]] = []
    frontier, rollouts, joined, step = waiting[:0], order[:0], 0, 0
    while joined < len(waiting) or len(frontier):
        step = step + 1 if len(frontier) else int(joins[joined])
        due = int(joins.searchsorted(np.int32(step), side="right"))
        if due > joined:
            frontier = States.join([frontier, waiting[joined:due]])
            rollouts, joined = np.concatenate([rollouts, order[joined:due]]), due
        if merge and (key := space.key(frontier)) is not None:
            first = first_equal(frontier.example, frontier.step, key)
            alone = first == np.arange(len(first))
            if len(met := (~alone).nonzero()[0]):
                followers, leaders = rollouts[met], rollouts[first[met]]
                total[followers] -= total[leaders]
                meetings.append((followers, leaders))
                frontier, rollouts = frontier[alone], rollouts[alone]
        if (final := space.final(frontier)).any():
            total[rollouts[final]] += loss.end(frontier[final])
            frontier, rollouts = frontier[~final], rollouts[~final]
        if len(frontier):
            require_progress(space, frontier)
            actions = agent.act(frontier)
            total[rollouts] += loss.step(frontier, actions)
            frontier = space.step(frontier, actions)
    for followers, leaders in reversed(meetings):
        total[followers] += total[leaders]
    return total
