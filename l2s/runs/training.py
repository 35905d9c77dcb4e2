"""One run from start to finish."""

import itertools
import re
import shlex
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from l2s.algorithms.base import Schedule
from l2s.checks.learnt import nothing_learnt
from l2s.config.data import Data, load_data
from l2s.config.flags import Flags
from l2s.config.parts import stored_ensemble
from l2s.config.setup import Setup, given_but_unused, refuse, resolve
from l2s.core.errors import UserError, warn
from l2s.core.task import TASKS, Task
from l2s.decoding.task import decoder_of
from l2s.formats.text import scores_line
from l2s.host.clock import limited
from l2s.host.interrupts import interruptible, resumable
from l2s.host.memory import out_of_memory, rare_collections, reuse_memory
from l2s.inference.run import Run
from l2s.inference.scoring import Decoded, HeldOut, Scores, has_verdict, losses_of, outputs_of
from l2s.inference.verdict import versus
from l2s.policies.adam import AdamLearner
from l2s.policies.base import Policy
from l2s.policies.predictor import Predictor
from l2s.runs.resuming import REGISTRIES, gather_flags, require_same, run_record
from l2s.store.directory import Store, as_stored
from l2s.store.fingerprints import Fingerprint, adopt, fingerprint, require_unchanged
from l2s.store.tensors import write_json
from l2s.training.budget import Budget
from l2s.training.collector import Collector
from l2s.training.fitting import Earlier, fit_collector, fit_policy
from l2s.training.idling import too_few_chunks
from l2s.training.log import Log
from l2s.training.pool import InProcess, Pool
from l2s.training.progress import Progress
from l2s.training.temperature import tuned_temperature
from l2s.training.trainer import Trainer, TrainerState, restored

_MODEL_SIZES = ("encoder.layers", "width", "hidden", "bits")
_NO_UPDATE = (
    "The run has learnt nothing: --minutes ended before its first batch did. "
    "Give it more time, or smaller batches with --set batch=N."
)
_Pools = Callable[[InProcess, HeldOut | None], Pool]


def train(task: Any = None, *, config: str | Path | None = None, quiet: bool = False, **options: Any) -> Run:
    """Train a policy and return its run.

    The options are those of `l2s train`, with `settings` as a dictionary in place of `--set`. A task or any
    other part is a name, a path, a class or an instance; `train`, `dev` and `test` may be lists of examples.
    """
    reuse_memory()
    with rare_collections(), _starting_ray(flags := gather_flags(config, {"task": task, **options})):
        setup = resolve(flags)
        run = train_on(setup, load_data(setup), quiet)
    for warning in run.results["warnings"]:
        warn(f"{run.path}: {warning}")
    return run


def train_on(
    setup: Setup, data: Data, quiet: bool, in_grid: bool = False, plugins: Fingerprint | None = None
) -> Run:
    """In a grid, a setting may be there for the sake of other cells, and the plugins have been compared."""
    with interruptible(), Progress(quiet) as progress:
        progress.doing("choosing settings")
        setup = (
            limited(Budget(setup.flags.minutes).reference, partial(setup.adapted, data.splits["train"]))
            or setup
        )
    flags = setup.flags
    store = Store(flags.out or new_directory("runs", setup.task, flags.algo.removeprefix("class ").lower()))
    record = run_record(setup, data.fingerprints)
    resuming = flags.resume and store.record_file.exists()
    plugins = fingerprint(setup.parts()) if plugins is None else plugins
    if resuming:
        require_same(store, record)
        if not flags.accept_changes:
            require_unchanged(store, plugins, f"Cannot resume {store.path}")
        adopt(store, plugins)
    else:
        store.require_unused()
    if not store.results_file.exists():
        with (
            interruptible(),
            Progress(quiet) as progress,
            _pools(setup) as pools,
            setup.policy.kind._using_threads(flags.threads),
        ):
            earlier = Earlier.of(setup)
            collector = fit_collector(setup, data, earlier)
            with out_of_memory(f"for the model. {_lower(setup, *_MODEL_SIZES)}"):
                policy = fit_policy(setup, collector, earlier)
            _require_feasible(setup, collector, in_grid)
            for split in data.splits.keys() - {"train"}:  # inputs of the wrong kind show before training
                collector.teacher.task.encode([data.splits[split][0].input])
            checked = setup.has_own_task and not flags.skip_checks and not store.has_learnt()
            warnings = _checked(setup, data, collector, policy, progress) if checked else []
            with store.writing():
                if not resuming:
                    store.require_unused()  # again, now that no other process can slip in
                    store.write_record(record | ({"plugins": plugins} if plugins else {}))
                step = "tokens" if setup.training.tokens else "chunk"
                with (
                    resumable(f"Stopped. To go on: {_resume_command(setup, store)}"),
                    out_of_memory(f"in training. {_lower(setup, step, 'minibatch')}"),
                ):
                    _train(setup, data, collector, policy, store, progress, pools, warnings)
    return Run(store.path, setup.task, {}, flags.device, setup.policy.kind, setup.policy.encoder)


def _checked(setup: Setup, data: Data, collector: Collector, policy: Policy, progress: Progress) -> list[str]:
    from l2s.checks.quick import quick_checks  # built-in tasks start sooner without

    progress.doing("checking the task")
    warnings = limited(
        Budget(setup.flags.minutes).check, lambda: quick_checks(setup, data, collector, policy)
    )
    if warnings is None:
        progress.say("The checks of the task were cut short to keep to --minutes. `l2s check` runs them all.")
    return warnings or []


def _lower(setup: Setup, *names: str) -> str:
    """The advice to lower those of the settings that the run has."""
    values = setup.effective_settings()
    found = [f"{name} (now {values[name] or 'all'})" for name in names if name in values]
    return f"Start a new run with --set and a lower {' or '.join(found)}." if found else "Make it smaller."


def _require_feasible(setup: Setup, collector: Collector, in_grid: bool) -> None:
    task = collector.teacher.task
    if not (directions := task.metric_directions()) or not {*directions.values()} <= {"max", "min"}:
        raise UserError(
            f'The task\'s `metric_directions` must map metrics to "max" or "min", not {directions}.'
        )
    space = task.make_space([collector.examples[0].input])
    setup.algorithm.check_space(space)
    if not in_grid:
        unused = {} if space.has_chance else {"scenarios": "the task has no `events`"}
        refuse(given_but_unused(setup, unused | setup.algorithm.unused_in(space)))
    if collector.recordings:  # a fault shows before anything is written
        for ids in np.array_split(np.arange(len(collector.examples)), len(collector.examples) // 256 + 1):
            collector.search(0, ids, None)
    if setup.algorithm.warm_up() and setup.flags.epochs == 1:
        raise UserError("A warm-up takes at least one pass. Give more --epochs, or --set warmup=0.")


def _train(
    setup: Setup,
    data: Data,
    collector: Collector,
    policy: Policy,
    store: Store,
    progress: Progress,
    pools: _Pools,
    warnings: list[str],
) -> None:
    task, budget = collector.teacher.task, Budget(setup.flags.minutes)
    schedule = setup.algorithm.schedule(policy, setup.objective)
    is_usual = type(schedule).learn is Schedule.learn and isinstance(schedule.learner, AdamLearner)
    if setup.training.local_steps and not is_usual:
        raise UserError("local_steps does not apply: the algorithm or the policy makes its own updates.")
    state, versions = restored(setup, schedule, store)
    dev = HeldOut(task, data.splits["dev"]) if "dev" in data.splits else None
    with Log(store, state.log_bytes) as log:
        _introduce(setup, data, collector, progress)
        can_act = setup.flags.reference and not data.recordings
        reference, rule = (
            _follow_reference(collector, dev, "dev", budget, progress) if dev and can_act else ({}, [])
        )
        if not state.log_bytes:
            log.write("start", {"reference": reference})
        sizes = np.array([task.size(example.input) for example in collector.examples])
        progress.doing("waiting for the workers")
        pool = pools(InProcess(collector, schedule.policy, setup.objective), dev)
        chosen = Trainer(setup, task, sizes, schedule, pool, dev, store, log, progress, state, versions).run()
        predictor = Predictor(task, stored_ensemble(store.model(), policy))
        if dev and schedule.keeps_start and (start := _better_start(setup, dev, state)):
            progress.say("No pass did better on dev than the run of --init-from, so its model is kept.")
            predictor, dev, state.best_pass, chosen = start, HeldOut(start.task, dev.examples), 0, None
            store.write_model(start.ensemble.model(start.task))
        del schedule, versions, pool
        test = HeldOut(task, data.splits["test"]) if "test" in data.splits else None
        results, losses = _conclude(setup, predictor, data, dev, chosen, test, log, progress, state)
        results["reference_test"] = {}
        if test and can_act:
            results["reference_test"], rule = _follow_reference(collector, test, "test", budget, progress)
        if rule and has_verdict(task):
            results["versus_reference"] = versus(losses, rule)
        results |= {"reference": reference, "directions": dict(task.metric_directions())}
        write_json(store.results_file, results | {"warnings": [*warnings, *results["warnings"]]})
    store.checkpoint_file.unlink()


def _better_start(setup: Setup, dev: HeldOut, state: TrainerState) -> Predictor | None:
    """The model of --init-from, with its own vocabulary, if it beats every epoch on dev."""
    if not setup.flags.init_from:
        return None
    model = Store(setup.flags.init_from).model()
    task = setup.task._having(fitted=model.task)
    start = Predictor(
        task, stored_ensemble(model, setup.policy.build(task, model.policy, 0, setup.flags.device))
    )
    metric, direction = next(iter(dev.task.metric_directions().items()))
    score = HeldOut(task, dev.examples).score(start)[0][metric]
    return start if (score if direction == "max" else -score) > (state.best or 0) else None


def _introduce(setup: Setup, data: Data, collector: Collector, progress: Progress) -> None:
    flags, task = setup.flags, collector.teacher.task
    progress.say(f"{TASKS.name(task)}: {flags.algo} with the {flags.policy} policy".replace("class ", ""))
    for remark in data.remarks():
        progress.say(remark)
    if setup.chosen:
        progress.say(
            f"Chosen from the data: {', '.join(f'{key}={value}' for key, value in setup.chosen.items())}"
        )
    if "dev" not in data.splits:
        progress.say("There is no dev set, so the last pass is kept.")
    if flags.threads > 1 and not setup.policy.kind.multithreaded:
        progress.say(f"The {flags.policy} policy uses one thread, whatever --threads is.")
    if advice := too_few_chunks(setup):
        progress.say(advice)
    for remark in task.remarks(data.splits["train"]):
        progress.say(remark)


def _follow_reference(
    collector: Collector, examples: HeldOut, split: str, budget: Budget, progress: Progress
) -> tuple[Scores, list[float]]:
    """Its scores, and its loss on each example."""
    progress.doing(f"scoring the reference on {split}")
    try:
        decoded = limited(budget.reference, lambda: examples.follow(collector.teacher.reference))
        scores = examples.scores(examples.task, [decoded]) if decoded else {}
    except UserError as error:  # as when it names a label that only dev has; a real fault recurs in training
        progress.say(f"The reference cannot be scored on {split}: {error}")
        return {}, []
    if decoded is None:
        progress.say(f"The reference is not scored on {split}: that takes too much of --minutes.")
        return {}, []
    progress.say(f"The reference itself on {split}: {scores_line(scores)}")
    return scores, decoded.losses


def _conclude(
    setup: Setup,
    predictor: Predictor,
    data: Data,
    dev: HeldOut | None,
    chosen: list[Decoded] | None,
    test: HeldOut | None,
    log: Log,
    progress: Progress,
    state: TrainerState,
) -> tuple[dict[str, Any], list[float]]:
    """Tune the chosen pass on dev, and score the test set: its only use. `chosen` is its output on dev.

    Returns the results, and for a verdict the loss on each example of test, or else of dev.
    """
    task, store, budget = predictor.task, log.store, Budget(setup.flags.minutes)
    progress.doing("scoring the chosen pass", 1)
    results: dict[str, Any] = {
        "dev": {},
        "test": {},
        "baselines": {},
        "samples": "",
        "skipped": len(data.skipped),
    }
    if dev:
        if tuned := decoder_of(task).tune(predictor, dev.examples):
            task = task._having(fitted=as_stored({**task.fitted, **tuned}))
            predictor, dev = Predictor(task, predictor.ensemble), HeldOut(task, dev.examples)
            chosen = None
            store.write_model(predictor.ensemble.model(task))
            if figures := [f"{key}={value:g}" for key, value in tuned.items() if isinstance(value, float)]:
                progress.say(f"Tuned on dev: {', '.join(figures)}")
            for key in (key for key, value in tuned.items() if isinstance(value, str)):
                progress.say(f"On dev, {key}: {tuned[key]}")
        chosen = chosen or [dev.decode(predictor, rows) for rows in dev.parts]
        results["dev"], outputs = dev.scores(task, chosen), outputs_of(chosen)
        results["baselines"]["dev"] = dev.baselines()
        results["samples"] = dev.samples(predictor)
        for remark in task.remarks(dev.examples, outputs):
            progress.say(remark)
    examples = dev.examples if dev else data.splits["train"]
    tuning = partial(tuned_temperature, predictor, examples, state.evaluations)
    if not (task.needs_targets or task.has_chance) and (temperature := limited(budget.check, tuning)):
        results["temperature"] = temperature
        progress.say(
            f"--samples will draw at temperature {temperature:g}, the best on {'dev' if dev else 'train'}."
        )
    tried = [] if setup.flags.skip_checks or (task.has_chance and setup.flags.reference) else examples
    checking = partial(nothing_learnt, store, predictor, tried, "dev" if dev else "training")
    results["warnings"] = (limited(budget.check, checking) or []) if state.updated else [_NO_UPDATE]
    if test:
        test = test if test.task is task else HeldOut(task, test.examples)
        chosen = [test.decode(predictor, np.arange(len(test.inputs)))]
        results["test"], results["baselines"]["test"] = test.scores(task, chosen), test.baselines()
    log.write("end", {"pass": state.passes, "chosen": results["dev"], "test": results["test"]})
    results |= {
        "train_cpu_s": round(state.cpu_s, 3),
        "policy_evaluations": state.evaluations,
        "reference_queries": state.queries,
        "passes": state.passes,
        "best_pass": state.best_pass,
        "warmup": state.warmup or {},
    }
    return results, losses_of(chosen) if chosen and has_verdict(task) else []


def _starting_ray(flags: Flags) -> AbstractContextManager[None]:
    if flags.workers is None:
        return nullcontext()
    from l2s.parallel.cluster import starting

    return starting(flags.ray_address, flags.workers, flags.threads, "cuda" if flags.worker_gpus else "cpu")


def _pools(setup: Setup) -> AbstractContextManager[_Pools]:
    if setup.flags.workers is None:
        return nullcontext(lambda local, _: local)
    from l2s.parallel.pool import actors

    return actors(setup)


def new_directory(folder: str, task: Task, *words: str) -> Path:
    """A path in the folder that nothing has yet."""
    name = TASKS.name(task).removeprefix("class ").lower()
    stem = "-".join([name, *words, time.strftime("%Y%m%d-%H%M%S")])
    paths = (Path(folder, f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _resume_command(setup: Setup, store: Store) -> str:
    """A run holds no code, so the parts that came from files must be named again."""
    asked = vars(setup.asked) | {"objective": setup.asked.settings.get("objective")}
    files = [part for part in (*REGISTRIES, "reference") if isinstance(asked[part], str | Path)]
    words = [
        f"--{part} {shlex.quote(str(asked[part]))}"
        for part in files
        if re.search(r":|\.py$", str(asked[part]), re.I)
    ]
    return " ".join(["l2s train", *words, "--resume --out", shlex.quote(str(store.path))])
