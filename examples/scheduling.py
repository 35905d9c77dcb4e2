"""Order jobs on one machine so that they are late as little as possible.

There are no labels, only a loss and greedy rules of thumb. Imitating a rule can at best match it. LOLS
costs each action by the loss that follows, and so learns to do better.

l2s train --task examples/scheduling.py
"""

from dataclasses import dataclass
from math import log

import l2s


@dataclass(frozen=True)
class Options:
    jobs: int = 10  # in a generated instance


class Scheduling(l2s.SimpleTask):
    """Minimise weighted tardiness. An input lists jobs as [length, weight, due], and an action is a job."""

    options = Options()
    needs_targets = False

    def start(self, jobs):
        return 0, ()  # the time, and the jobs done so far

    def actions(self, jobs, state):
        return [job for job in range(len(jobs)) if job not in state[1]]

    def step(self, jobs, state, job):
        time, done = state
        return time + jobs[job][0], (*done, job)

    def action_features(self, jobs, state, job):
        length, weight, due = jobs[job]
        slack = due - state[0] - length
        kind = "late" if slack <= 0 else "soon" if slack <= 15 else "far"
        return {
            kind: 1,
            f"{kind} length": log(length),
            f"{kind} weight": log(weight),
            f"{kind} slack": log(1 + max(slack, 0)),
        }

    def output(self, jobs, state):
        return list(state[1])

    def step_loss(self, jobs, target, state, job):
        length, weight, due = jobs[job]
        return weight * max(0, state[0] + length - due)

    def key(self, jobs, state):
        return frozenset(state[1])  # the order of the jobs done does not matter to the rest

    def references(self):
        return {"ratio": self.best_ratio, "due": self.earliest_due}

    def best_ratio(self, jobs, target, state):
        return max(self.actions(jobs, state), key=lambda job: jobs[job][1] / jobs[job][0])

    def earliest_due(self, jobs, target, state):
        return min(self.actions(jobs, state), key=lambda job: jobs[job][2])

    def generate(self, split, rng):
        count = self.options.jobs
        shape = (300 if split == "train" else 200, count, 3)
        return rng.integers(1, [11, 11, 5 * count], size=shape).tolist()
