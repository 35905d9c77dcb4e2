"""From flags and a TOML file to everything that a run is made of."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Lt

from l2s.algorithms import ALGORITHMS, Algorithm, Bandit
from l2s.errors import UserError, unknown
from l2s.files.text import Limits, Reading
from l2s.options import Positive, Probability, Size, changed, names
from l2s.policies.base import Objective, Policy
from l2s.registry import load_object, load_task, stored_name
from l2s.runs.store import RECORDED_FLAGS, Store
from l2s.task import Task

_EPOCHS = 5
SETTING_FLAGS = ("beta", "rollin", "rollout", "objective")  # short for --set
PATH_FLAGS = ("data", "train", "dev", "test", "init_from")


@dataclass(frozen=True)
class Flags:
    """What the user asked for. None leaves the choice to the task."""

    task: Any = "text_edit"
    algo: str | None = None
    policy: str | None = None
    reference: str | Path | Callable[..., Any] | None = None  # a name, the directory of a run, or a function
    settings: dict[str, Any] = field(default_factory=dict)
    data: Path | None = None
    train: Any = None  # a file, or a list of examples; so are dev and test
    dev: Any = None
    test: Any = None
    limit: Size | None = None
    skip_bad: bool = False
    epochs: Size | None = None
    minutes: Positive | None = None
    seed: Annotated[int, Ge(0), Lt(2**32)] = 0
    threads: Size = 1
    device: str = "cpu"
    workers: Size | None = None
    ray_address: str | None = None
    out: Path | None = None
    resume: bool = False
    init_from: Path | None = None

    def updated(self, values: Mapping[str, Any]) -> "Flags":
        """These flags under others. None means not given, and settings add to the present ones."""
        for name in values:
            if name not in (known := [*names(self), *SETTING_FLAGS]):
                error = unknown("option", name, known)
                raise UserError(f"{error} Settings go under [set] in a file, and in `settings` in Python.")
        given = {name: value for name, value in values.items() if value is not None}
        settings = changed(self, {"settings": given.pop("settings", {})}).settings
        short = {name: given.pop(name) for name in SETTING_FLAGS if name in given}
        if twice := [name for name in short if settings.get(name, short[name]) != short[name]]:
            raise UserError(f"{twice[0]} is given twice, as an option and as a setting.")
        base = self
        if "epochs" in given or "minutes" in given:
            base = replace(base, epochs=None, minutes=None)
        if "data" in given:
            base = replace(base, dev=None, test=None)
        if "data" in given or "train" in given:
            base = replace(base, data=None, train=None)
        return changed(base, {**given, "settings": {**self.settings, **settings, **short}})


def read_config(path: Path) -> dict[str, Any]:
    """The flags in a TOML file, whose table `[set]` holds what `--set` would."""
    try:
        values = tomllib.loads("\n".join(line for _, line in Reading().lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
    return {"settings" if key == "set" else key.replace("-", "_"): value for key, value in values.items()}


@dataclass(frozen=True)
class Training:
    batch: Size = 32  # the examples between two updates
    chunk: Size = 32  # the examples in one unit of work
    reference_noise: Probability = 0.0  # how often the reference errs


@dataclass(frozen=True)
class Setup:
    """Flags with every default filled in and every setting checked."""

    flags: Flags
    task: Task
    algorithm: Algorithm
    policy: type[Policy]
    policy_options: Any
    objective: Objective
    training: Training
    limits: Limits

    @property
    def reference_run(self) -> Path | None:
        reference = self.flags.reference
        return None if reference is None or reference in self.task.references() else Path(str(reference))

    def record(self) -> dict[str, Any]:
        """All that decides the result, but for the data, as JSON values."""
        groups = {
            "task": self.task.options,
            "policy": self.policy_options,
            "algorithm": self.algorithm,
            "objective": self.objective,
            "training": self.training,
            "limits": self.limits,
        }
        return {
            "task": stored_name(self.task),
            **{name: getattr(self.flags, name) for name in RECORDED_FLAGS},
            "settings": {name: asdict(group) for name, group in groups.items()},
        }


def resolve(flags: Flags) -> Setup:
    """The setup for these flags. A setting that is unknown, or would have no effect, is an error."""
    setup, unused = resolve_leniently(flags)
    refuse(unused)
    return setup


def refuse(unused: Mapping[str, str]) -> None:
    for name, reason in unused.items():
        raise UserError(f"{name} does not apply: {reason}.")


def resolve_leniently(flags: Flags) -> tuple[Setup, dict[str, str]]:
    """The setup for these flags, and the given settings that have no effect in it, each with the reason."""
    if flags.ray_address and not flags.workers:
        raise UserError("--ray-address needs --workers, the number of actors to start on the cluster.")
    given = dict(flags.settings)
    task = load_task(flags.task)
    generated = flags.data is None and flags.train is None
    earlier = _earlier_settings(flags, task)
    task = task._having(
        options=_take(task.options, {**task.option_defaults(generated), **earlier["task"]}, given)
    )
    if callable(flags.reference):
        task, flags = task._taught_by(flags.reference), replace(flags, reference="function")
    algo = _chosen("algorithm", flags.algo or task.default_algo(), ALGORITHMS)
    policy = _chosen("policy", flags.policy or next(iter(task.policies())), task.policies())
    defaults = {"objective": ALGORITHMS[algo].default_objective, **task.defaults(algo, policy, generated)}
    if flags.epochs is None and flags.minutes is None:
        budget: dict[str, Any] = {name: defaults[name] for name in ("epochs", "minutes") if name in defaults}
        flags = changed(flags, budget or {"epochs": _EPOCHS})
    if flags.init_from:
        defaults.pop("warmup", None)
    flags = replace(flags, algo=algo, policy=policy, reference=_reference(task, flags.reference, algo))
    kind = policy_class(task, policy)
    setup = Setup(
        flags,
        task,
        policy_options=_take(kind.options, defaults | earlier["policy"], given),
        algorithm=_take(ALGORITHMS[algo], defaults, given),
        policy=kind,
        objective=_take(Objective(), defaults, given),
        training=_take(Training(), defaults, given),
        limits=_take(Limits(), defaults, given),
    )
    unused = {name: _whose(name, setup) for name in given}
    idle = setup.algorithm.unused() | setup.objective.unused() | kind.unused(setup.policy_options)
    if flags.reference is None:
        idle |= dict.fromkeys(("beta", "warmup", "reference_noise"), "the bandit learner has no --reference")
        setup = replace(setup, algorithm=changed(setup.algorithm, {"beta": 0, "warmup": 0}))
    idle = {name: reason for name, reason in idle.items() if name not in names(task.options)}
    idle |= task.unused_options()
    if not generated:
        idle |= dict.fromkeys(task._generator_options, "no examples are generated for a run with data")
    return setup, unused | {name: idle[name] for name in flags.settings if name in idle}


def _earlier_settings(flags: Flags, task: Task) -> dict[str, dict[str, Any]]:
    """The defaults that come from the run that this one starts from, or else learns from."""
    if flags.init_from:
        return dict(Store(flags.init_from).record()["settings"])
    if isinstance(flags.reference, str | Path) and flags.reference not in task.references():
        store = Store(Path(flags.reference))
        if store.record_file.exists():
            return {"task": store.record()["settings"]["task"], "policy": {}}
    return {"task": {}, "policy": {}}


def policy_class(task: Task, name: str) -> type[Policy]:
    found = task.policies()[_chosen("policy", name, task.policies())]
    kind: type[Policy] = load_object(found) if isinstance(found, str) else found
    return kind


def _chosen(kind: str, name: str, known: Mapping[str, Any]) -> str:
    if name not in known:
        raise unknown(kind, name, known)
    return name


def _take(options: Any, defaults: Mapping[str, Any], given: dict[str, Any]) -> Any:
    """The options under the defaults and the given settings, which are used up."""
    values = {name: defaults[name] for name in names(options) if name in defaults}
    return changed(options, values | {name: given.pop(name) for name in names(options) if name in given})


def _reference(task: Task, reference: Any, algo: str) -> str | None:
    if reference is None:
        # A task's own references read the targets, which is feedback that a bandit does not get unasked.
        return None if isinstance(ALGORITHMS[algo], Bandit) else next(iter(task.references()))
    if reference in task.references():
        return str(reference)
    if not Path(reference).is_dir():
        raise unknown("reference or run directory", str(reference), task.references())
    return str(Path(reference).resolve())


def _whose(name: str, setup: Setup) -> str:
    """Why a setting that nothing took does not apply. It is an error if nothing has it."""
    if owners := [algo for algo, algorithm in ALGORITHMS.items() if name in names(algorithm)]:
        return f"it is a setting of --algo {', '.join(owners)}, not of {setup.flags.algo}"
    task = setup.task
    if owners := [policy for policy in task.policies() if name in names(policy_class(task, policy).options)]:
        return f"it is a setting of --policy {', '.join(owners)}, not of {setup.flags.policy}"
    raise unknown("setting", name, [key for group in setup.record()["settings"].values() for key in group])
