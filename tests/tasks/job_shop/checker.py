"""Checks a schedule from the definition of the problem. It imports nothing of the task's."""

from itertools import combinations


def faults(jobs, schedule):
    """What is wrong with a schedule of jobs that are lists of (machine, time)."""
    starts, found, busy = schedule["starts"], [], []
    if [len(own) for own in starts] != [len(job) for job in jobs]:
        return ["an operation is missing"]
    for job, own in zip(jobs, starts, strict=True):
        ready = 0
        for (machine, time), start in zip(job, own, strict=True):
            if start < ready:
                found.append("an operation starts before its job is ready")
            ready = start + time
            busy.append((machine, start, ready))
    for machine in {machine for machine, _, _ in busy}:
        for one, other in combinations([span for span in busy if span[0] == machine], 2):
            if one[1] < other[2] and other[1] < one[2]:
                found.append("two operations overlap")
    if schedule["makespan"] != max(end for _, _, end in busy):
        found.append("the makespan is not the last end")
    return found
