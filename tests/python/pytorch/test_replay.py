"""`trialscope.replay`."""

import json
import linecache
import traceback
import zipfile

import preloaded
import pytest
import safetensors
import torch
from support import BUILD, ROOT, run, script
from torch import nn
from tracing import BAD_STEP, SQRT, batches, distance_loss, mlp, plain_loss, train
from training import Apply

import trialscope
from trialscope.exceptions import NonFiniteValue, SMDebugValueError


def logarithm(x):
    return x.abs().log()


def dropping():
    """It fails only on a draw that drops a unit."""
    return mlp(nn.BatchNorm1d(8), nn.Dropout(0.01), Apply(logarithm))


def test_a_new_process_stops_at_the_op(folder, tmp_path):
    assert train(folder, dropping(), plain_loss, lambda x, y: None).op == "log"
    source = f"""
        import json, traceback, torch, trialscope
        from torch import nn
        from tracing import mlp
        from training import Apply

        def logarithm(x):
            return x.abs().log()

        model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.01), Apply(logarithm)).eval()
        try:
            with trialscope.replay(model, {str(folder)!r}) as step:
                model(*step.args, **step.kwargs)
        except FloatingPointError as error:
            lines = [each.line for each in traceback.extract_tb(error.__traceback__)]
            print(json.dumps([str(error), lines[-1], int((error.inputs[0] == 0).sum())]))
    """
    path = f"{BUILD / 'python'}:{ROOT / 'tests/python'}"
    command = *preloaded.python(), script(tmp_path, source)[1]
    message, last_line, zeros = json.loads(run(*command, PYTHONPATH=path).stdout)
    assert message == "log made -inf, at script.py:8 in logarithm:  return x.abs().log()"
    assert (last_line, zeros > 0) == ("return x.abs().log()", True)


def test_the_backward_pass_and_the_weights_before_the_update(folder):
    weights = []

    def loss_of(model, x, y):
        weights.append(model[0].weight.detach().clone())
        return distance_loss(model, x, y) + y.sum() * model[0].bias.sum()

    train(folder, mlp(), loss_of)
    model = mlp()
    with (
        pytest.raises(NonFiniteValue, match=r"The backward pass of sqrt made .* in distances") as raised,
        trialscope.replay(model, folder) as step,
    ):
        assert torch.equal(model[0].weight, weights[BAD_STEP])
        x, y = step.batch
        assert (x is step.args[0], y.dtype, step.step, step.missing) == (True, torch.int64, BAD_STEP, [])
        distance_loss(model, x, y).backward()
    assert raised.value.inputs[0][1] == 0
    frame, _ = list(traceback.walk_tb(raised.tb))[-1]
    assert (traceback.extract_tb(raised.tb)[-1].line, frame.f_locals["points"].shape) == (SQRT.text, (6, 3))
    assert torch.overrides._get_current_function_mode_stack() == []


def test_a_mended_loss_passes_and_another_fault_does_not(folder):
    train(folder, mlp())
    model = mlp()
    with trialscope.replay(model, folder) as step:
        torch.linalg.vector_norm(model(*step.args).diff(dim=0), dim=-1).mean().backward()
    with (
        pytest.raises(NonFiniteValue, match="backward pass of pow"),
        trialscope.replay(model, folder) as step,
    ):
        (model(*step.args).diff(dim=0).square().sum(-1) ** 0.5).mean().backward()


def test_a_batch_of_any_shape_keywords_and_autocast(folder):
    class Keyed(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Linear(4, 3)

        def forward(self, *, x, scale, mode):
            return self.inner(x * scale)

    model = Keyed()
    nn.init.ones_(model.inner.weight)
    batch = {
        "x": torch.ones(2, 4),
        "more": [torch.ones(2, dtype=torch.bfloat16), "a name", None],
        3: object(),
    }
    with trialscope.watch(model, folder) as watched, torch.autocast("cpu", torch.float16):
        watched.set_batch(batch)
        model(x=batch["x"], scale=6e4, mode=("a", 1))
    model = Keyed()
    with pytest.raises(NonFiniteValue, match=r"linear made \+inf"), trialscope.replay(model, folder) as step:
        assert step.kwargs | {"x": 0} == {"x": 0, "scale": 6e4, "mode": ("a", 1)}
        assert (step.batch["more"][0].dtype, step.batch["more"][1:]) == (torch.bfloat16, ["a name", None])
        assert step.missing == ["objects of the type object"]
        model(**step.kwargs)


def test_a_spoiled_batch_raises_where_it_is_first_used(folder):
    train(folder, mlp(), plain_loss, lambda x, y: x[1].fill_(torch.nan))
    model = mlp()
    with (
        pytest.raises(NonFiniteValue, match="linear was given NaN"),
        trialscope.replay(model, folder) as step,
    ):
        model(*step.args)


def test_the_file_is_safetensors_and_is_read_from_an_archive(folder, tmp_path):
    train(folder, mlp())
    [file] = folder.rglob("*.safetensors")
    with safetensors.safe_open(file, "pt") as opened:
        weight = opened.get_tensor("model/0.weight")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for each in folder.rglob("*"):
            archive.write(each, each.relative_to(folder))
    trialscope.replay(model := mlp(), tmp_path / "a.zip")
    assert torch.equal(model[0].weight, weight)


def test_weights_beyond_the_budget_are_said_to_be_missing(folder, capsys):
    assert train(folder, mlp(), evidence_bytes=200) == SQRT
    assert "the weights (268 bytes, which did not fit evidence_bytes)" in capsys.readouterr().err
    step = trialscope.replay(mlp(), folder)
    assert "lacks the weights" in capsys.readouterr().err
    torch.manual_seed(1)
    assert torch.equal(step.args[0], list(batches())[BAD_STEP][0])


def test_mistakes_are_named(folder, tmp_path):
    train(folder, mlp())
    other = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 5))
    before = other[0].weight.detach().clone()
    with pytest.raises(
        SMDebugValueError, match=r"2.weight with the shape \[3, 8\], and this model has \[5, 8\]"
    ):
        trialscope.replay(other, folder)
    assert torch.equal(other[0].weight, before)
    with pytest.raises(SMDebugValueError, match=r"with 0\.weight, which this one lacks"):
        trialscope.replay(nn.Linear(4, 8), folder)
    with pytest.raises(SMDebugValueError, match=f'no such step to replay. It has: step={BAD_STEP}, worker="'):
        trialscope.replay(mlp(), folder, step=0)
    with trialscope.watch(other, tmp_path / "sound"):
        other(torch.ones(4)).sum().backward()
    with pytest.raises(SMDebugValueError, match="sound has no step to replay"):
        trialscope.replay(other, tmp_path / "sound")


def test_a_part_that_the_loop_called_gets_its_autocast(folder):
    def parts():
        model = nn.Sequential(nn.Identity(), nn.Linear(4, 3))
        nn.init.ones_(model[1].weight)
        return model

    with trialscope.watch(model := parts(), folder), torch.autocast("cpu", torch.float16):
        model[1](torch.full((2, 4), 6e4)).sum().backward()
    model = parts()
    with pytest.raises(NonFiniteValue, match=r"linear made \+inf"), trialscope.replay(model, folder) as step:
        model[1](*step.args)


def test_buffers_that_the_run_has_made_or_enlarged(folder):
    def caching(made, enlarged):
        model = mlp()
        model.register_buffer("made", made, persistent=False)
        model[0].register_buffer("enlarged", enlarged, persistent=False)
        return model

    train(folder, caching(torch.ones(2), torch.ones(5)))
    trialscope.replay(model := caching(None, torch.zeros(1)), folder)
    assert (model.made.tolist(), model[0].enlarged.tolist()) == ([1] * 2, [1] * 5)


def test_a_harmless_use_of_the_same_op_is_passed_over(folder):
    def loss_of(model, x, y):
        outputs = model(x)
        harmless = torch.zeros(2).log().exp()
        return harmless.sum() + outputs.diff(dim=0).abs().log().sum()

    train(folder, mlp(), loss_of)
    model = mlp()
    with pytest.raises(NonFiniteValue, match=r"outputs\.diff"), trialscope.replay(model, folder) as step:
        loss_of(model, *step.args, None)


def test_a_notebooks_cell_that_is_run_again_and_then_mended(folder, tmp_path, monkeypatch):
    def cell(number, source):
        """As ipykernel has it: in a file that does not exist."""
        path, names = str(tmp_path / "ipykernel_7" / f"{number}.py"), {}
        monkeypatch.setitem(linecache.cache, path, (len(source), None, source.splitlines(True), path))
        exec(compile(source, path, "exec"), names)
        return names["loss_of"]

    source = "def loss_of(model, x, y):\n    return model(x).diff(dim=0).abs().log().sum()\n"
    train(folder, mlp(), cell(1, source))
    model, moved = mlp(), cell(2, "import torch\n" + source)
    with (
        pytest.raises(NonFiniteValue, match="at <cell>:3 in loss_of:  return model"),
        trialscope.replay(model, folder) as step,
    ):
        moved(model, *step.args, None)
    with trialscope.replay(model, folder) as step:
        cell(3, source.replace(".log()", ".add(1e-6).log()"))(model, *step.args, None).backward()
