"""The instabilities of large models, on small ones, each beside what looks like it."""

import sys

import pytest
import torch
import torch.nn.functional as F
from late import late_figures
from observing import announced_rules, assert_leads, observations, watching
from torch import nn


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def mlp(outputs=4):
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, outputs))


def classify(model, _step):
    inputs = torch.randn(32, 8)
    return F.cross_entropy(model(inputs), inputs[:, :4].argmax(1))


def train(folder, model, steps, loss_of=classify, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters(), 3e-3)
    with watching(folder, model, optimizer) as run:
        for step in range(steps):
            loss = loss_of(model, step)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            run.log(loss=loss)


class Attention(nn.Module):
    def __init__(self, form):
        super().__init__()
        self.form, self.gain = form, 1.0
        self.inner, self.head = nn.MultiheadAttention(8, 2, batch_first=True), nn.Linear(8, 4)
        self.queries, self.keys = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        q, k = self.queries(x) * self.gain, self.keys(x)
        if self.form == "softmax":
            scores = (q @ k.mT).masked_fill(torch.ones(6, 6).triu(1).bool(), -1e9)
            mixed = scores.softmax(-1) @ x
        elif self.form == "fused":
            mixed = F.scaled_dot_product_attention(q[:, None], k[:, None], x[:, None], is_causal=True)[:, 0]
        else:
            mixed = self.inner(q, k, x, need_weights=False)[0]
        return self.head((x + mixed)[:, -1])


def attend(gain_at):
    def loss_of(model, step):
        model.gain, inputs = gain_at(step), torch.randn(16, 6, 8)
        return F.cross_entropy(model(inputs), inputs[:, -1, :4].argmax(1))

    return loss_of


def test_samples_come_from_a_device_with_no_wait_and_keep_their_steps(tmp_path):
    def note_read(frame, event, function):
        is_read = event == "c_call" and function.__name__ in ("item", "tolist", "equal", "cpu", "numpy")
        if is_read and "/stability/" in frame.f_code.co_filename:
            readers.add(frame.f_code.co_name)

    def loss_of(model, step):
        sys.setprofile(note_read)
        try:
            return attend(lambda _: 30)(model, step)
        finally:
            sys.setprofile(None)

    def samples(folder):
        torch.manual_seed(0)
        readers.clear()
        train(folder, Attention("fused"), 16, loss_of)
        kinds = (observations(folder, kind) for kind in ("attention", "spread"))
        return [[each | {"source": "source" in each} for each in kind] for kind in kinds]

    readers = set()
    at_once = samples(tmp_path / "at once")
    assert readers and [[each["step"] for each in kind] for kind in at_once] == [[0, 13]] * 2
    with late_figures():
        assert samples(tmp_path / "late") == at_once and not readers


@pytest.mark.parametrize(
    ("form", "line"), [("softmax", "scores.softmax"), ("fused", "scaled_dot"), ("module", "self.inner(")]
)
def test_attention_logits_that_grow(folder, capsys, form, line):
    train(folder, Attention(form), 130, attend(lambda step: 1.07**step))
    assert "attention logit" in assert_leads(folder, "ActivationGrowth", "warning", line)["message"]
    assert capsys.readouterr().err.count("Warning: ActivationGrowth") == 1


def test_attention_logits_that_are_large_and_steady(folder):
    train(folder, Attention("softmax"), 110, attend(lambda _: 2000))
    assert min(each["largest"] for each in observations(folder, "attention")) > 1000
    assert announced_rules(folder) == []


@pytest.mark.parametrize("options", [{}, {"kdim": 5, "vdim": 5}])
def test_the_logits_of_multi_head_attention_are_its_own(folder, options):
    model = nn.MultiheadAttention(8, 2, **options)
    nn.init.normal_(model.in_proj_bias)
    queries, keys = torch.randn(3, 4, 8), torch.randn(7, 4, model.kdim)
    weights = (model.q_proj_weight, model.k_proj_weight) if options else model.in_proj_weight.chunk(3)
    q = F.linear(queries[:, 0], weights[0], model.in_proj_bias[:8]).view(3, 2, 4)
    k = F.linear(keys[:, 0], weights[1], model.in_proj_bias[8:16]).view(7, 2, 4)
    expected = torch.einsum("qhd,khd->hqk", q, k).max().item() / 2
    train(folder, model, 1, lambda model, _: model(queries, keys, keys)[0].sum())
    assert observations(folder, "attention")[0]["largest"] == pytest.approx(expected, rel=1e-5)


def test_a_residual_stream_that_grows_behind_a_norm(folder):
    model = nn.Sequential(nn.Linear(8, 32), nn.Linear(32, 32), nn.LayerNorm(32), nn.Linear(32, 4))

    def loss_of(model, step):
        model[1].weight.data *= 1.05
        return classify(model, step)

    train(folder, model, 120, loss_of)
    assert assert_leads(folder, "ActivationGrowth", "warning")["tensor"] == "1_output_0"


def test_outputs_that_grow_towards_large_targets(folder):
    def loss_of(model, _):
        inputs = torch.randn(32, 8)
        return F.mse_loss(model(inputs), 20_000 + 3000 * inputs[:, :1])

    model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
    train(folder, model, 120, loss_of, torch.optim.Adam(model.parameters(), 0.02))
    assert "ActivationGrowth" not in announced_rules(folder)


def train_after_a_lull(folder, beta2):
    """The logged loss is not scaled, so it shows only what the updates do."""
    model = mlp()
    optimizer = torch.optim.Adam(model.parameters(), 0.03, betas=(0.9, beta2))
    with watching(folder, model, optimizer) as run:
        for step in range(230):
            loss = classify(model, step)
            optimizer.zero_grad()
            (loss * (1 if step >= 200 else 1e-3)).backward()
            optimizer.step()
            run.log(loss=loss)


def test_a_second_moment_that_lags(folder, capsys):
    train_after_a_lull(folder, 0.999)
    assert assert_leads(folder, "StaleSecondMoment", "warning", "optimizer.step()")["step"] == 200
    assert "betas=(0.9, 0.95)" in capsys.readouterr().err


def test_a_second_moment_that_lags_in_part_of_a_weight(folder):
    def loss_of(model, step):
        inputs, late = torch.randn(32, 8), torch.rand(32, 256) * (0.3 if step >= 200 else 0)
        return F.mse_loss(model(torch.cat([inputs, late], 1)), inputs[:, :1] + 0.1 * torch.randn(32, 1))

    model = nn.Sequential(nn.Linear(264, 16), nn.GELU(), nn.Linear(16, 1))
    nn.init.zeros_(model[0].weight[:, 8:])
    train(folder, model, 215, loss_of, torch.optim.Adam(model.parameters(), 0.01))
    assert assert_leads(folder, "StaleSecondMoment", "warning")["tensor"] == "Sequential_0.weight"


def test_a_second_moment_that_follows(folder):
    train_after_a_lull(folder, 0.95)
    assert "StaleSecondMoment" not in announced_rules(folder)


class Mixture(nn.Module):
    def __init__(self, choose, bias=0.0):
        super().__init__()
        self.choose, self.gate = choose, nn.Linear(8, 8)
        self.experts = nn.ModuleList(nn.Linear(8, 4) for _ in range(8))
        self.offsets = torch.tensor([bias, bias, 0, 0, 0, 0, 0, 0])

    def forward(self, x):
        scores = self.gate(x) + self.offsets
        chosen = self.choose(scores).reshape(len(x), -1)
        weights = torch.zeros_like(scores).scatter(1, chosen, 1) * scores.softmax(-1)
        return sum(weights[:, at, None] * expert(x) for at, expert in enumerate(self.experts))


def top_two(scores):
    return scores.topk(2).indices


def best(scores):
    return torch.argmax(scores, dim=1)


@pytest.mark.parametrize(("choose", "line"), [(top_two, "topk"), (best, "argmax")])
def test_a_router_that_keeps_to_two_experts(folder, choose, line):
    train(folder, Mixture(choose, bias=6), 56)
    assert "to 2 of its 8 experts" in assert_leads(folder, "RouterCollapse", "warning", line)["message"]


def test_a_router_that_uses_its_experts(folder):
    train(folder, Mixture(top_two), 56)
    assert sum(observations(folder, "routing")[-1]["counts"]) == 64
    assert announced_rules(folder) == []


def test_experts_that_go_by_task(folder):
    def loss_of(model, step):
        model.offsets = 20 * F.one_hot(torch.tensor(step % 2), 8)
        return classify(model, step)

    train(folder, Mixture(best), 70, loss_of)
    assert announced_rules(folder) == []


def two_views(model):
    inputs = torch.randn(32, 8)
    return [model(inputs + 0.5 * torch.randn(32, 8)) for _ in range(2)]


@pytest.mark.parametrize("distance", [lambda a, b: -F.cosine_similarity(a, b).mean(), F.mse_loss])
def test_two_views_with_nothing_to_keep_them_apart(folder, capsys, distance):
    model = mlp(16)
    train(
        folder, model, 210, lambda *_: distance(*two_views(model)), torch.optim.Adam(model.parameters(), 0.02)
    )
    assert_leads(folder, "RepresentationCollapse", "warning", "model(inputs")
    assert "detach() the target" in capsys.readouterr().err


def test_two_views_with_negatives(folder):
    def loss_of(model, _):
        one, other = map(F.normalize, two_views(model))
        return F.cross_entropy(10 * one @ other.T, torch.arange(32))

    train(folder, mlp(16), 70, loss_of)
    assert announced_rules(folder) == []


def test_a_head_that_starts_at_zero(folder):
    model = mlp()
    nn.init.zeros_(model[2].weight)
    train(folder, model, 60)
    assert observations(folder, "spread")[0]["spread"] == 0
    assert announced_rules(folder) == []
