"""What the policy sees of each job in a conflict set.

Times are in units of the instance's mean processing time, and each value x is then squashed to
x / (width + |x|), so one policy serves all sizes and all scales of time. The bound is a lower bound of the
makespan: the latest that any job or machine would end if it never waited again.
"""

from typing import Any

import numpy as np

from l2s.core.arrays import Floats, Ints, inlined_kernel, kernel

# Only the tables' layout is imported: numba's cache would not notice a change in another file's kernel.
from l2s.tasks.job_shop.kernels import (
    COUNT,
    CUTOFF,
    END,
    FIRST,
    FREE,
    INFO,
    JOBS,
    LEFT,
    LOAD,
    MACHINE,
    MACHINES,
    NEVER,
    NEXT,
    ON,
    SHORTEST_TAIL,
    START,
    TAILS,
    TIME,
    UNIT,
    WORK,
)  # fmt: skip

_AHEAD = {"time": 3, "machine slack": 5, "machine free": 2, "queue ends": 2, "queue and arrivals end": 2}

# Each feature's width, in the order in which `features` writes them.
WIDTHS = {
    **{"wait": 1, "waits": 4, "time": 3, "machine idle": 1, "tail share": 4, "job slack": 5},
    **{"behind longest job": 3, "operations left": 5, "behind mean job": 4, "tail above machine's mean": 3},
    **{f"{name}, {ahead} ahead": width for ahead in (1, 2, 3) for name, width in _AHEAD.items()},
    **{"tail above next queue's": 3, "next machine starts": 1, "next machine critical": 4},
    **{"load on route": 5, "critical machines on route": 2, "critical work soon": 1, "critical tails": 1},
    **{"critical work": 2, "queues on route": 2},
    **{"time to bottleneck": 4, "tail after bottleneck": 4, "bottleneck's queue ends": 3},
    **{"rival's slack": 5, "work above rival's": 2, "next arrival": 1, "next arrival's work": 3},
    **{"machine slack": 5, "machine critical": 4, "rivals": 3, "job bound above machine bound": 5},
    **{"time left": 15, "mean load share": 4, "jobs per machine": 2},
}
_WIDTHS = np.array(list(WIDTHS.values()), np.float32)

# The rows of the table of machines: the work that is queued there, and that is one operation away; the
# earliest arrival; the most work that a queued job has left; its bound; and how critical it is, up to 1.
_QUEUED, _COMING, _ARRIVAL, _MOST_WORK, _BOUND, _CRITICAL = range(6)

_FAR = 99.0  # in units: for what does not happen
_HORIZON = 3  # in units after the cutoff: when a job that is two or more operations away is taken to arrive
_DECAY = 0.75  # of a machine's weight, for each operation before it
_ONE = np.uint64(1)


@inlined_kernel
def _at(value: float) -> np.uint64:
    return np.uint64(np.int64(value))


@inlined_kernel
def _put(out: Floats, row: int, column: int, values: Any) -> int:
    for at in range(len(values)):
        out[row, np.uint64(column + at)] = values[at]
    return column + len(values)


@inlined_kernel
def _survey_jobs(shop: Floats, state: Floats, machines: Floats, here: np.uint64) -> Any:
    """Fill in the machines' queues.

    Returns the jobs' largest and mean bounds, how many are unfinished, and the time and the remaining work
    of the next job to arrive at this machine from outside the conflict set.
    """
    cutoff = state[INFO, CUTOFF]
    longest, total, active = 0.0, 0.0, 0.0
    arrival, arrival_work = cutoff + _HORIZON * state[INFO, UNIT], 0.0
    for machine in range(machines.shape[1]):
        machines[_ARRIVAL, machine] = arrival
    for job in range(_at(state[INFO, JOBS])):
        start, end, own, on = state[START, job], state[END, job], _at(state[NEXT, job]), _at(state[ON, job])
        if start == NEVER:
            continue
        work = shop[own, WORK]
        longest, total, active = max(longest, start + work), total + start + work, active + 1
        machines[_QUEUED, on] += shop[own, TIME]
        machines[_ARRIVAL, on] = min(machines[_ARRIVAL, on], start)
        machines[_MOST_WORK, on] = max(machines[_MOST_WORK, on], work)
        if on != here:
            then = _at(shop[own + _ONE, MACHINE])
            machines[_COMING, then] += shop[own + _ONE, TIME]
            machines[_ARRIVAL, then] = min(machines[_ARRIVAL, then], end)
            if then == here and end < arrival:
                arrival, arrival_work = end, shop[own + _ONE, WORK]
        elif cutoff <= start < arrival:
            arrival, arrival_work = start, work
    return longest, total / active, active, arrival, arrival_work


@inlined_kernel
def _survey_machines(shop: Floats, state: Floats, machines: Floats) -> Any:
    """Fill in the machines' bounds. Returns the bottleneck, and the largest and the mean load."""
    count = _at(state[INFO, MACHINES])
    bottleneck, latest, most, total = np.uint64(0), -1.0, 1e-9 * state[INFO, UNIT], 0.0
    for machine in range(count):
        if state[COUNT, machine]:
            load, tail = state[LOAD, machine], shop[_at(state[SHORTEST_TAIL, machine]) + _ONE, WORK]
            bound = machines[_BOUND, machine] = (
                max(state[FREE, machine], machines[_ARRIVAL, machine]) + load + tail
            )
            if bound > latest:
                bottleneck, latest = np.uint64(machine), bound
            most, total = max(most, load), total + load
    return bottleneck, most, total / count


@inlined_kernel
def _queue_ends(state: Floats, machines: Floats, machine: np.uint64) -> Any:
    queued, free = machines[_QUEUED, machine], state[FREE, machine]
    return (max(free, machines[_ARRIVAL, machine]) if queued else free) + queued


@inlined_kernel
def _survey_route(
    shop: Floats, state: Floats, machines: Floats, own: np.uint64, bottleneck: np.uint64
) -> Any:
    """Sums over the operations after this one, and the first of them on the bottleneck, or 0."""
    load = critical = soon = tails = work = queues = 0.0
    weight, visit = 1.0, np.uint64(0)
    for ahead in range(1, int(shop[own, LEFT])):
        later = own + np.uint64(ahead)
        machine = _at(shop[later, MACHINE])
        share = machines[_CRITICAL, machine]
        load += state[LOAD, machine]
        critical += share
        soon += share * shop[later, TIME] * weight
        tails += share * shop[later + _ONE, WORK]
        work += share * shop[later, TIME]
        weight *= _DECAY
        queues += machines[_QUEUED, machine] * weight
        visit = later if (machine == bottleneck) & (visit == 0) else visit
    return load, critical, soon, tails, work, queues, visit


@kernel
def features(shop: Floats, state: Floats, actions: Ints, count: int, out: Floats) -> None:
    unit, here = state[INFO, UNIT], _at(state[ON, _at(state[INFO, FIRST])])
    machines = np.zeros((6, int(state[INFO, MACHINES]) + 1))
    job_bound, mean_job_bound, active, next_arrival, arrival_work = _survey_jobs(shop, state, machines, here)
    bottleneck, most_load, mean_load = _survey_machines(shop, state, machines)
    now, most_work, second_work = NEVER, 0.0, 0.0
    for row in range(count):
        job = np.uint64(actions[row])
        now, work = min(now, state[START, job]), shop[_at(state[NEXT, job]), WORK]
        most_work, second_work = max(most_work, work), max(second_work, min(most_work, work))
    machine_bound = machines[_BOUND, bottleneck]
    bound = max(job_bound, machine_bound)
    time_left = bound - now + unit
    per_unit, per_left, per_slack = 1 / unit, 1 / time_left, 1 / (1.5 * unit + 0.05 * time_left)
    for other in range(machines.shape[1]):
        slack = (machine_bound - machines[_BOUND, other]) * per_slack
        machines[_CRITICAL, other] = 1 / (1 + slack * slack)
    of_state = (
        (bound - machines[_BOUND, here]) * per_unit,
        machines[_CRITICAL, here],
        count - 2.0,
        (job_bound - machine_bound) * per_unit,
        time_left * per_unit,
        mean_load * per_left,
        active / state[INFO, MACHINES],
    )
    mean_tail = state[TAILS, here] / state[COUNT, here]

    for row in range(count):
        job = np.uint64(actions[row])
        own, start, end = _at(state[NEXT, job]), state[START, job], state[END, job]
        work, tail = shop[own, WORK], shop[own + _ONE, WORK]
        of_job = (
            (start - now) * per_unit,
            1.0 * (start > now),
            shop[own, TIME] * per_unit,
            (start - state[FREE, here]) * per_unit,
            tail * per_left,
            (bound - start - work) * per_unit,
            (job_bound - start - work) * per_unit,
            shop[own, LEFT] - 1,
            (start + work - mean_job_bound) * per_unit,
            (tail - mean_tail) * per_unit,
        )
        column = _put(out, row, 0, of_job)

        later, arrival = own + _ONE, end
        for _ in range(3):
            ahead = 0.0, _FAR, _FAR, _FAR, _FAR
            if shop[later, LEFT]:
                machine = _at(shop[later, MACHINE])
                waiting = _queue_ends(state, machines, machine) - arrival
                ahead = (
                    shop[later, TIME] * per_unit,
                    (bound - machines[_BOUND, machine]) * per_unit,
                    (state[FREE, machine] - arrival) * per_unit,
                    waiting * per_unit,
                    (waiting + machines[_COMING, machine]) * per_unit,
                )
                later, arrival = later + _ONE, max(arrival, state[FREE, machine]) + shop[later, TIME]
            column = _put(out, row, column, ahead)

        of_next, machine = (-_FAR, 0.0, 0.0), _at(shop[own + _ONE, MACHINE])
        if shop[own + _ONE, LEFT]:
            of_next = (
                (tail - machines[_MOST_WORK, machine]) * per_unit,
                (machines[_ARRIVAL, machine] - end) * per_unit,
                machines[_CRITICAL, machine],
            )
        column = _put(out, row, column, of_next)

        load, critical, soon, tails, ahead_work, queues, visit = _survey_route(
            shop, state, machines, own, bottleneck
        )
        of_route = (
            load / most_load,
            critical,
            soon * per_unit,
            tails * per_left,
            ahead_work * per_unit,
            queues * per_unit,
        )
        column = _put(out, row, column, of_route)

        of_bottleneck = _FAR, -4.0, _FAR
        if visit:
            distance = work - shop[visit, WORK]
            busy = state[FREE, bottleneck] + machines[_QUEUED, bottleneck] + machines[_COMING, bottleneck]
            of_bottleneck = (
                distance * per_unit,
                shop[visit + _ONE, WORK] * per_unit,
                (busy - start - distance) * per_unit,
            )
        column = _put(out, row, column, of_bottleneck)

        rival_work = second_work if work == most_work else most_work
        of_rivals = (
            (bound - end - rival_work) * per_unit,
            (work - rival_work) * per_unit,
            (next_arrival - end) * per_unit,
            (arrival_work - work) * per_unit if arrival_work else -_FAR,
        )
        _put(out, row, _put(out, row, column, of_rivals), of_state)
        for feature in range(len(_WIDTHS)):
            out[row, feature] /= _WIDTHS[feature] + abs(out[row, feature])
