"""Each value is recorded with the step, the mode and the optimizer that it is of."""

import threading

import numpy as np
import pytest
import torch
from torch import nn
from training import Apply, Net, assert_measured, batch, loss_of, sgd, trace, train

import trialscope.pytorch as smd
from trialscope import create_trial, modes, watch

pytestmark = pytest.mark.usefixtures("either_path")


def steps_of(folder, name, mode=modes.TRAIN):
    return create_trial(folder).series(name, mode)["step"].tolist()


def values(folder, name, mode=modes.TRAIN):
    return create_trial(folder).series(name, mode)["value"].tolist()


@pytest.mark.parametrize(
    "how", ["assigned", "copied", "replaced after a backward pass", "with no optimizer given"]
)
def test_gradients_that_the_loop_puts_in_place(folder, how):
    model, applied = Net(), []
    optimizer, weights = sgd(model), list(model.parameters())
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    with watch(model, folder, optimizer=None if "no optimizer" in how else optimizer):
        for _ in range(3):
            if how.startswith("replaced"):
                loss_of(model).backward()
                optimizer.zero_grad()
            for weight, gradient in zip(weights, torch.autograd.grad(loss_of(model), weights), strict=True):
                if how == "copied":
                    weight.grad.copy_(gradient)
                else:
                    weight.grad = gradient
            applied.append(weights[0].grad.norm().item())
            optimizer.step()
    assert create_trial(folder).series("gradient/Net_fc1.weight")["l2"].tolist() == pytest.approx(applied)


def test_the_hook_saves_assigned_and_lazy_gradients(folder):
    model = nn.Sequential(nn.LazyLinear(3))
    optimizer, applied = sgd(model), []
    with smd.Hook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=1)) as hook:
        hook.register_module(model)
        loss_of(model).backward()
        applied.append(model[0].weight.grad.tolist())
        loss_of(model)
        model[0].weight.grad = torch.ones(3, 8)
        optimizer.step()
    trial = create_trial(folder)
    gradient = trial.tensor("gradient/Sequential_0.weight")
    assert [gradient.value(step).tolist() for step in (0, 1)] == [*applied, [[1] * 8] * 3]
    assert trial.tensor("Sequential_0.weight").steps() == [0, 1]


class Grows(nn.Module):
    def forward(self, x):
        if not self._parameters:
            self.weight = nn.Parameter(torch.ones(3, 8))
        return x @ self.weight.T


@pytest.mark.parametrize("how", ["lazy", "lazy part", "lazy, no activations", "by hand"])
def test_parameters_that_the_first_call_makes(folder, how):
    model = nn.Sequential(Grows() if how == "by hand" else nn.LazyLinear(3))
    with watch(model, folder, activations=False if "no activations" in how else None):
        loss_of(model[0] if how == "lazy part" else model).backward()
        gradient = model[0].weight.grad.clone()
        model[0].weight.grad.zero_()
    rows = trace(create_trial(folder), 0)
    assert_measured(rows["Sequential_0.weight"], model[0].weight)
    assert_measured(rows["gradient/Sequential_0.weight"], gradient)


def play(folder, rounds, critic_steps=1, **options):
    """A GAN. Gives the norm of the gradients that each step applied."""
    players, norms = nn.ModuleDict({"G": nn.Linear(8, 8), "D": nn.Linear(8, 1)}), []
    optimizers = {name: sgd(player) for name, player in players.items()}
    with watch(players, folder, optimizer=optimizers.values(), **options):
        for name in (["D"] * critic_steps + ["G"]) * rounds:
            optimizers[name].zero_grad()
            fake = players["G"](batch()[0])
            loss = (
                -players["D"](fake) if name == "G" else players["D"](fake.detach()) - players["D"](batch()[0])
            )
            loss.tanh().mean().backward()
            norms.append(torch.stack([each.grad.norm() for each in players[name].parameters()]).norm().item())
            optimizers[name].step()
    return norms


def test_a_step_has_only_its_own_optimizers_gradients(folder):
    norms = play(folder, 3)
    assert values(folder, "optimizer/gradient_norm") == pytest.approx(norms)
    assert steps_of(folder, "gradient/ModuleDict_D.weight") == steps_of(folder, "D_output_1") == [0, 2, 4]
    assert steps_of(folder, "gradient/ModuleDict_G.weight") == [1, 3, 5]
    assert steps_of(folder, "G_output_0") == list(range(6))


@pytest.mark.parametrize(
    ("critic_steps", "every", "critic", "generator"),
    [(1, 2, [0, 4, 8], [1, 5, 9]), (2, 3, [0, 4, 9, 13], [2, 11]), (30, 100, [0, 103], [61])],
)
@pytest.mark.every_value
def test_every_counts_each_optimizers_own_steps(folder, critic_steps, every, critic, generator):
    play(folder, 6, critic_steps, every=every)
    assert steps_of(folder, "gradient/ModuleDict_D.weight") == critic
    assert steps_of(folder, "gradient/ModuleDict_G.weight") == generator
    assert steps_of(folder, "G_output_0") == sorted(critic + generator)


@pytest.mark.parametrize("is_given", [True, False])
def test_a_loop_that_forgets_train_mode_after_validation(folder, is_given):
    model = Net()
    optimizer, losses = sgd(model), []
    with watch(model, folder, optimizer=optimizer if is_given else None, every=2) as run:
        for _ in range(3):
            losses += train(model, optimizer, 4, run)
            with torch.no_grad():
                run.log(loss=loss_of(model.eval()))
    assert values(folder, "loss") == losses
    assert (
        steps_of(folder, "gradient/Net_fc1.weight") == steps_of(folder, "fc1_output_0") == [0, 2, 4, 6, 8, 10]
    )
    assert steps_of(folder, "loss", modes.EVAL) == create_trial(folder).steps(modes.EVAL) == [0, 1, 2]


def test_a_container_is_evaluated_when_a_model_that_it_trains_is(folder):
    models = nn.ModuleDict({"student": Net(), "teacher": Net().eval()})
    optimizer = sgd(models["student"])
    with watch(models, folder, optimizer=optimizer):
        with torch.no_grad():
            target = models["teacher"](batch()[0])
        (models["student"](batch()[0]) - target).sum().backward()
        optimizer.step()
        models["teacher"].train()
        with torch.no_grad():
            models["student"].eval()(batch()[0])
        models["teacher"].eval()(batch()[0])
    trial = create_trial(folder)
    assert [trial.mode(step).name for step in trial.steps()] == ["TRAIN", "EVAL", "EVAL"]
    assert steps_of(folder, "teacher_output_0") == [0]


@pytest.mark.parametrize("as_number", [False, True])
@pytest.mark.parametrize("look", ["no_grad", "inference_mode", "a long evaluation", "parts"])
@pytest.mark.every_pair
def test_a_call_before_log_does_not_move_the_loss(folder, look, as_number):
    model = Net()
    optimizer, losses = sgd(model), []
    with watch(model, folder, optimizer=optimizer) as run:
        for _ in range(3):
            losses.append(loss_of(model))
            losses[-1].backward()
            optimizer.step()
            model.train(look != "a long evaluation")
            with getattr(torch, look, torch.no_grad)():
                for _ in range(70):
                    (model.fc1 if look == "parts" else model)(batch()[0])
            model.train()
            run.log(loss=losses[-1].item() if as_number else losses[-1], val_loss=1)
    assert values(folder, "loss") == [each.item() for each in losses]
    assert create_trial(folder).steps(modes.TRAIN) == steps_of(folder, "loss") == [0, 1, 2]
    is_evaluation = look == "a long evaluation"
    assert steps_of(folder, "val_loss", modes.GLOBAL) == ([70, 141, 212] if is_evaluation else [0, 1, 2])


def test_a_look_with_gradients_before_log_does_not_move_the_loss(folder):
    model = Net()
    optimizer, losses = sgd(model), []
    with watch(model, folder, optimizer=optimizer) as run:
        for _ in range(3):
            losses += train(model, optimizer, 1)
            model(batch()[0])
            run.log(loss=losses[-1])
    assert values(folder, "loss") == losses and create_trial(folder).steps() == [0, 1, 2]


@pytest.mark.parametrize(("name", "trains_in_eval_mode"), [("train_loss", False), ("loss", True)])
def test_a_training_loss_that_is_logged_in_eval_mode(folder, name, trains_in_eval_mode):
    model = Net()
    optimizer, losses = sgd(model), []
    with watch(model, folder, optimizer=optimizer) as run:
        for _ in range(3):
            losses += train(model.train(not trains_in_eval_mode), optimizer, 1)
            with torch.no_grad():
                loss_of(model.eval())
            run.log({name: losses[-1], "holdout_loss": 1})
    assert values(folder, name) == losses and steps_of(folder, "holdout_loss", modes.EVAL) == [0, 1, 2]


def test_a_discriminator_that_is_watched_alone(folder):
    generator, critic, losses = nn.Linear(8, 8), Net(), []
    optimizer, generators = sgd(critic), sgd(generator)
    with watch(critic, folder, optimizer=optimizer) as run:
        for _ in range(3):
            losses += train(critic, optimizer, 1)
            critic(generator(batch()[0])).sum().backward()
            generators.step()
            run.log(loss=losses[-1])
    assert values(folder, "loss") == losses and create_trial(folder).steps() == [0, 1, 2]


@pytest.mark.parametrize("how", ["one backward pass", "one each", "a closure"])
@pytest.mark.every_value
def test_an_update_in_eval_mode_on_many_calls_is_one_step(folder, how):
    model = Net().eval()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        for _ in range(2):
            if how == "a closure":
                run.set_batch(batch())
                optimizer.step(lambda: loss_of(model).backward())
                continue
            losses = (loss_of(model) for _ in range(100))
            for loss in losses if how == "one each" else [sum(losses)]:
                loss.backward()
            optimizer.step()
    assert create_trial(folder).steps() == steps_of(folder, "gradient/Net_fc1.weight") == [0, 1]


def test_a_call_between_scaling_and_the_backward_pass_leaves_the_gradients_unscaled(folder):
    model, scaler = Net(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        scaled = scaler.scale(loss_of(model))
        loss_of(model)
        scaled.backward()
        scaler.step(optimizer)
    assert_measured(trace(create_trial(folder), 0)["gradient/Net_fc1.weight"], model.fc1.weight.grad)


def test_optimizers_that_share_a_parameter_each_have_its_update_ratio(folder):
    model = Net()
    optimizers = [sgd(model), sgd(model.fc1)]
    with watch(model, folder, optimizer=optimizers):
        for optimizer in optimizers:
            train(model, optimizer, 1)
    assert steps_of(folder, "update_ratio/Net_fc1.weight") == [0, 1]


def test_another_threads_call_stays_out_of_the_training_pass(folder):
    def lets_actor_run(x):
        if torch.is_grad_enabled():
            actor.start()
            actor.join()
        return x

    model = nn.Sequential(nn.Linear(8, 8), Apply(lets_actor_run), nn.Linear(8, 3))
    actor = threading.Thread(target=torch.no_grad()(lambda: model(batch(9)[0])))
    with watch(model, folder, on_error="raise"):
        loss_of(model).backward()
    rows = trace(create_trial(folder), 0)
    assert {name: row["count"] for name, row in rows.items() if row["role"] == "activation"} == {
        "0_output_0": 32,
        "1_output_0": 32,
        "2_output_0": 12,
        "Sequential_output_0": 12,
    }


def test_a_rollouts_reward_goes_with_the_update_that_follows(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        for reward in range(3):
            with torch.no_grad():
                model(batch()[0])
            run.log(reward=reward)
            train(model, optimizer, 1, run)
    assert values(folder, "reward") == [0, 1, 2]


def test_a_models_own_loss_is_that_of_the_calls_that_were_trained_on(folder):
    inner = Net()
    model = Apply(lambda x: {"loss": inner(x).square().mean()})
    model.inner, optimizer, losses = inner, sgd(inner), []
    with watch(model, folder, optimizer=optimizer):
        for _ in range(2):
            model(batch()[0] * 100)
            losses.append(model(batch()[0])["loss"])
            losses[-1].backward()
        optimizer.step()
    assert values(folder, "loss") == [pytest.approx(sum(losses).item() / 2)]


@pytest.mark.parametrize(
    "logged",
    [
        [np.zeros(4), np.ones(4)],
        [np.arange(5), np.full((2, 3), 0.5, "float32"), 7.0, np.zeros(0)],
        [np.array([1e300, -1e300]), np.array([np.nan, np.inf]), np.array([3e300, 0])],
        list(np.random.default_rng(0).normal(1e6, 1, (600, 3))),
    ],
    ids=["alike", "unlike", "extreme", "many"],
)
def test_tensors_of_one_name_are_measured_as_one(folder, logged):
    with watch(Net(), folder) as run:
        for each in logged:
            run.log(scores=each)
        run.log(whole=np.concatenate([np.ravel(each) for each in logged]))
    trial = create_trial(folder)
    for column in ("count", "zeros", "nan", "inf", "min", "max", "mean", "std", "l1", "l2"):
        assert trial.series("scores")[column] == pytest.approx(trial.series("whole")[column], rel=1e-6), (
            column
        )


@pytest.mark.parametrize("numbers", [[1, np.inf], [np.inf, -np.inf], [np.nan, 1], [1, 2, 6]])
def test_numbers_of_one_name_are_averaged(folder, numbers):
    with watch(Net(), folder) as run:
        for each in numbers:
            run.log(score=each)
    assert values(folder, "score") == [pytest.approx(sum(numbers) / len(numbers), nan_ok=True)]
