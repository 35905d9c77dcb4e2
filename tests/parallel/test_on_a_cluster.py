"""All on one cluster of two nodes. The last test kills one of them."""

import itertools
import os
import socket
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
import ray

import l2s
from l2s import analysis
from l2s.core.task import TASKS
from l2s.decoding.active import ActiveSearch
from l2s.decoding.sampling import Sampling
from l2s.parallel.actors import Died
from l2s.parallel.jobs import side_by_side
from l2s.parallel.pool import RemotePool
from l2s.parallel.predicting import on_actors
from l2s.plain import kernels
from tests.parallel.runs import passes, wait_until, weights, write_plugin

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return write_plugin(tmp_path)


@pytest.fixture
def train(cluster, tmp_path):
    numbers = itertools.count()

    def run(task, workers=None, **options):
        where = {"workers": workers, "ray_address": cluster.address} if workers else {}
        return l2s.train(task, out=tmp_path / f"run{next(numbers)}", quiet=True, **where, **options)

    return run


def test_a_torch_policy_taught_by_a_run_learns_the_same_weights_on_actors(train):
    sizes = {"width": 8, "layers": 1, "embedding": 8, "hidden": 8, "batch": 12, "chunk": 4}
    sizes |= {"lag": 1, "local_steps": True, "linear": 0}
    options = {"policy": "neural", "limit": 36, "epochs": 1, "settings": sizes, "skip_checks": True}
    options["reference"] = train("tagging", **options).path
    alone, shared = train("tagging", **options), train("tagging", 2, **options)
    assert weights(shared) == weights(alone)
    assert shared.results["policy_evaluations"] == alone.results["policy_evaluations"]
    assert passes(shared.path)[0]["dev"] == passes(alone.path)[0]["dev"]
    chunks = passes(shared.path)[0]["chunks"]
    assert list(chunks) == ["actor-1", "actor-2"] and sum(chunks.values()) == 9


def test_predict_and_eval_give_the_same_on_actors(train, cluster, plugin, cli, tmp_path):
    run, file = train(plugin, epochs=1), tmp_path / "inputs.jsonl"
    rows = ([number >> bit & 1 for bit in range(1 + number % 5)] for number in range(11))
    file.write_text("".join(f'{{"input": {row}, "target": {row[::-1]}}}\n' for row in rows))
    with ray.init(cluster.address, log_to_driver=False):
        for command, flags in {"predict": ["--samples", 3, "--n-best", 2], "eval": []}.items():
            alone, shared = (
                cli(command, run.path, file, "--task", plugin, *flags, *workers)
                for workers in ([], ["--workers", 2])
            )
            assert (shared.returncode, shared.stdout) == (0, alone.stdout), shared.stderr


def test_spare_actors_repeat_a_timed_search_and_the_best_is_kept(train, cluster):
    class Seeded(ActiveSearch):
        def minimise(self, space, scorer, loss, only_best):
            return Sampling(1, 50.0, self.seed).decode(space, scorer, only_best)

    predictor = train(
        "job_shop", epochs=1, settings={"instances": 4, "sizes": "4x3", "dev_sizes": "9x6"}
    )._predictor
    shops = predictor.task.generate("test", np.random.default_rng(0))[:3]
    with ray.init(cluster.address, log_to_driver=False), on_actors(predictor, 2, 1, "cpu") as shared:
        ahead = set()
        for seed in range(6):
            alone = [replace(predictor, decoder=Seeded(1, seed=seed + at)).predict(shops) for at in (0, 1)]
            best = min(alone[0][0], alone[1][0], key=lambda schedule: schedule["makespan"])
            ahead.add(best is alone[0][0])
            assert replace(shared, decoder=Seeded(1, seed=seed)).predict(shops) == [best, *alone[0][1:]]
        assert ahead == {False, True}


def test_actors_load_a_compiled_task_and_compile_none_of_it(train):
    class Watched(TASKS.find_class(EXAMPLES / "lost_sales.py")):
        def generate(self, split, rng):
            return [np.array([20])] * 4

        def make_space(self, inputs):
            if os.getpid() != trainer:
                kernels.inner = lambda *_, **__: "compiling this would fail"
            return super().make_space(inputs)

    trainer, options = os.getpid(), {"epochs": 1, "skip_checks": True}
    assert weights(train(Watched, 1, **options)) == weights(train(Watched, **options))


def test_a_recursive_function_is_compiled_on_the_actors(train):
    def depth(number):
        return 1 + depth(number - 1) if number > 0 else 0

    depth = numba.njit(depth)

    class Recursive(TASKS.find_class(EXAMPLES / "lost_sales.py")):
        def generate(self, split, rng):
            return [np.array([8])] * 4

        def action_features(self, input, state, order):
            return order, depth(state[2])

    options = {"epochs": 1, "skip_checks": True}
    assert weights(train(Recursive, 1, **options)) == weights(train(Recursive, **options))


def test_searn_stores_the_data_and_each_classifier_once(train, plugin, monkeypatch, capfd):
    monkeypatch.setattr("l2s.parallel.pool._INLINE_BYTES", 0)
    stored, put = [], ray.put
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    shared = train(plugin, 1, algo="searn", epochs=3)
    assert list(map(type, stored)) == [bytes, *[dict] * 4]  # the data, the untrained policy, 3 classifiers
    assert weights(shared) == weights(train(plugin, algo="searn", epochs=3))
    assert capfd.readouterr().out == ""


def test_a_linear_policy_sends_its_table_once_and_then_what_changed(train, plugin, monkeypatch):
    stored, put = [], ray.put
    monkeypatch.setattr("l2s.parallel.pool._INLINE_BYTES", 0)
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    shared = train(plugin, 1)
    sent = ["table" if "table" in arrays else "change" for arrays in stored[1:]]
    assert sent == ["table", *["change"] * 3, "table", *["change"] * 4, "table"]  # dev takes the average
    assert weights(shared) == weights(train(plugin))


def test_a_plugins_exception_is_reported_once_with_its_example(cli, cluster, plugin, tmp_path):
    rows = ['{"input": [0, 1], "target": [0, 1]}'] * 12
    rows[4] = '{"input": [1, 7], "target": [1, 0]}'
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    done = cli(
        "train", "--task", plugin, "--train", "rows.jsonl", "--workers", 1, "--ray-address", cluster.address
    )
    assert done.returncode == 2
    assert "In training example 5:" in done.stderr and "input = [1, 7]" in done.stderr
    assert done.stderr.count("ValueError: seven is no bit") == 1
    assert (tmp_path / "raised").read_text() == "xx"  # in its chunk, then alone
    assert not ray.is_initialized()


def test_more_workers_than_the_cluster_has_is_an_error(train, plugin):
    with pytest.raises(l2s.UserError, match="3 workers were asked for, but the Ray cluster has room for 2"):
        train(plugin, 3)
    assert not ray.is_initialized()


def test_a_busy_cluster_is_an_error_and_the_callers_own_connection_is_kept(cluster, monkeypatch):
    monkeypatch.setattr("l2s.parallel.actors._PATIENCE_SECONDS", 1)
    with ray.init(cluster.address, log_to_driver=False):
        ray.util.placement_group([{"CPU": 1}] * 2).wait(60)
        with pytest.raises(l2s.UserError, match="has not started 1 of the 1 workers"):
            list(side_by_side(abs, [1], 1))
        assert ray.is_initialized()


def test_an_address_where_nothing_listens_is_an_error(plugin, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(l2s.UserError, match=f"Cannot join a Ray cluster at {address}: .*refused"):
            l2s.train(plugin, workers=1, ray_address=address, out=tmp_path / "run", quiet=True)


def test_each_job_ends_in_its_result_its_exception_or_repeated_deaths(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("l2s.parallel.actors._TRIES", 2)

    def invert(number):
        if number < 0:
            with (tmp_path / "deaths").open("a") as file:
                file.write("x")
            os._exit(1)
        return 1 / number

    with closing(side_by_side(invert, [2, 0, -1, 4], 1, cluster.address)) as ended:
        results = dict(ended)
    assert (results[0], results[3]) == (0.5, 0.25)
    assert isinstance(results[1], ZeroDivisionError) and isinstance(results[2], Died)
    assert (tmp_path / "deaths").read_text() == "xx"


def test_a_grid_gives_the_same_results_on_workers(cluster, plugin, tmp_path):
    options, columns = (
        {"algo": ["tg", "lols"], "epochs": 1, "quiet": True},
        ["test_loss", "policy_evaluations"],
    )
    alone = analysis.grid(plugin, out=tmp_path / "alone", **options)
    shared = analysis.grid(plugin, out=tmp_path / "shared", workers=2, ray_address=cluster.address, **options)
    assert shared["status"].tolist() == ["done", "done"]
    assert shared[columns].equals(alone[columns])


def test_killing_an_actor_and_then_a_node_changes_nothing(train, cluster, plugin, tmp_path, monkeypatch):
    def kill_node():
        wait_until((tmp_path / "hanging").exists)
        cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)

    def submit(self, jobs, version, numbers=itertools.count(), submit=RemotePool.submit):  # noqa: B008
        if signal := {2: "die", 4: "hang"}.get(next(numbers)):
            (tmp_path / signal).touch()
        return submit(self, jobs, version)

    monkeypatch.setattr(RemotePool, "submit", submit)
    killer = threading.Thread(target=kill_node, daemon=True)
    killer.start()
    shaken = train(plugin, 2, settings={"lag": 1})
    assert (tmp_path / "died").exists() and (tmp_path / "hanging").exists()
    killer.join()
    assert not cluster.worker_nodes
    assert weights(shaken) == weights(train(plugin, settings={"lag": 1}))
    assert [sum(record["chunks"].values()) for record in passes(shaken.path)] == [16, 16]
