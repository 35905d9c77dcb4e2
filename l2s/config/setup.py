"""From flags to everything that a run is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from l2s.algorithms.base import ALGORITHMS, Algorithm
from l2s.config.flags import Flags
from l2s.config.parts import load_encoder, policy_class, policy_family, policy_name
from l2s.config.references import DEMONSTRATIONS, is_recorded, resolve_reference
from l2s.config.settings import Settings, by_every_key, prefixed
from l2s.core.errors import UserError, unknown
from l2s.core.options import Count, Probability, Size, changed, names
from l2s.core.registry import is_built_in
from l2s.core.task import TASKS, Example, Task
from l2s.encoders.base import ENCODERS, Encoder
from l2s.formats.layout import Layout, Limits
from l2s.objectives.base import OBJECTIVES, Objective
from l2s.policies.base import Policy, PolicySpec
from l2s.search.references import reference_names
from l2s.store.directory import RECORDED_FLAGS, Store

_EPOCHS = 5
_ENCODER = "bilstm"


@dataclass(frozen=True)
class Training:
    batch: Size = 32  # the examples between two updates
    chunk: Size = 32  # the examples in one unit of work; Ray actors share out a batch's chunks
    tokens: Size | None = None  # fill a chunk to this many tokens instead; a batch keeps its number of chunks
    lag: Count = 0  # a batch is costed with weights this many updates old, so that actors need not wait
    local_steps: bool = False  # chunks take optimiser steps on their actors, and the results are averaged
    reference_noise: Probability = 0.0  # the probability that the reference errs
    patience: Size | None = None  # stop after this many epochs without a better score on dev
    scale_costs: bool = True  # divide regrets by their typical size, so that the loss's unit does not matter


@dataclass(frozen=True)
class _ObjectiveChoice:
    objective: Any = None


@dataclass(frozen=True)
class Setup:
    """Flags with every default filled in and every setting checked."""

    flags: Flags  # with each part by the name that a run records
    asked: Flags  # as they were given
    task: Task
    algorithm: Algorithm
    policy: PolicySpec
    objective: Objective
    training: Training
    limits: Limits
    layout: Layout
    given: Mapping[str, str]  # the prefixed key of each setting, by the key as it was given
    chosen: Mapping[str, Any]  # the defaults that the task chose from the data

    @property
    def reference_run(self) -> Path | None:
        reference = self.flags.reference
        is_own = reference in (None, DEMONSTRATIONS) or reference_names(reference, self.task.references())
        return None if is_own else Path(reference)

    @property
    def from_recordings(self) -> bool:
        return self.flags.reference == DEMONSTRATIONS and DEMONSTRATIONS not in self.task.references()

    @property
    def has_own_task(self) -> bool:
        """Whether the task or its reference is a plugin."""
        return not is_built_in(self.task) or self.flags.reference == "function"

    @property
    def scales_costs(self) -> bool:
        return self.training.scale_costs and "run.scale_costs" not in self.unused()

    def parts(self) -> dict[str, Any]:
        learner = {"algo": self.algorithm, "objective": self.objective}
        return {"task": self.task, **learner, "policy": self.policy.kind, "encoder": self.policy.encoder}

    def record(self) -> dict[str, Any]:
        """All that decides the result, but for the data, as JSON values."""
        groups = {
            "task": self.task.options,
            "policy": self.policy.options,
            "algorithm": self.algorithm,
            "objective": self.objective,
            "training": self.training,
            "limits": self.limits,
            "layout": self.layout,
            "encoder": self.policy.encoder,
        }
        settings = {name: asdict(group) for name, group in groups.items() if group is not None}
        settings["objective"] = {"objective": OBJECTIVES.name(self.objective), **settings["objective"]}
        flags = {name: getattr(self.flags, name) for name in RECORDED_FLAGS}
        return {"task": TASKS.name(self.task), **flags, "settings": settings}

    def settings(self) -> dict[str, Any]:
        """The value of each setting, by its prefixed key and by its bare one."""
        return by_every_key(self.record()["settings"])

    def owners(self) -> dict[str, str]:
        """The prefixed key that each bare one stands for."""
        return {key.partition(".")[2]: key for key in reversed(prefixed(self.record()["settings"]))}

    def effective_settings(self) -> dict[str, Any]:
        """As `settings`, without those that have no effect."""
        owners, unused = self.owners(), self.unused()
        return {key: value for key, value in self.settings().items() if owners.get(key, key) not in unused}

    def unused(self, in_space: Mapping[str, str] | None = None) -> dict[str, str]:
        """The prefixed settings without effect, each with the reason. `in_space` adds the algorithm's."""
        task, shared = self.task, {**self.algorithm.unused(), **(in_space or {})}
        if self.flags.reference is None:
            idle = [*(self.algorithm.reference_settings or ()), "reference_noise"]
            shared |= dict.fromkeys(idle, f"the {self.flags.algo} learner has no --reference")
        if self.from_recordings:
            shared |= dict.fromkeys(("labels", "reference_noise"), "the demonstrations are recorded")
        if not self.objective._uses_sizes():
            shared["scale_costs"] = "the objective does not use the sizes of regrets"
        if not getattr(self.policy.options, "scale_costs", True):
            shared["scale_costs"] = "the policy's own scale_costs is off"
        if not self.policy.kind.steps_locally(self.policy.options):
            shared["local_steps"] = "it is for a network alone, without a linear model beside it (linear=0)"
        own = dict(task.options.unused()) if hasattr(task.options, "unused") else {}
        if self.flags.data is not None or self.flags.train is not None:
            own |= dict.fromkeys(task.generator_options, "no examples are generated for a run with data")
        others = {name: reason for name, reason in own.items() if name not in names(task.options)}
        policy = self.policy.kind.unused(self.policy.options)
        groups = {"policy": policy | others, "algorithm": shared | others, "training": shared | others}
        return prefixed({"task": own, "objective": others, **groups})

    def adapted(self, examples: Sequence[Example]) -> "Setup":
        """With the defaults that the task and the policy choose from the training set."""
        families = _families(self.task, self.algorithm, self.policy.kind, self.flags.policy)
        of_policy = self.policy.kind.defaults(len(examples), self.policy.encoder, self.flags.device)
        if not (chosen := {**self.task.data_defaults(examples, *families), **of_policy}):
            return self
        setup = resolve_leniently(self.asked, chosen)[0]
        if setup.task.options != self.task.options:  # the other choices may depend on the task's options
            chosen = {**setup.task.data_defaults(examples, *families), **of_policy}
            setup = resolve_leniently(self.asked, chosen)[0]
        values = setup.settings() | {"epochs": setup.flags.epochs, "minutes": setup.flags.minutes}
        given = {key for own in setup.given.values() for key in (own, own.partition(".")[2])}
        used = {
            key: value for key, value in chosen.items() if key not in given and values.get(key, ()) == value
        }
        flags = replace(setup.flags, seed=self.flags.seed, out=self.flags.out, resume=self.flags.resume)
        return replace(setup, flags=flags, chosen=used)


def resolve(flags: Flags) -> Setup:
    """The setup for these flags. A setting that is unknown, or would have no effect, is an error."""
    setup, unused = resolve_leniently(flags)
    refuse(unused)
    return setup


def refuse(unused: Mapping[str, UserError]) -> None:
    for error in unused.values():
        raise error


def _idle(key: str, reason: str) -> UserError:
    return UserError(f"{key} does not apply: {reason}.")


def resolve_leniently(
    asked: Flags, chosen: Mapping[str, Any] | None = None
) -> tuple[Setup, dict[str, UserError]]:
    """The setup for these flags, and the given settings that have no effect in it, each with its error.

    `chosen` has the defaults that were chosen from the data.
    """
    if asked.ray_address and not asked.workers:
        raise UserError("--ray-address needs --workers, the number of actors to start on the cluster.")
    if asked.worker_gpus and not asked.workers:
        raise UserError("--worker-gpus needs --workers, the number of actors that take them.")
    settings, chosen = Settings(asked.settings), _not_overruled(chosen or {}, asked)
    encoder = load_encoder(asked.encoder) if asked.encoder else None  # the default one would import torch
    generated = asked.data is None and asked.train is None and not is_recorded(asked.reference)

    # The parts
    task = TASKS.load(asked.task)
    stored = _stored_settings(asked, task)
    task = task.variant(_request(asked, chosen | stored, encoder) | {"generated": generated})
    task, flags = resolve_reference(task, asked)
    task = task._having(options=settings.take("task", task.options, chosen, stored))
    for name in {"beta", "rollin", "rollout"}.intersection(asked._short, names(task.options)):
        raise UserError(f"The task has its own option {name}, so give --set algo.{name} or task.{name}.")
    algorithm = ALGORITHMS.load(named_algorithm := flags.algo or task.default_algo())
    kind = policy_class(task, flags.policy or chosen.get("policy") or _default_policy(task, encoder))

    # Their settings
    of_task = task.defaults(*_families(task, algorithm, kind, flags.policy), generated)
    defaults = {"objective": algorithm.default_objective, **of_task, **chosen}
    if flags.init_from:
        defaults.pop("warmup", None)
    # Local steps copy the network for each chunk, and a schedule of its own may make the updates itself.
    is_large = kind._device_for(flags.device) != "cpu" or (encoder and encoder.pretrained)
    if is_large or type(algorithm).schedule is not Algorithm.schedule:
        defaults.pop("local_steps", None)

    def take(prefix: str, options: Any, named: Any = None) -> Any:
        """The user's settings over a stored run's, or else over the task's defaults."""
        if options is named:  # an instance that the user made keeps its values
            return settings.take(prefix, options)
        is_stored = any(key.startswith(f"{prefix}.") for key in stored)
        return settings.take(prefix, options, stored if is_stored else defaults)

    decided = {*stored, *settings.taken.values()}
    own = {key: value for key, value in defaults.items() if key.startswith("task.") and key not in decided}
    task = task._having(options=settings.take("task", task.options, own))
    policy_options = take("policy", kind.options)
    algorithm = take("algo", algorithm, named_algorithm)
    named_objective = take("objective", _ObjectiveChoice()).objective
    objective = take("objective", OBJECTIVES.load(named_objective), named_objective)
    training, limits, layout = take("run", Training()), take("run", Limits()), take("run", Layout())
    idle = {}
    if kind.takes_encoder:
        # A bare default such as `lr` is the policy's, and a model that the user named is no default.
        defaults = {key: value for key, value in defaults.items() if key not in names(policy_options)}
        stored.pop("encoder.model" if getattr(encoder, "model", None) else "", None)
        encoder = take("encoder", encoder or load_encoder(_ENCODER), flags.encoder)
    elif encoder:
        idle["encoder"] = _idle("encoder", f"the {flags.policy or policy_name(task, kind)} policy has none")
        encoder = None
    if (reference := _reference(task, flags.reference, algorithm)) is None:
        algorithm = changed(algorithm, dict.fromkeys(algorithm.reference_settings or (), 0))

    flags = replace(
        _with_budget(flags, defaults),
        algo=ALGORITHMS.name(algorithm),
        policy=flags.policy if flags.policy in task.policies() else policy_name(task, kind),
        encoder=encoder and ENCODERS.name(encoder),
        reference=reference,
        device=kind._device_for(flags.device),
    )
    policy = PolicySpec(kind, policy_options, encoder)
    setup = Setup(
        flags, asked, task, algorithm, policy, objective, training, limits, layout, settings.taken, {}
    )
    return setup, idle | {key: _stray(key, setup) for key in settings.left} | given_but_unused(setup)


def _not_overruled(chosen: Mapping[str, Any], asked: Flags) -> dict[str, Any]:
    """Without the choices that would undo one of the user's."""
    given = {key.removeprefix("algo.").removeprefix("run.") for key in asked.settings}
    overruled = {
        "patience": asked.epochs or asked.minutes,
        "window": "horizon" in given,
        "tokens": given & {"batch", "chunk"},
        **dict.fromkeys(("beta", "anneal"), given & {"beta", "rollin", "rollout"}),
    }
    return {key: value for key, value in chosen.items() if not overruled.get(key.rpartition(".")[2])}


def _request(asked: Flags, defaults: Mapping[str, Any], encoder: Encoder | None) -> dict[str, Any]:
    """What `Task.variant` chooses by."""
    of_task = {key: value for key, value in defaults.items() if key.rpartition(".")[0] in ("", "task")}
    return {key.rpartition(".")[2]: value for key, value in (of_task | asked.settings).items()} | {
        "algo": asked.algo,
        "policy": asked.policy,
        "encoder": asked.encoder,
        "pretrained": bool(encoder and encoder.pretrained),
        "demonstrations": asked._demos or is_recorded(asked.reference),
    }


def _families(task: Task, algorithm: Algorithm, policy: type[Policy], named_policy: Any) -> tuple[str, str]:
    """The names by which a task knows the algorithm and the policy. A subclass goes by its base's."""
    return ALGORITHMS.family(type(algorithm)), policy_family(task, policy, named_policy)


def _with_budget(flags: Flags, defaults: Mapping[str, Any]) -> Flags:
    if flags.epochs or flags.minutes:
        return flags
    budget = {name: defaults[name] for name in ("epochs", "minutes") if name in defaults}
    return changed(flags, budget or {"epochs": _EPOCHS})


def _default_policy(task: Task, encoder: Any) -> str:
    """The task's first, or with --encoder its first that takes one."""
    suitable = (name for name in task.policies() if not encoder or policy_class(task, name).takes_encoder)
    return next(suitable, next(iter(task.policies())))


def given_but_unused(setup: Setup, in_space: Mapping[str, str] | None = None) -> dict[str, UserError]:
    unused = setup.unused(in_space)
    return {key: _idle(key, unused[own]) for key, own in setup.given.items() if own in unused}


def _stored_settings(flags: Flags, task: Task) -> dict[str, Any]:
    """The settings of the run that this one resumes, starts from, or else learns from, by prefixed key."""
    run, kept = flags.init_from, ["task", "policy", "encoder"]
    is_path = isinstance(flags.reference, str | Path) and not reference_names(
        flags.reference, task.references()
    )
    if not run and is_path and Store(Path(flags.reference)).record_file.is_file():
        run, kept = Path(flags.reference), ["task"]
    settings = Store(run).record()["settings"] if run else {}
    groups = {group: settings.get(group, {}) for group in kept}
    return prefixed(groups) | flags._inherited


def _reference(task: Task, reference: Any, algorithm: Algorithm) -> str | None:
    if reference is None:
        # A task's own references read the targets, which a learner from rewards must not get unasked.
        return next(iter(task.references())) if algorithm.reference_settings is None else None
    if reference_names(reference, task.references()):
        return str(reference)
    if reference == DEMONSTRATIONS:
        if not algorithm.learns_from_recordings:
            raise UserError(
                "Recorded demonstrations suffice only for --algo tg and ta. Other algorithms ask the "
                "reference in states that no demonstration visits."
            )
        return DEMONSTRATIONS
    if not Path(reference).is_dir():
        wrong = next((name for name in str(reference).split("+") if name not in task.references()), reference)
        raise unknown("reference or run directory", str(wrong), task.references())
    return str(Path(reference).resolve())


def _stray(key: str, setup: Setup) -> UserError:
    """The error for a setting that no part took."""
    task, flags, (wanted, _, name) = setup.task, setup.flags, key.rpartition(".")
    rivals: list[tuple[str, Any, Any, Callable[[str], Any]]] = [
        ("algo", flags.algo, ALGORITHMS.installed(), ALGORITHMS.load),
        ("objective", OBJECTIVES.name(setup.objective), OBJECTIVES.installed(), OBJECTIVES.load),
        ("policy", flags.policy, task.policies(), lambda policy: policy_class(task, policy).options),
    ]
    for prefix, present, known, load in rivals:
        if wanted in ("", prefix):
            owners = [part for part in known if name in names(load(part))]
            if owners:
                return _idle(key, f"it is a setting of --{prefix} {', '.join(owners)}, not of {present}")
    known = [other for other in setup.settings() if ("." in other) == bool(wanted)]
    return unknown("setting", key, known)
