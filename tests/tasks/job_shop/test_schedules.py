from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, strategies as st

import l2s
from l2s.tasks.job_shop import JobShop, dispatch
from l2s.tasks.job_shop.generator import OTHER_FAMILIES, generate
from tests.tasks.job_shop.checker import faults


def shops(jobs, length, times):
    operation = st.tuples(st.sampled_from(["saw", "drill", "oven"]), times)
    return st.lists(st.lists(operation, min_size=1, max_size=length), min_size=1, max_size=jobs)


ANY_SHOP = shops(7, 5, st.integers(0, 9) | st.floats(0, 1e4))


def test_the_checker_finds_each_kind_of_fault():
    jobs = [[(0, 3), (1, 2)], [(1, 4)]]
    assert not faults(jobs, {"starts": [[0, 4], [0]], "makespan": 6})
    assert faults(jobs, {"starts": [[0, 3], [0]], "makespan": 5}) == ["two operations overlap"]
    assert "before its job" in faults(jobs, {"starts": [[2, 4], [0]], "makespan": 6})[0]
    assert "makespan" in faults(jobs, {"starts": [[0, 4], [0]], "makespan": 7})[0]
    assert "missing" in faults(jobs, {"starts": [[0], [0]], "makespan": 4})[0]


@given(st.lists(ANY_SHOP, min_size=1, max_size=3))
def test_every_schedule_is_feasible(run, batch):
    decoded = [run.predict(batch, **decoding) for decoding in ({}, {"samples": 3}, {"beam": 2})]
    for schedules in [
        *decoded,
        *([dispatch(jobs, name) for jobs in batch] for name in JobShop().references()),
    ]:
        assert [faults(*pair) for pair in zip(batch, schedules, strict=True)] == [[]] * len(batch)


def optimum(jobs):
    """The best makespan over every order of the operations."""
    makespans = []
    for order in set(permutations([number for number, job in enumerate(jobs) for _ in job])):
        ready, free, left = [0] * len(jobs), {}, [list(job) for job in jobs]
        for number in order:
            machine, time = left[number].pop(0)
            ready[number] = free[machine] = max(ready[number], free.get(machine, 0)) + time
        makespans.append(max(ready))
    return min(makespans)


@given(shops(3, 2, st.integers(1, 9)))
def test_the_space_holds_an_optimal_schedule(run, jobs):
    assert run.predict([jobs], beam=64)[0]["makespan"] == optimum(jobs)


def test_each_rule_prefers_its_own_job():
    jobs = [[(0, 5), (1, 20)], [(0, 4), (1, 1), (2, 1)], [(0, 2)]]
    for name, first in {"mwkr": 0, "mor": 1, "spt": 2}.items():
        assert dispatch(jobs, name)["starts"][first][0] == 0


@pytest.mark.parametrize("family", ["uniform", *OTHER_FAMILIES])
def test_a_schedule_depends_on_neither_the_unit_of_time_nor_names_nor_the_batch(run, family):
    rng = np.random.default_rng(0)
    jobs, other = (generate(rng, size, 5, family).as_json()["jobs"] for size in (8, 13))
    [plain] = run.predict([jobs])
    renamed = [[(f"M{9 - machine}", time / 64) for machine, time in job] for job in jobs]
    assert run.predict([other, renamed])[1]["starts"] == [
        [start / 64 for start in own] for own in plain["starts"]
    ]


def test_the_policy_beats_its_reference_and_samples_beat_the_policy(run):
    assert run.dev["makespan"] < 0.98 * run.results["reference"]["makespan"]
    rng = np.random.default_rng(1)
    larger = [generate(rng, 15, 10) for _ in range(20)]
    assert run.evaluate(larger, samples=16)["makespan"] < 0.99 * run.evaluate(larger)["makespan"]


@pytest.mark.parametrize(
    ("algo", "reference"), [*product(["dagger", "searn"], ["spt"]), ("lols", "mwkr+mor")]
)
def test_it_trains_on_a_few_instances_of_the_user_s(algo, reference, tmp_path):
    rng = np.random.default_rng(0)
    own = [generate(rng, 5, 4, "ragged") for _ in range(4)]
    options = {"algo": algo, "reference": reference, "epochs": 2, "settings": {"repeats": 8}}
    run = l2s.train("job_shop", train=own, **options, out=tmp_path / "run", quiet=True)
    assert not faults(own[0].as_json()["jobs"], run.predict(own)[0])


def test_large_instances_get_small_batches_and_the_same_budget():
    def chosen(count, *size):
        return JobShop().data_defaults(
            [l2s.Example(generate(np.random.default_rng(0), *size))] * count, "lols", "mlp"
        )

    assert chosen(4000, 15, 10) == {}
    assert chosen(600, 100, 20) == {"epochs": 17, "batch": 8, "chunk": 4}


def test_the_task_passes_the_plugin_check():
    assert l2s.check("job_shop", limit=4, settings={"instances": 4})["beaten"] > 0


@pytest.mark.parametrize(
    "jobs", [[], [[]], [[(0, -1)]], [[(0, "3")]], [[(0, float("nan"))]], [[3, 4]], "text"]
)
def test_a_bad_instance_from_python_is_refused(run, jobs):
    with pytest.raises(l2s.UserError, match=r"\[machine, time\]"):
        run.predict([jobs])
