"""One run from start to finish."""

import itertools
import shlex
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from l2s.algorithms import Ta
from l2s.errors import Interrupted, UserError
from l2s.options import names
from l2s.policies.base import Policy
from l2s.registry import installed, stored_name
from l2s.runs.config import Setup, refuse, resolve
from l2s.runs.data import Data, load_data
from l2s.runs.fitting import Earlier, fit_policy, fit_workshop
from l2s.runs.log import Log
from l2s.runs.passes import Passes, Standing, Tally, samples
from l2s.runs.resuming import gather_flags, require_same, run_record
from l2s.runs.run import Run
from l2s.runs.scoring import HeldOut, Scores
from l2s.runs.store import Store, as_stored
from l2s.runs.tensors import read_tensors, write_json
from l2s.runs.workshop import InProcess, Pool, Workshop
from l2s.search.predictor import Predictor
from l2s.space import NO_SKIP
from l2s.task import Task
from l2s.text import scores_line


def train(task: Any = None, *, config: str | Path | None = None, quiet: bool = False, **options: Any) -> Run:
    """Train a policy and return its run.

    `task` is a name, a path, a class or an instance. The options are those of `l2s train`, with `settings`
    as a dictionary in place of `--set`; `train`, `dev` and `test` may also be lists of examples.
    """
    setup = resolve(gather_flags(config, {"task": task, **options}))
    return train_on(setup, load_data(setup), quiet)


def train_on(setup: Setup, data: Data, quiet: bool, in_grid: bool = False) -> Run:
    """In a grid, a setting may be there for the sake of other cells."""
    flags = setup.flags
    store = Store(flags.out or new_directory("runs", setup.task, str(flags.algo)))
    record = run_record(setup, data.fingerprints())
    resuming = flags.resume and store.record_file.exists()
    if resuming:
        require_same(store, record)
    else:
        store.require_unused()
    if not store.results_file.exists():
        setup.policy.use_threads(flags.threads)
        earlier = Earlier.of(setup)
        workshop = fit_workshop(setup, data.splits["train"], earlier)
        policy = fit_policy(setup, workshop, earlier)
        _require_feasible(setup, workshop, {} if in_grid else flags.settings)
        with store.writing():
            if not resuming:
                store.require_unused()  # again, now that no other process can slip in
                store.write_record(record)
            try:
                _train(setup, data, workshop, policy, store, quiet)
            except KeyboardInterrupt:
                raise Interrupted(f"Stopped. To go on: {_resume_command(setup, store)}") from None
    return Run(store.path, setup.task, {}, flags.device)


def _require_feasible(setup: Setup, workshop: Workshop, given: Mapping[str, Any]) -> None:
    goals = workshop.teacher.task.goals()
    if not goals or not {*goals.values()} <= {"max", "min"}:
        raise UserError(f'The task\'s `goals` must map metrics to "max" or "min", and it gave {goals}.')
    space = workshop.teacher.task.make_space([workshop.examples[0].input])
    if isinstance(setup.algorithm, Ta) and not space.can_skip:
        raise UserError(NO_SKIP)
    unused = setup.algorithm.unused_in(space)
    refuse({name: unused[name] for name in given if name in unused and name not in names(setup.task.options)})
    if setup.algorithm.warm_up() and setup.flags.epochs == 1:
        raise UserError("A warm-up takes at least one pass. Give more --epochs, or --set warmup=0.")


def _train(setup: Setup, data: Data, workshop: Workshop, policy: Policy, store: Store, quiet: bool) -> None:
    task = workshop.teacher.task
    regime = setup.algorithm.regime(policy, setup.objective)
    standing = Standing(warming=setup.algorithm.warm_up() is not None)
    if store.checkpoint_file.exists():
        state, notes = read_tensors(store.checkpoint_file)
        standing = Standing(**notes | {"tally": Tally(**notes["tally"])})
        if not standing.done:
            regime.restore(state)
    dev = HeldOut(task, data.splits["dev"]) if "dev" in data.splits else None
    with Log(store, quiet, standing.log_bytes) as log:
        _introduce(setup, data, workshop, log)
        reference = _score_reference(workshop, dev, log) if dev and setup.flags.reference else {}
        if not standing.log_bytes:
            log.write("start", {"reference": reference})
        sizes = np.array([task.size(example.input) for example in workshop.examples])
        with _pool(setup, workshop, policy) as pool:
            Passes(setup, task, sizes, regime, pool, dev, store, log, standing).run()
        del regime
        results = _conclude(Predictor(task, store.model().ensemble(policy)), data, dev, store, log, standing)
        write_json(store.results_file, results | {"reference": reference})
    store.checkpoint_file.unlink()


def _introduce(setup: Setup, data: Data, workshop: Workshop, log: Log) -> None:
    flags, task = setup.flags, workshop.teacher.task
    log.say(f"{stored_name(task).removeprefix('class ')}: {flags.algo} with the {flags.policy} policy")
    for remark in data.remarks():
        log.say(remark)
    if "dev" not in data.splits:
        log.say("There is no dev set, so the last pass is kept.")
    if flags.threads > 1 and flags.policy == "linear":
        log.say("The linear policy uses one thread, whatever --threads is.")
    chunks = -(-setup.training.batch // setup.training.chunk)
    if flags.workers and flags.workers > chunks:
        log.say(
            f"A batch has {chunks} chunk(s), so only as many of the {flags.workers} workers work at a time. "
            "Raise batch or lower chunk with --set."
        )
    for remark in task.remarks(data.splits["train"]):
        log.say(remark)


def _score_reference(workshop: Workshop, dev: HeldOut, log: Log) -> Scores:
    try:
        scores = dev.score_reference(workshop.teacher.reference)
    except UserError as error:  # as when it names a label that only dev has; a real fault recurs in training
        log.say(f"The reference cannot be scored on dev: {error}")
        return {}
    log.say(f"The reference itself on dev: {scores_line(scores)}")
    return scores


def _conclude(
    predictor: Predictor, data: Data, dev: HeldOut | None, store: Store, log: Log, standing: Standing
) -> dict[str, Any]:
    """Tune the chosen pass on dev, and score the test set: its only use."""
    task = predictor.task
    results: dict[str, Any] = {
        "dev": {},
        "test": {},
        "baselines": {},
        "samples": "",
        "skipped": len(data.skipped),
    }
    if dev:
        if tuned := task.tune(predictor, dev.examples):
            task = task._having(fitted=as_stored({**task.fitted, **tuned}))
            predictor, dev = Predictor(task, predictor.ensemble), HeldOut(task, dev.examples)
            store.write_model(task.fitted, predictor.ensemble)
        results["dev"], outputs = dev.score(predictor)
        results["baselines"]["dev"] = dev.baselines()
        results["samples"] = samples(predictor, dev.inputs)
        for warning in task.warnings(dev.examples, outputs):
            log.say(f"Warning: {warning}")
    if "test" in data.splits:
        test = HeldOut(task, data.splits["test"])
        results["test"], results["baselines"]["test"] = test.score(predictor)[0], test.baselines()
    log.write("end", {"pass": standing.passes, "chosen": results["dev"], "test": results["test"]})
    return results | {
        "train_cpu_s": round(standing.cpu_s, 3),
        "policy_evaluations": standing.evaluations,
        "passes": standing.passes,
        "best_pass": standing.best_pass,
        "warmup": standing.warmup or {},
    }


def _pool(setup: Setup, workshop: Workshop, policy: Policy) -> AbstractContextManager[Pool]:
    if setup.flags.workers is None:
        return nullcontext(InProcess(workshop))
    from l2s.parallel.pool import actors

    return actors(workshop, policy, setup.flags)


def new_directory(folder: str, task: Task, *words: str) -> Path:
    """A path in the folder that nothing has yet."""
    name = stored_name(task).removeprefix("class ").lower()
    stem = "-".join([name, *words, time.strftime("%Y%m%d-%H%M%S")])
    paths = (Path(folder, f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _resume_command(setup: Setup, store: Store) -> str:
    named = setup.flags.task
    plugin = ["--task", str(named)] if isinstance(named, str | Path) and named not in installed() else []
    return shlex.join(["l2s", "train", *plugin, "--resume", "--out", str(store.path)])
