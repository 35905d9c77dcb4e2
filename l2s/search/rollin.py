"""Whole trajectories, all advanced in lock step."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from l2s.core.arrays import Floats, Ints, starts_of
from l2s.core.compiled import CompiledSpace, ReplayedPaths
from l2s.core.errors import UserError
from l2s.core.space import Agent, EpisodeRequest, Loss, Paths, Reference, Space, States
from l2s.host.clock import check_time


def walk(space: Space, agent: Agent, start: States, stop_on_loop: bool = False) -> Paths:
    """The path that the agent takes from each of the states to its end."""
    if not stop_on_loop and (found := compiled_paths(space, agent, start, EpisodeRequest())):
        return found[0]
    if space.runs_paths and (whole := agent.run_episodes(start, EpisodeRequest())) and whole.paths:
        return whole.paths
    return follow(space, lambda states, _: agent.act(states), start, stop_on_loop)


def reference_paths(space: Space, reference: Reference) -> Paths:
    """The reference's path on each input, with the labels that it teaches."""
    paths = walk(space, reference, space.start())
    if space.has_labels and len(paths.states):
        labels = reference.teach(paths.states, paths.actions).clip(0)
        return replace(paths, actions=np.stack([paths.actions[:, 0], labels], axis=1))
    return paths


def compiled_paths(
    space: Space, agent: Agent, start: States, request: EpisodeRequest
) -> tuple[Paths, Floats] | None:
    """The paths and their actions' log-probabilities, if the agent can run them in compiled code."""
    if isinstance(space, CompiledSpace) and len(start) and (episodes := agent.run_episodes(start, request)):
        assert episodes.ends is not None and episodes.actions is not None and episodes.log_probs is not None
        return ReplayedPaths(space, start, episodes.actions, episodes.ends), episodes.log_probs
    return None


def follow(
    space: Space, choose: Callable[[States, Ints], Ints], start: States, stop_on_loop: bool = False
) -> Paths:
    """As `walk`, with the actions from `choose(states, paths)`, which is told the path [N] of each state."""
    seen: set[tuple[int, bytes]] = set()
    states, path = start, np.arange(len(start))
    visited, visitors = [start[:0]], [path[:0]]
    taken: list[Ints] = [np.zeros((0, len(space.slots)), np.int32)]
    ends, finishers = [start[:0]], [path[:0]]
    while len(states):
        final = space.final(states)
        if stop_on_loop and (key := space.key(states)) is not None:
            places = list(zip(path.tolist(), map(bytes, key), strict=True))
            final = final | np.array([place in seen for place in places])
            seen.update(places)
        if final.any():
            ends.append(states[final])
            finishers.append(path[final])
            states, path = states[~final], path[~final]
            if not len(states):
                break
        require_progress(space, states)
        actions = choose(states, path)
        visited.append(states)
        taken.append(actions)
        visitors.append(path)
        states = space.step(states, actions)
    owner = np.concatenate(visitors)
    order = owner.argsort(kind="stable")
    return Paths(
        States.join(visited)[order],
        np.concatenate(taken, dtype=np.int32)[order],
        starts_of(np.bincount(owner, minlength=len(start))),
        States.join(ends)[np.concatenate(finishers).argsort()],
    )


def end_states(space: Space, agent: Agent) -> States:
    """The final state of each input, without the memory that whole paths would take."""
    states, ends = space.start(), []
    while len(states):
        if (final := space.final(states)).any():
            ends.append(states[final])
            states = states[~final]
        else:
            require_progress(space, states)
            states = space.step(states, agent.act(states))
    ended = States.join(ends)
    return ended[ended.example.argsort()]


def require_progress(space: Space, states: States) -> None:
    check_time()
    if states.step[row := states.step.argmax()] >= space.step_bound:
        raise UserError(
            f"An episode has not ended after {space.step_bound} steps (the space's `step_bound`). "
            f"It is in the state {space.describe(states[row : row + 1])[0]:.200}"
        )


def has_step_loss(loss: Loss) -> bool:
    return getattr(loss.step, "__func__", None) is not Loss.step


def path_losses(loss: Loss, paths: Paths) -> Floats:
    """The loss [P] of each path."""
    total = np.zeros(len(paths.ends)) + loss.end(paths.ends)
    if len(paths.actions) and has_step_loss(loss):
        np.add.at(total, paths.path, loss.step(paths.states, paths.actions))
    return total
