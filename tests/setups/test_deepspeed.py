"""DeepSpeed on two processes, against its own figures. One job runs every case, since a start is dear."""

import contextlib
import gc
import io
import itertools
import math
import re
import warnings
from functools import partial
from typing import NamedTuple

import causal_lm
import deepspeed
import lightning
import peft
import pytest
import torch
import zero
from accelerate import Accelerator, DeepSpeedPlugin, DistributedType, PartialState
from accelerate.state import AcceleratorState
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from ranks import on_ranks
from torch import distributed, nn
from zero import BF16, FP16, configuration, fired, train, values

import trialscope
import trialscope.lightning
import trialscope.transformers
from trialscope import create_trial
from trialscope.exceptions import TrialscopeWarning

OFFLOAD = {"offload_optimizer": {"device": "cpu"}}
CONFIGURATIONS = {
    "zero_0": configuration(0),
    "zero_0_bf16": configuration(0, **BF16),
    "zero_1_bf16": configuration(1, **BF16, data_types={"grad_accum_dtype": "fp32"}),
    "zero_2": configuration(2),
    "zero_2_fp16_offload": configuration(2, zero=OFFLOAD, **FP16),
    "zero_3_bf16": configuration(3, zero={"sub_group_size": 30}, **BF16),
}


def unwatched(config, _, **options):
    return train(config, **options)


def before_initializing(model, optimizer, initialize, folder, **options):
    run = trialscope.watch(model, folder, optimizer=optimizer, **options)
    return initialize(), run


def with_engines_optimizer(model, optimizer, initialize, folder, **options):
    engine = initialize()
    return engine, trialscope.watch(model, folder, optimizer=engine.optimizer, **options)


def with_layer_left_out(model, optimizer, initialize, folder, **options):
    optimizer.param_groups[0]["params"].pop()
    return zero.watch_engine(model, optimizer, initialize, folder, **options)


def without_stepping(folder):
    model = zero.Net()
    engine = deepspeed.initialize(model=model, optimizer=zero.adam(model), config=configuration(2))[0]
    with trialscope.watch(engine, folder, on_error="raise"):
        for inputs, labels in itertools.islice(zero.batches(), 12):
            engine.backward(nn.functional.cross_entropy(engine(inputs), labels))


def beside_another_engine(folder):
    """As an actor and a critic are trained, with both backward passes before either update."""
    engines, data = [], zero.batches(torch.float16)
    for scale in 8, 128:
        model, config = zero.Net(), configuration(2, 1, fp16={"enabled": True, "loss_scale": scale})
        engines.append(deepspeed.initialize(model=model, optimizer=zero.adam(model), config=config)[0])
    with trialscope.watch(engines[0], folder, on_error="raise"):
        inputs, labels = next(data)
        for each in engines:
            each.backward(nn.functional.cross_entropy(each(inputs), labels))
        for each in engines:
            each.step()
    return float(engines[0].get_global_grad_norm())


def with_pipeline(folder):
    torch.manual_seed(0)
    layers = [nn.Linear(7, 13), nn.Tanh(), nn.Linear(13, 13), nn.Tanh(), nn.Linear(13, 3)]
    model = deepspeed.PipelineModule(layers, 2, loss_fn=nn.CrossEntropyLoss(), partition_method="uniform")
    engine = deepspeed.initialize(model=model, optimizer=zero.adam(model), config=configuration(1, 4))[0]
    outcome, data = zero.Outcome(), zero.batches(seed=0)
    with trialscope.watch(engine, folder, on_error="raise"):
        for _ in range(4):
            outcome.losses.append(engine.train_batch(data).item())
            outcome.norms.append(float(engine.get_global_grad_norm()))
    return outcome


def with_accelerate(folder):
    accelerator = Accelerator(deepspeed_plugin=DeepSpeedPlugin(configuration(2)))
    model, outcome, data = zero.Net(), zero.Outcome(), zero.batches()
    model, optimizer = accelerator.prepare(model, zero.adam(model))
    with trialscope.watch(model, folder, optimizer=optimizer, on_error="raise"):
        for _ in range(4):
            losses = []
            for inputs, labels in next(data), next(data):
                with accelerator.accumulate(model):
                    losses.append(nn.functional.cross_entropy(model(inputs), labels))
                    accelerator.backward(losses[-1])
                    optimizer.step()
                    optimizer.zero_grad()
            outcome.note(model, sum(losses).item() / 2)
    AcceleratorState._reset_state(reset_partial_state=True)
    return outcome


def with_trainer(folder):
    config = configuration(3) | {"train_micro_batch_size_per_gpu": "auto", "gradient_clipping": "auto"}
    model = peft.get_peft_model(causal_lm.tiny_model(), peft.LoraConfig(r=2, target_modules=["q_proj"]))
    callback = trialscope.transformers.WatchCallback(folder, on_error="raise")
    settings = {
        "deepspeed": config,
        "gradient_accumulation_steps": 2,
        "use_cpu": False,
        "optim": "adamw_torch",
    }
    trainer = causal_lm.make_trainer(f"{folder}-output", [callback], model, **settings)
    trainer.train()
    return trainer.state.log_history


class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.outcome, self.total = zero.Net(), zero.Outcome(), 0

    def training_step(self, batch):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.total += loss.item() / 2
        return loss

    def on_train_batch_end(self, outputs, batch, number):
        if number % 2:
            self.outcome.note(self.trainer.strategy.model, self.total)
            self.total = 0

    def configure_optimizers(self):
        return zero.adam(self)


class StrategyOnCpu(DeepSpeedStrategy):
    """Lightning's own insists on CUDA."""

    setup_environment = DDPStrategy.setup_environment

    def setup_distributed(self):
        self.set_world_ranks()

    def _setup_model_and_optimizer(self, model, optimizer, _):
        return deepspeed.initialize(model=model, optimizer=optimizer, config=self.config)[:2]


def with_lightning(folder):
    config = configuration(2)
    del config["gradient_accumulation_steps"]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy=StrategyOnCpu(config=config),
        accumulate_grad_batches=2,
        max_steps=4,
        callbacks=[trialscope.lightning.WatchCallback(folder, on_error="raise")],
        enable_model_summary=False,
        **quiet,
    )
    trainer.fit(model := Lit(), zero.batches())
    return model.outcome


def cases():
    """Each is a function of the trial's folder."""
    starts = itertools.cycle([zero.watch_engine, with_engines_optimizer, before_initializing])
    for (name, config), start in zip(CONFIGURATIONS.items(), starts, strict=False):
        yield f"{name}/unwatched", partial(unwatched, config, gathers=True)
        yield name, partial(train, config, start=start)
    for stage, faults in (2, ["forward", "backward"]), (3, ["forward"]):
        # DeepSpeed skips the update, so the fault's kind makes no difference to the weights.
        yield f"nan_{stage}/unwatched", partial(unwatched, configuration(stage), fault="forward")
        for fault in faults:
            yield f"nan_{stage}_{fault}", partial(train, configuration(stage), fault=fault)
    sharded = CONFIGURATIONS["zero_3_bf16"]
    normless = configuration(2, zero={"compute_grad_norm": False}, gradient_clipping=0)
    yield "normless", lambda folder: train(normless, folder, steps=2)
    yield "alone", lambda folder: train(sharded, None if distributed.get_rank() else folder, every=2)
    yield "left_out", lambda folder: train(configuration(2), folder, with_layer_left_out)
    stopping = {"fault": "backward", "every": 4, "stop_on": "FirstNonFinite", "steps": 8}
    yield "stopped", lambda folder: train(configuration(2), folder, **stopping)
    yield "beside", beside_another_engine
    for each in without_stepping, with_pipeline, with_accelerate, with_trainer, with_lightning:
        yield each.__name__, each


def run_cases(root):
    gc.freeze()  # DeepSpeed collects garbage again and again
    deepspeed.init_distributed("gloo")
    # With DeepSpeed and no GPU, Accelerate would take each process to be the only one.
    PartialState._prepare_backend = lambda *_: ("gloo", DistributedType.MULTI_CPU)
    results = {}
    for name, case in cases():
        with (
            contextlib.redirect_stderr(errors := io.StringIO()),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", TrialscopeWarning)
            result = case(root / name)
        told = re.findall(r"(?m)^trialscope: .*(?:\n  .*)*", errors.getvalue())
        results[name] = (
            result,
            told + [str(each.message) for each in caught if each.category is TrialscopeWarning],
        )
        deepspeed.utils.groups.mpu = None  # a pipeline leaves its own for the next engine
    return results


class Case(NamedTuple):
    folder: object
    outcomes: list  # these two by worker
    told: list

    def assert_quiet(self):
        assert self.told == [[], []]
        assert fired(self.folder) == []


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("deepspeed")
    ranks = on_ranks(run_cases, root)
    return {
        name: Case(root / name, *map(list, zip(*(each[name] for each in ranks), strict=True)))
        for name in ranks[0]
    }


def assert_unchanged(case, twin):
    for watched, unwatched in zip(case.outcomes, twin.outcomes, strict=True):
        assert watched.weights == unwatched.weights
        assert watched.collectives == unwatched.collectives > 0


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_figures_are_deepspeeds_own(job, name):
    case, twin = job[name], job[f"{name}/unwatched"]
    zero.assert_equals_engine(case.folder, case.outcomes)
    is_rounded = "16" in name  # the model's weights, from the master weights that DeepSpeed gathers
    zero.assert_has_whole_tensors(case.folder, twin.outcomes[0].sizes, 1e-2 if is_rounded else 1e-5)
    trial = create_trial(case.folder)
    assert [values(trial, f"optimizer/lr_{group}", "worker_1")[0] for group in (0, 1)] == [1e-3, 2e-3]
    assert_unchanged(case, twin)
    case.assert_quiet()


def test_an_overflow_is_a_skipped_step(job):
    case = job["zero_2_fp16_offload"]
    trial, outcome = create_trial(case.folder), case.outcomes[0]
    assert outcome.skipped[0] and not outcome.skipped[-1]
    for worker in trial.workers():
        assert values(trial, "optimizer/skipped", worker) == outcome.skipped
        assert values(trial, "optimizer/loss_scale", worker) == outcome.scales
    assert trial.tensor_names(step=0, collection="update_ratios") == []


def test_gradients_are_unscaled_by_their_own_engines_scale(job):
    trial = create_trial(job["beside"].folder)
    assert values(trial, "optimizer/loss_scale", "worker_0") == [8]
    names = trial.tensor_names(collection="gradients")
    parts = [part for name in names for part in zero.of_workers(trial, name, 0, "l2")]
    assert math.hypot(*parts) == pytest.approx(job["beside"].outcomes[0], rel=1e-3)


def test_one_worker_may_be_watched_alone(job):
    case = job["alone"]
    assert_unchanged(case, job["zero_3_bf16/unwatched"])
    norms = values(create_trial(case.folder), "optimizer/gradient_norm", "worker_0")
    assert norms == pytest.approx(case.outcomes[0].norms[::2])


def test_a_norm_that_nobody_has_is_left_out(job):
    case = job["normless"]
    assert "optimizer/gradient_norm" not in create_trial(case.folder).tensor_names()
    for (message,) in case.told:
        assert "The gradient norm is not recorded" in message


@pytest.mark.parametrize(("name", "op"), [("forward", "log"), ("backward", "sqrt")])
def test_a_nan_in_one_workers_first_batch_is_traced(job, name, op):
    case = job[f"nan_2_{name}"]
    (finding, *_) = fired(case.folder)[0]["findings"]
    assert (finding["worker"], finding["step"], finding["op"], finding["pass"]) == ("worker_1", 2, op, name)
    assert f"torch.{op}(" in finding["source"]["text"]
    assert_unchanged(case, job["nan_2/unwatched"])


def test_a_sharded_model_is_not_run_again(job):
    case = job["nan_3_forward"]
    (finding, *_) = fired(case.folder)[0]["findings"]
    assert (finding["worker"], finding["step"], finding["tensor"]) == ("worker_1", 2, "last_input_0")
    assert "weights are sharded" in case.told[1][0]
    assert_unchanged(case, job["nan_3/unwatched"])


def test_workers_stop_together_at_a_step_that_every_leaves_out(job):
    case = job["stopped"]
    assert [len(each.losses) for each in case.outcomes] == [4, 4]
    assert fired(case.folder)[0]["findings"][0]["op"] == "sqrt"


def test_a_parameter_that_the_optimizer_lacks_is_named(job):
    first = fired(job["left_out"].folder)[0]
    assert first["rule"] == "UnoptimizedParameter"
    assert first["findings"][0]["message"].startswith("last.weight gets gradients")


def test_an_engine_that_is_never_stepped_is_named(job):
    first = fired(job["without_stepping"].folder)[0]
    assert first["rule"] == "UpdateWithoutGradients"
    assert "engine.backward(" in first["findings"][0]["source"]["text"]


def test_a_pipelines_last_stage_has_the_loss(job):
    case = job["with_pipeline"]
    trial, outcome = create_trial(case.folder), case.outcomes[1]
    assert values(trial, "loss", "worker_1") == pytest.approx(outcome.losses)
    for worker in trial.workers():
        assert values(trial, "optimizer/gradient_norm", worker) == pytest.approx(outcome.norms)
    case.assert_quiet()


@pytest.mark.parametrize("name", ["with_accelerate", "with_lightning"])
def test_under_a_wrapper(job, name):
    zero.assert_equals_engine(job[name].folder, job[name].outcomes)
    job[name].assert_quiet()


def test_lora_under_the_trainer(job):
    case = job["with_trainer"]
    causal_lm.assert_equals_log(case.folder, case.outcomes[0])
    trial, model = create_trial(case.folder), causal_lm.tiny_model()
    first, second = causal_lm.recorded(case.folder, "worker_loss")
    assert first.tolist() != second.tolist()
    (frozen,) = trial.tensor_names(regex="lm_head.weight")
    assert math.hypot(*zero.of_workers(trial, frozen, 3, "l2")) == pytest.approx(
        model.lm_head.weight.norm().item()
    )
    assert all("lora_" in each for each in trial.tensor_names(collection="gradients"))
    case.assert_quiet()
