"""Quantized weights and optimizers are recorded by the numbers that they stand for, or not at all."""

import json

import bitsandbytes as bnb
import pytest
import torch
from support import BUILD, run
from torch import nn
from torchao import quantization
from torchao.optim import AdamW8bit
from torchao.prototype import quantized_training
from torchao.quantization.quantize_.workflows.nf4.nf4_tensor import linear_nf4, to_nf4
from training import assert_measured, trace

import trialscope
import trialscope.pytorch as smd
from trialscope.exceptions import TrialscopeWarning

WIDTH, STEPS = 128, 4
BASE = "Adapted_base.weight"


class Adapted(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base, self.adapter = base, nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return self.base(self.adapter(x))


class NormalFloatLinear(nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = nn.Parameter(to_nf4(weight), requires_grad=False)

    def forward(self, x):
        return linear_nf4(x, self.weight)


def with_bitsandbytes(kind, **options):
    def quantize(linear):
        layer = kind(WIDTH, WIDTH, bias=False, **options)
        layer.load_state_dict(linear.state_dict())
        return layer.to("cpu")

    return quantize


def with_torchao(config):
    def quantize(linear):
        quantization.quantize_(linear, config)
        return linear

    return quantize


FROZEN = {
    "nf4": with_bitsandbytes(bnb.nn.Linear4bit, quant_type="nf4", compute_dtype=torch.float32),
    "nf4 in bfloat16, as for FSDP": with_bitsandbytes(
        bnb.nn.Linear4bit, quant_type="nf4", compute_dtype=torch.float32, quant_storage=torch.bfloat16
    ),
    "int8": with_bitsandbytes(bnb.nn.Linear8bitLt, has_fp16_weights=False),
    "torchao's nf4": lambda linear: NormalFloatLinear(linear.weight.detach()),
    "torchao's int8": with_torchao(quantization.Int8WeightOnlyConfig()),
}


def train(model, optimizer):
    torch.manual_seed(1)
    for _ in range(STEPS):
        optimizer.zero_grad()
        x = torch.randn(8, WIDTH)
        nn.functional.mse_loss(model(x).float(), x).backward()
        optimizer.step()


def watched(folder, model, optimizer):
    with trialscope.watch(model, folder):
        train(model, optimizer)
    return trialscope.create_trial(folder)


def fired(trial):
    return [each["rule"] for each in trial.check()["results"] if each["outcome"] == "fired"]


@pytest.mark.parametrize("scheme", FROZEN)
def test_a_frozen_weight_is_decoded_once(folder, scheme, monkeypatch):
    from trialscope.pytorch import _packed

    decodings, attempt = [], _packed._attempted
    monkeypatch.setattr(_packed, "_attempted", lambda decode: decodings.append(decode) or attempt(decode))
    torch.manual_seed(0)
    linear = nn.Linear(WIDTH, WIDTH, bias=False)
    weight = linear.weight.detach().clone()
    model = Adapted(FROZEN[scheme](linear)).requires_grad_(False)
    trial = watched(folder, model, torch.optim.AdamW(model.adapter.requires_grad_().parameters()))
    series = trial.series(BASE)
    assert list(series["count"]) == [WIDTH * WIDTH] * STEPS
    assert list(series["l2"]) == pytest.approx([float(weight.norm())] * STEPS, rel=0.03)
    assert len(decodings) == 1
    assert (trial.omissions(), fired(trial)) == ([], [])


def test_the_master_weight_of_training_in_int8_is_recorded_as_any_other(folder):
    linear = nn.Linear(WIDTH, WIDTH, bias=False)
    weight = linear.weight.detach().clone()
    model = Adapted(with_torchao(quantized_training.Int8MixedPrecisionTrainingConfig())(linear))
    assert type(model.base.weight.data) is not torch.Tensor
    trial = watched(folder, model, torch.optim.SGD(model.parameters(), lr=0.1))
    rows = trace(trial, 0)
    assert_measured(rows[BASE], weight)
    assert rows[f"update_ratio/{BASE}"]["max"] == pytest.approx(
        0.1 * rows[f"gradient/{BASE}"]["l2"] / rows[BASE]["l2"], rel=1e-3
    )
    assert (trial.omissions(), fired(trial)) == ([], [])


@pytest.mark.parametrize(("kind", "key"), [(bnb.optim.AdamW8bit, "state1"), (AdamW8bit, "exp_avg")])
def test_an_optimizers_8_bit_state_is_decoded(folder, kind, key):
    model = Adapted(nn.Identity())
    with torch.compiler.set_stance("force_eager"):
        trial = watched(folder, model, kind(model.parameters()))
    rows, name = trace(trial, 0), "Adapted_adapter.weight"
    assert rows[f"optimizer_state/{key}/{name}"]["l2"] == pytest.approx(
        0.1 * rows[f"gradient/{name}"]["l2"], rel=0.03
    )
    assert len(trial.tensor_names(regex=f"optimizer_state/.*/{name}")) == 2
    assert (trial.omissions(), fired(trial)) == ([], [])


def test_an_optimizers_paged_state_is_not_read(folder):
    class Paged(bnb.optim.AdamW8bit):
        def get_state_buffer(self, *arguments, **options):
            """Marked as on a GPU."""
            state = super().get_state_buffer(*arguments, **options)
            state.is_paged = state.dim() > 1
            return state

    model = Adapted(nn.Identity())
    with pytest.warns(TrialscopeWarning, match="paged state"):
        trial = watched(folder, model, Paged(model.parameters()))
    assert {each.rpartition(".")[2] for each in trial.tensor_names(collection="optimizer_state")} == {"bias"}


class CodesOfAnotherLibrary(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randint(255, (WIDTH, WIDTH // 2), dtype=torch.uint8), False)

    def forward(self, x):
        return x @ (torch.cat([self.weight >> 4, self.weight & 15], 1) - 7.5) / 64


def test_codes_that_cannot_be_decoded_are_left_out_and_every_reader_says_so(folder):
    model = Adapted(CodesOfAnotherLibrary())
    with pytest.warns(TrialscopeWarning, match=f"quantized weights, such as {BASE}, are not") as warned:
        trial = watched(folder, model, torch.optim.AdamW(model.adapter.parameters()))
    (omission,) = trial.omissions()
    assert [str(each.message) for each in warned] == [f"{folder}: {omission}"]
    assert BASE not in trial.tensor_names() and trial.steps() == list(range(STEPS))
    command = BUILD / "js/cli.js"
    assert json.loads(run(command, "info", folder, "--json").stdout)["omissions"] == [omission]
    for words in (["info"], ["check", "--strict"]):
        assert omission in " ".join(run(command, *words, folder).stdout.split())
    trialscope.watch(nn.Linear(1, 1), folder, resume=True).close()
    assert trialscope.create_trial(folder).omissions() == [omission]


def test_a_subclass_that_cannot_be_read_is_named(folder):
    from torch.testing._internal.two_tensor import TwoTensor

    model = Adapted(nn.Identity())
    model.base.weight = nn.Parameter(TwoTensor(torch.ones(2), torch.zeros(2)), False)
    with pytest.warns(TrialscopeWarning, match=f"class TwoTensor, such as {BASE}"):
        assert (
            BASE not in watched(folder, model, torch.optim.AdamW(model.adapter.parameters())).tensor_names()
        )


def test_smdebugs_hook_saves_the_decoded_weight(folder):
    model = Adapted(FROZEN["torchao's int8"](nn.Linear(WIDTH, WIDTH, bias=False)))
    hook = smd.Hook(str(folder), include_collections=["weights"])
    hook.register_module(model)
    model(torch.randn(8, WIDTH))
    hook.close()
    saved = trialscope.create_trial(folder).tensor(BASE).value(0)
    assert torch.equal(torch.from_numpy(saved), model.base.weight.dequantize())
