"""Giffler and Thompson's schedule builder, and the dispatching rules that serve as references.

The operation that can end first fixes a machine and a time. The jobs that could start on that machine before
then are the conflict set, and an action is one of them. A conflict set of one job is scheduled at once.

A shop is a table with a row for each operation, job by job, and after each job a row of zeros on a machine
that does not exist. A state is a table whose columns are jobs in some rows and machines in others.
"""

import numpy as np

from l2s.core.arrays import Floats, Ints, inlined_kernel, kernel

# A shop's columns. WORK and LEFT are the job's time and operations from this one on. An operation's tail is
# the WORK of the next row, and LONGER_TAIL links a machine's operations in the order of their tails.
MACHINE, TIME, WORK, LEFT, JOB, LONGER_TAIL = range(SHOP_COLUMNS := 6)

# A state's rows. By job: its next operation, that one's machine, and its earliest start and end. By machine:
# when it is free, and its remaining operations' time, count, sum of tails and shortest tail.
NEXT, ON, START, END, FREE, LOAD, COUNT, TAILS, SHORTEST_TAIL, INFO = range(STATE_ROWS := 10)

# The columns of INFO. FIRST is the job that can end first, at CUTOFF, and UNIT is the mean processing time.
JOBS, MACHINES, UNIT, FIRST, CUTOFF, MAKESPAN = range(INFO_COLUMNS := 6)

NEVER = 1e300  # the START and END of a finished job


@inlined_kernel
def _at(value: float) -> np.uint64:
    """A table's entry as an index. It is unsigned, which spares numba's test for a negative one."""
    return np.uint64(np.int64(value))


@kernel
def build(lengths: Ints, machines: Ints, times: Floats, shop: Floats, state: Floats) -> None:
    """Fill a shop and its first state, both zero so far. Nothing is scheduled yet."""
    count, row, done = machines.max() + 1, 0, 0
    state[INFO, JOBS], state[INFO, MACHINES], state[INFO, UNIT] = len(lengths), count, times.mean() or 1.0
    for job, length in enumerate(lengths):
        shop[row + length, MACHINE], shop[row + length, JOB] = count, job
        for at in range(length - 1, -1, -1):
            own, machine, time, tail = (
                row + at,
                machines[done + at],
                times[done + at],
                shop[row + at + 1, WORK],
            )
            shop[own, MACHINE], shop[own, TIME], shop[own, JOB] = machine, time, job
            shop[own, WORK], shop[own, LEFT] = time + tail, length - at
            state[LOAD, machine] += time
            state[COUNT, machine] += 1
            state[TAILS, machine] += tail
        state[NEXT, job], state[ON, job], state[END, job] = row, shop[row, MACHINE], shop[row, TIME]
        row, done = row + length + 1, done + length
    state[SHORTEST_TAIL] = row - 1  # ends each list: no job ever gets past it
    for own in np.argsort(-shop[1:row, WORK]):
        machine = int(shop[own, MACHINE])
        if machine < count:
            shop[own, LONGER_TAIL], state[SHORTEST_TAIL, machine] = state[SHORTEST_TAIL, machine], own


@inlined_kernel
def _schedule(shop: Floats, state: Floats, job: np.uint64) -> None:
    """Start the job's next operation as early as it can."""
    own, on, end = _at(state[NEXT, job]), state[ON, job], state[END, job]
    machine, following = _at(on), own + np.uint64(1)
    state[FREE, machine], state[INFO, MAKESPAN] = end, max(state[INFO, MAKESPAN], end)
    state[LOAD, machine] -= shop[own, TIME]
    state[COUNT, machine] -= 1
    state[TAILS, machine] -= shop[following, WORK]
    state[NEXT, job], state[ON, job] = following, shop[following, MACHINE]
    for other in range(_at(state[INFO, JOBS])):
        if state[ON, other] == on and state[START, other] < end:
            state[START, other], state[END, other] = end, end + shop[_at(state[NEXT, other]), TIME]
    start = max(end, state[FREE, _at(state[ON, job])]) if shop[following, LEFT] else NEVER
    state[START, job], state[END, job] = start, start + shop[following, TIME]
    shortest = _at(state[SHORTEST_TAIL, machine])
    while shortest < state[NEXT, _at(shop[shortest, JOB])]:
        shortest = _at(shop[shortest, LONGER_TAIL])
    state[SHORTEST_TAIL, machine] = shortest


@inlined_kernel
def _forced(state: Floats) -> bool:
    """Find the next conflict set. Returns whether it holds FIRST alone."""
    jobs, first, cutoff = _at(state[INFO, JOBS]), np.uint64(0), NEVER
    for job in range(jobs):
        if state[END, job] < cutoff:
            first, cutoff = np.uint64(job), state[END, job]
    state[INFO, FIRST], state[INFO, CUTOFF] = first, cutoff
    on, rivals = state[ON, first], 0
    for job in range(jobs):
        rivals += (state[ON, job] == on) & (state[START, job] < cutoff) & (job != first)
    return cutoff < NEVER and rivals == 0


@kernel
def step(shop: Floats, state: Floats, job: int) -> None:
    """Schedule the job, unless it is -1, and then all that is forced."""
    while True:
        if job >= 0:
            _schedule(shop, state, np.uint64(job))
        if not _forced(state):
            return
        job = int(state[INFO, FIRST])


@kernel
def legal(shop: Floats, state: Floats, actions: Ints) -> int:
    first, cutoff, count = _at(state[INFO, FIRST]), state[INFO, CUTOFF], 0
    if cutoff < NEVER:
        for job in range(_at(state[INFO, JOBS])):
            actions[count] = job  # overwritten unless it counts: a branch here would be hard to predict
            count += (state[ON, job] == state[ON, first]) & ((state[START, job] < cutoff) | (job == first))
    return count


@kernel
def start_times(shop: Floats, empty: Floats, actions: Ints) -> Floats:
    """The start of each of the shop's rows, when the actions are taken from the state that `build` made."""
    state, starts, taken = empty.copy(), np.zeros(len(shop)), 0
    while True:
        forced = _forced(state)
        if not forced and taken == len(actions):
            return starts
        job = _at(state[INFO, FIRST]) if forced else np.uint64(actions[taken])
        taken += not forced
        starts[_at(state[NEXT, job])] = state[START, job]
        _schedule(shop, state, job)


@inlined_kernel
def _non_delay(shop: Floats, state: Floats, actions: Ints, count: int, column: int, sign: int) -> int:
    """Of the jobs that can start first, the one whose operation has the most of sign * column."""
    best = actions[0]
    for at in range(1, count):
        job = actions[at]
        more = shop[_at(state[NEXT, job]), column] - shop[_at(state[NEXT, best]), column]
        if state[START, job] < state[START, best] or (
            state[START, job] == state[START, best] and sign * more > 0
        ):
            best = job
    return int(best)


@kernel
def most_work_remaining(shop: Floats, state: Floats, actions: Ints, count: int) -> int:
    return _non_delay(shop, state, actions, count, WORK, 1)


@kernel
def most_operations_remaining(shop: Floats, state: Floats, actions: Ints, count: int) -> int:
    return _non_delay(shop, state, actions, count, LEFT, 1)


@kernel
def shortest_processing_time(shop: Floats, state: Floats, actions: Ints, count: int) -> int:
    return _non_delay(shop, state, actions, count, TIME, -1)
