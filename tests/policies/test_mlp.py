from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import l2s
from l2s.core.task import TASKS
from l2s.objectives import ExpectedRegret, Regression, SoftExpectedRegret
from l2s.plain.template import write_template
from l2s.policies.action_inputs import action_inputs
from l2s.policies.minibatches import Cases
from l2s.policies.mlp import Mlp
from l2s.policies.mlp_learner import MlpLearner, random_weights


@pytest.fixture(scope="module")
def knapsack(tmp_path_factory):
    return TASKS.find_class(write_template(str(tmp_path_factory.mktemp("task") / "pack"), "no_labels"))


def trained(task, out, **options):
    options["settings"] = {"minibatch": 32, **options.get("settings", {})}
    return l2s.train(task, limit=96, epochs=2, out=out, quiet=True, **options)


@pytest.fixture(scope="module")
def run(knapsack, tmp_path_factory):
    with patch("l2s.training.temperature._LEAST_STEPS", 10_000):
        return trained(knapsack, tmp_path_factory.mktemp("mlp") / "run")


@pytest.fixture(scope="module")
def inputs(knapsack):
    return knapsack().generate("test", np.random.default_rng(7))


@pytest.mark.parametrize("hidden", [1, 32, 70])
def test_the_kernel_scores_as_the_torch_network_does(knapsack, inputs, hidden):
    task = knapsack()
    policy = Mlp(task, replace(Mlp.options, hidden=hidden), Mlp.fit(task, inputs, {}), 0, "cpu")
    space = task.make_space(inputs)
    legal = space.legal(states := space.start())
    standardised = (
        action_inputs(space, states, legal, policy.fitted) - policy.fitted["mean"]
    ) * policy.fitted["scale"]
    network = torch_twin(policy.weights())
    expected = network(torch.tensor(standardised))[:, 0] - network[-1].bias
    assert policy.bind(space).scores(states, legal)[legal >= 0] == pytest.approx(expected.tolist(), abs=1e-5)


def torch_twin(weights):
    first, second, last = (torch.nn.Linear(*weights[f"{at}.weight"].shape[::-1]) for at in (0, 2, 4))
    network = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


@pytest.mark.parametrize("objective", [SoftExpectedRegret(ranking=0.3), type("Own", (Regression,), {})()])
def test_the_learner_takes_the_steps_that_torch_would(objective):
    rng, options = np.random.default_rng(0), replace(Mlp.options, weight_decay=0.5, reuse=6)
    counts = rng.integers(2, 5, 20)
    features, regrets = (rng.random(shape, np.float32) for shape in ((counts.sum(), 5), counts.sum()))
    cases, weights = Cases(counts, per_row=(30 * features, regrets)), random_weights(5, 8, 0)
    learner, network = MlpLearner(weights, options, objective), torch_twin(weights)
    learner.update([cases, None], lambda _: 0.03, rng)  # the peak of the schedule

    table = torch.tensor(cases.table(regrets))
    table /= table.nan_to_num(posinf=0).amax(dim=1).mean()
    optimiser = torch.optim.AdamW(network.parameters(), options.lr, (0.9, 0.98), weight_decay=0.5)
    for _ in range(6):
        scores = torch.zeros_like(table).masked_scatter(
            table.isfinite(), network(torch.tensor(30 * features))
        )
        optimiser.zero_grad()
        objective(scores, table).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
    for name in ("0.weight", "0.bias", "2.weight", "4.weight"):  # a softmax leaves later biases no gradient
        np.testing.assert_allclose(learner.weights[name], network.state_dict()[name], atol=1e-4)
        assert not np.allclose(learner.weights[name], weights[name], atol=1e-2)


def test_the_weights_do_not_depend_on_the_threads_of_blas():
    rng, learnt = np.random.default_rng(0), []
    rows = rng.random((2400, 62), np.float32), rng.random(2400, np.float32)
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            learner = MlpLearner(random_weights(62, 64, 0), Mlp.options, ExpectedRegret())
            learner.update([Cases(np.full(400, 6), per_row=rows)], lambda _: 0.5, np.random.default_rng(0))
        learnt.append(learner.vector().tobytes())
    assert learnt[0] == learnt[1]


def test_the_scaffold_beats_its_reference_and_tuned_samples_beat_it(run, inputs):
    assert run.dev["loss"] < run.results["reference"]["loss"] - 8
    assert run.evaluate(inputs, samples=8)["loss"] < run.evaluate(inputs)["loss"]
    tuned = run.results["temperature"]
    assert run.predict(inputs, samples=2) == run.predict(inputs, samples=2, temperature=tuned)
    assert run.predict(inputs, samples=2) != run.predict(inputs, samples=2, temperature=tuned * 30)


def test_the_units_of_the_loss_and_of_the_features_change_nothing(knapsack, run, inputs, tmp_path):
    class Rescaled(knapsack):
        def action_features(self, *arguments):
            return {name: 1024 * value for name, value in super().action_features(*arguments).items()}

        def loss(self, *arguments):
            return super().loss(*arguments) / 4096

    assert trained(Rescaled, tmp_path / "run").predict(inputs) == run.predict(inputs)


def test_fixed_actions_are_learnt_from_the_features_of_states(tmp_path):
    run = l2s.train(write_template(str(tmp_path / "caps")), policy="mlp", out=tmp_path / "run", quiet=True)
    assert run.dev["loss"] < 0.05


def test_the_entropy_bonus_is_all_that_sets_the_soft_objective_apart():
    scores, regrets = torch.zeros(1, 3, requires_grad=True), torch.tensor([[0, 2, torch.inf]])
    soft = SoftExpectedRegret(entropy=0.5)(scores, regrets)
    assert soft.item() == pytest.approx(ExpectedRegret()(scores, regrets).item() - 0.5 * np.log(2))
    assert torch.autograd.grad(soft, scores)[0].tolist() == [[-0.5, 0.5, 0]]


def test_roll_out_settings_apply_to_a_plain_task_or_are_refused(knapsack, tmp_path):
    settings = {"rollout_samples": 2, "prune": 0.5, "steps": 2}
    run = trained(knapsack, tmp_path / "run", settings=settings)
    assert run.dev["loss"] < run.results["reference"]["loss"]
    with pytest.raises(l2s.UserError, match="rollout_samples does not apply"):
        trained(knapsack, tmp_path / "other", settings=settings, rollout="reference")
    with pytest.raises(l2s.UserError, match="no reference or run directory 'nothing'"):
        trained(knapsack, tmp_path / "other", reference="default+nothing")
