"""Real models, wrappers and trainers on one GPU, which `make test-gpu` runs."""

import sys

import lightning
import pytest
import torch
import transformers
from support import run, script
from torch import distributed, nn
from torch.distributed import fsdp
from torch.utils.checkpoint import checkpoint
from training import assert_measured, trace

import trialscope.lightning
import trialscope.transformers
from trialscope import create_trial, modes, watch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 24  # past the first looks at the loop, after which no step waits

pytestmark = [
    pytest.mark.skipif(DEVICE == "cpu", reason="it needs a GPU"),
    pytest.mark.filterwarnings("ignore::UserWarning:(lightning|torch).*"),
]


def gpt2():
    config = transformers.GPT2Config(vocab_size=1000, n_embd=256, n_layer=2, n_head=4, use_cache=False)
    tokens = torch.randint(1000, (8, 256))
    return transformers.GPT2LMHeadModel(config), {"input_ids": tokens, "labels": tokens}


def resnet():
    config = transformers.ResNetConfig(depths=[1, 1], hidden_sizes=[64, 128], num_labels=10)
    model = transformers.ResNetForImageClassification(config).to(memory_format=torch.channels_last)
    return model, {"pixel_values": torch.randn(16, 3, 64, 64), "labels": torch.randint(10, (16,))}


def note_outputs(model, seen):
    def note(name, output):
        seen[name] = output.detach().clone()
        output.register_hook(lambda gradient: seen.update({f"gradient/{name}": gradient.clone()}))

    for path, module in model.named_modules():
        if not module._modules:
            module.register_forward_hook(lambda _, __, output, path=path: note(f"{path}_output_0", output))


@pytest.mark.parametrize("make", [gpt2, resnet])
def test_every_figure_of_a_real_model(folder, make):
    model, inputs = make()
    model, inputs = model.to(DEVICE).train(), {name: each.to(DEVICE) for name, each in inputs.items()}
    optimizer, seen = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), {}
    named = {f"{type(model).__name__}_{name}": each for name, each in model.named_parameters()}
    note_outputs(model, seen)
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        for _ in range(STEPS):
            seen |= {name: each.detach().clone() for name, each in named.items()}
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = model(**inputs).loss
            loss.backward()
            optimizer.step()
    for name, parameter in named.items():
        seen[f"gradient/{name}"] = parameter.grad
        seen[f"optimizer_state/exp_avg_sq/{name}"] = optimizer.state[parameter]["exp_avg_sq"]
    rows = trace(create_trial(folder), STEPS - 1)
    for name, tensor in (seen | {"loss": loss}).items():
        assert_measured(rows[name], tensor)


class Rooted(nn.Module):
    """`shift` makes a NaN, if it is negative."""

    def __init__(self, call=lambda part, x: part(x), far=DEVICE):
        super().__init__()
        self.first, self.middle = nn.Linear(64, 512, device=DEVICE), nn.Linear(512, 512, device=DEVICE)
        self.last, self.call, self.far = nn.Linear(512, 64, device=far), call, far

    def forward(self, x, shift):
        root = torch.sqrt(self.call(self.middle, self.first(x).relu()).relu() + shift)
        return self.last(root.to(self.far)).to(DEVICE)


def sharded():
    fsdp.fully_shard((model := Rooted()).middle)
    return fsdp.fully_shard(model)


SETUPS = {
    "DDP": lambda: nn.parallel.DistributedDataParallel(Rooted()),
    "DataParallel": lambda: nn.DataParallel(Rooted(), [0]),
    "FSDP 1": lambda: fsdp.FullyShardedDataParallel(Rooted(), use_orig_params=True),
    "FSDP 2": sharded,
    "checkpoint": lambda: Rooted(lambda part, x: checkpoint(part, x, use_reentrant=False)),
    "reentrant checkpoint": lambda: Rooted(lambda part, x: checkpoint(part, x, use_reentrant=True)),
    "partly on the CPU": lambda: Rooted(far="cpu"),
}


@pytest.fixture(scope="module")
def _group():
    backend = "nccl" if DEVICE == "cuda" else "gloo"
    distributed.init_process_group(backend, store=distributed.HashStore(), rank=0, world_size=1)
    yield
    distributed.destroy_process_group()


@pytest.mark.usefixtures("_group")
@pytest.mark.parametrize("setup", SETUPS)
def test_a_setup_has_its_losses_its_norms_and_the_step_of_its_nan(folder, capsys, setup):
    model, losses, norms = SETUPS[setup](), [], []
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        for step, inputs in enumerate(torch.randn(STEPS + 2, 128, 64, device=DEVICE)):
            losses.append((model(inputs, 1 if step < STEPS else -1) - inputs).square().mean())
            losses[-1].backward()
            norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.1))
            optimizer.step()
            optimizer.zero_grad()
    trial = create_trial(folder)
    for name, expected in ("loss", losses), ("optimizer/gradient_norm", norms):
        numbers = [each.item() for each in expected[:STEPS]]
        assert trial.series(name)["value"][:STEPS].tolist() == pytest.approx(numbers, rel=1e-5)
    (finding, *_) = trial.check(["FirstNonFinite"])["results"][0]["findings"]
    op = None if "FSDP" in setup else "sqrt"  # since a sharded model is not run again
    assert (finding["step"], finding["op"]) == (STEPS, op), capsys.readouterr().err


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_the_trainer(folder, tmp_path, precision):
    model, inputs = gpt2()
    options = {"max_steps": STEPS, "logging_steps": 1, "gradient_accumulation_steps": 2, precision: True}
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(tmp_path, save_strategy="no", report_to=[], **options),
        train_dataset=[{"input_ids": row, "labels": row} for row in inputs["labels"].view(-1, 32)],
        callbacks=[trialscope.transformers.WatchCallback(folder, on_error="raise")],
    )
    trainer.train()
    trial, logs = create_trial(folder), [each for each in trainer.state.log_history if "loss" in each]
    for name, key in ("loss", "loss"), ("optimizer/gradient_norm", "grad_norm"):
        assert trial.series(name, modes.TRAIN)["value"].tolist() == pytest.approx(
            [each[key] for each in logs], rel=1e-4
        )
    assert trial.check()["ok"]


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_lightning(folder, precision):
    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Rooted()

        def training_step(self, batch):
            losses.append((loss := (self.net(batch, 1) - batch).square().mean()).detach())
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    losses, callback = [], trialscope.lightning.WatchCallback(folder, on_error="raise")
    options = {"logger": False, "enable_checkpointing": False, "max_epochs": 1, "devices": 1}
    trainer = lightning.Trainer(precision=precision, callbacks=[callback], gradient_clip_val=1, **options)
    trainer.fit(Lit(), torch.utils.data.DataLoader(torch.randn(STEPS, 128, 64), batch_size=None))
    trial = create_trial(folder)
    assert trial.series("loss", modes.TRAIN)["value"].tolist() == [each.item() for each in losses]
    assert trial.check()["ok"]


def test_a_device_side_assertion_is_the_scripts_own_error_and_earlier_steps_are_kept(folder, tmp_path):
    _, path = script(
        tmp_path,
        f"""
        import torch
        model = torch.nn.Linear(64, 10, device="{DEVICE}")
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for step in range({STEPS} + 1):
            inputs = torch.randn(128, 64, device="{DEVICE}")
            labels = inputs[:, :10].argmax(1) + 10 * (step == {STEPS})
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(loss.item())
        """,
    )
    ended = run(sys.executable, "-m", "trialscope", "watch", "--out", folder, path, status=1)
    assert "device-side assert" in ended.stderr.partition("Traceback")[2], ended.stderr
    printed = [float(each) for each in ended.stdout.split()]
    assert create_trial(folder).series("loss")["value"].tolist()[: STEPS - 1] == printed[: STEPS - 1]
