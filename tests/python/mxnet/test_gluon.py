"""The MXNet hook, on the oldest numpy that the package takes."""

import contextlib
import copy
import pickle

import mxnet as mx
import pytest
from hooks import EVERY_STEP, assert_same_bits, checked, run_example, run_for_smdebug
from mxnet import autograd, gluon

import trialscope.mxnet as smd
from trialscope import create_trial
from trialscope.exceptions import TrialscopeWarning


def network(is_hybrid=False):
    mx.random.seed(0)
    net = gluon.nn.HybridSequential(prefix="net_")
    net.add(gluon.nn.Dense(4, prefix="fc_"), gluon.nn.Dropout(0.2), gluon.nn.Dense(1))
    net.initialize()
    net.hybridize(is_hybrid)
    return net


def train(hook, net):
    """Gives each step's tensors by their names."""
    criterion, steps = gluon.loss.L2Loss(prefix="error_"), []
    trainer, weight = gluon.Trainer(net.collect_params(), "adam"), net[0].weight
    for block in (net, criterion) if hook else ():
        hook.register_hook(block)
    for _ in range(3):
        inputs = mx.nd.random.normal(shape=(5, 3))
        with autograd.record():
            outputs = net(inputs)
            loss = criterion(outputs, inputs[:, 0])
        loss.backward()
        tensors = {
            "fc_weight": weight.data(),
            "gradient/fc_weight": weight.grad(),
            "net_input_0": inputs,
            "net_output_0": outputs,
            "error_output_0": loss,
        }
        steps.append({name: tensor.asnumpy() for name, tensor in tensors.items()})
        trainer.step(5)
    return steps


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_it_saves_what_a_run_without_it_computes(folder, is_hybrid):
    warning = pytest.warns(TrialscopeWarning, match="hybridised") if is_hybrid else contextlib.nullcontext()
    with smd.Hook(folder, save_all=True, **EVERY_STEP) as hook, warning:
        train(hook, net := network(is_hybrid))
    trial = create_trial(folder)
    for step, expected in enumerate(train(None, network(is_hybrid))):
        assert_same_bits([trial.tensor(name).value(step) for name in expected], expected.values())
    assert trial.tensor_names(collection="losses") == ["error_output_0"]
    assert trial.has_tensor("fc_output_0") != is_hybrid and not net._forward_hooks
    roles = list(dict.fromkeys(row["role"] for row in trial.trace(0)))
    assert (roles[:2], roles[-2:]) == (["weight", "bias"], ["loss", "gradient"])


def test_a_collection_can_have_a_blocks_tensors(folder):
    net = network()
    with smd.Hook(folder, include_collections=["mine", "gradients"], **EVERY_STEP) as hook:
        hook.get_collection("mine").add_block_tensors(net[0], inputs=True)
        train(hook, net)
        hook.set_mode(smd.modes.EVAL)
        net(mx.nd.ones((1, 3)))
        with pytest.raises(TypeError, match="Block is needed"):
            hook.register_block(train)
    assert create_trial(folder).tensor_names(step=0, mode=smd.modes.EVAL) == ["fc_input_0", "fc_output_0"]


@pytest.mark.parametrize("kind", ["two blocks", "one block twice", "detached"])
def test_a_step_lasts_until_its_backward_pass(folder, kind):
    first = gluon.nn.Dense(3, in_units=3, prefix="first_")
    second = first if kind == "one block twice" else gluon.nn.Dense(3, in_units=3, prefix="second_")
    config, expected = smd.SaveConfig(save_interval=2), []
    with smd.Hook(folder, include_collections=["gradients"], save_config=config, on_error="raise") as hook:
        for block in {first, second}:
            block.initialize()
            hook.register_block(block)
        reached = [second] if kind == "detached" else [first, second]
        for step in range(4):
            with autograd.record():
                hidden = first(mx.nd.ones((2, 3)) * (step + 1))
                output = second(hidden.detach() if kind == "detached" else hidden)
            output.backward()
            expected.append(
                {f"gradient/{each.weight.name}": each.weight.grad().asnumpy() for each in reached}
            )
            second.collect_params().zero_grad()
    trial = create_trial(folder)
    assert trial.steps() == [0, 2] and trial.tensor_names(regex="weight") == sorted(expected[0])
    for step in trial.steps():
        assert_same_bits([trial.tensor(name).value(step) for name in expected[step]], expected[step].values())


def test_the_example_is_healthy(folder):
    run_example("mxnet_gluon.py", folder)
    assert checked(folder) == {}


def test_a_script_for_smdebug_runs(folder):
    source = """
        import mxnet as mx
        import smdebug.mxnet as smd

        net = mx.gluon.nn.Dense(1)
        net.initialize(mx.init.One())
        smd.get_hook(create_if_not_exists=True).register_block(net)
        for _ in range(3):
            with mx.autograd.record():
                output = net(mx.nd.ones((4, 2)))
            output.backward()
    """
    trial, exported = run_for_smdebug(folder, source, ["weights", "gradients"])
    assert trial.tensor("gradient/dense0_weight").value(2).tolist() == [[4, 4]]
    assert b"weights/dense0_weight" in exported


def test_a_copy_records_nothing_and_a_pickle_needs_no_hook(folder):
    with smd.Hook(folder, save_all=True, **EVERY_STEP) as hook:
        train(hook, net := network())
        pickled, inputs = pickle.dumps(net), mx.nd.ones((1, 3))
        outputs = [each(inputs).asnumpy() for each in (copy.deepcopy(net), pickle.loads(pickled))]
    assert b"trialscope" not in pickled and create_trial(folder).steps() == [0, 1, 2]
    assert_same_bits(outputs, [net(inputs).asnumpy()] * 2)


def test_a_step_with_a_nan_can_be_read_at_once_and_still_gets_its_gradients(folder):
    net, criterion = network(), gluon.loss.L2Loss(prefix="error_")
    with smd.Hook(folder, save_all=True, **EVERY_STEP) as hook:
        for block in (net, criterion):
            hook.register_block(block)
        with autograd.record():
            loss = criterion(net(mx.nd.ones((5, 3))), mx.nd.full(5, float("nan")))
        assert create_trial(folder).tensor("error_output_0").steps() == [0]
        loss.backward()
    assert create_trial(folder).tensor("gradient/fc_weight").steps() == [0]
    assert checked(folder, status=1)["FirstNonFinite"][0]["step"] == 0
