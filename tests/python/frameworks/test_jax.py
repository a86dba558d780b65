"""The JAX hook."""

import json
from contextlib import nullcontext
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from hooks import EVERY_STEP, assert_same_bits, checked, run_example

import trialscope.jax as smd
from trialscope import _native, create_trial
from trialscope._arrays import to_native
from trialscope._packed_figures import measurements_in
from trialscope.exceptions import TrialscopeWarning
from trialscope.jax import _figures

NORMAL = np.random.default_rng(0).normal(size=5000)
X = abs(NORMAL[:3072].reshape(48, 64)).astype(np.float32)
ON_CPU = pytest.mark.skipif(jax.default_backend() != "cpu", reason="XLA calls the core only on a CPU")


@pytest.fixture(params=[pytest.param("by the core", marks=ON_CPU), "by XLA"])
def either_way(request, monkeypatch):
    """XLA measures on an accelerator, and is made to here."""
    if request.param == "by XLA":
        monkeypatch.setattr(_figures, "_can_call_core", lambda: False)
    assert _figures._can_call_core() == (request.param == "by the core")


def measured(*arrays):
    tensors = [*map(jnp.asarray, arrays)]
    return measurements_in([*map(_figures.layout_of, tensors)], np.asarray(_figures.pack(tensors)))


class Log(nn.Module):
    def __call__(self, inputs):
        return jnp.log(inputs)


class Net(nn.Module):
    @nn.compact
    def __call__(self, inputs):  # the names are against the order of the alphabet
        return nn.Dense(1, name="a")(nn.tanh(nn.Dense(64, name="m")(Log(name="z")(inputs))))


def train(hook, batches):
    model = Net()

    def loss_of(params, inputs):
        outputs, state = model.apply(params, inputs, capture_intermediates=True)
        return (outputs**2).mean(), smd.in_order(state)

    @jax.jit
    def step(params, inputs):
        (loss, inner), gradients = jax.value_and_grad(loss_of, has_aux=True)(params, inputs)
        gradients = jax.lax.optimization_barrier(gradients)
        seen = hook and hook.observe(
            params=params, inputs=inputs, intermediates=inner, gradients=gradients, loss=loss
        )
        return jax.tree.map(lambda weight, gradient: weight - gradient / 50, params, gradients), loss, seen

    params, steps = jax.jit(model.init)(jax.random.key(0), X), []
    for inputs in batches:
        updated, loss, seen = step(params, inputs)
        steps.append(
            (
                params["params"],
                loss,
                jax.jit(jax.grad(loss_of, has_aux=True))(params, inputs) if not steps else None,
            )
        )
        params = updated
        if hook:
            hook.record(seen)
    return steps


@pytest.mark.usefixtures("either_way")
def test_it_records_what_jax_computes_and_changes_no_bit(folder):
    with smd.Hook(
        folder, include_collections=["weights"], save_config=smd.SaveConfig(save_interval=2), on_error="raise"
    ) as hook:
        hook.watch(train, config={"scale": jax.numpy.float32(0.1)})
        steps = train(hook, [X] * 9)
    assert_same_bits(
        *(jax.tree.leaves([step[:2] for step in each]) for each in (steps, train(None, [X] * 9)))
    )
    trial = create_trial(folder)
    assert trial.hyperparameters()["scale"] == 0.1 and trial.environment()["jax"] == jax.__version__
    assert trial.series("loss")["value"].tolist() == [float(loss) for _, loss, _ in steps]
    assert trial.series("m/kernel")["std"] == pytest.approx(
        [float(params["m"]["kernel"].std()) for params, *_ in steps], 1e-5
    )
    assert_same_bits(
        [trial.tensor(f"{name}/kernel").value(2) for name in "am"],
        [steps[2][0][name]["kernel"] for name in "am"],
    )
    gradients, inner = steps[0][2]
    assert trial.series("gradient/m/kernel")["l2"][0] == pytest.approx(
        np.linalg.norm(gradients["params"]["m"]["kernel"]), 1e-5
    )
    assert trial.series("m/__call__/0")["max"][0] == pytest.approx(
        float(inner["intermediates/m/__call__/0"].max()), 1e-5
    )
    forward = [(row["name"], row["module"]) for row in trial.trace(0) if row["role"] == "activation"]
    assert forward == [*((f"{name}/__call__/0", name) for name in "zma"), ("__call__/0", None)]


def test_a_transformer_under_adam_has_the_same_bits_behind_a_barrier(folder):
    model, optimizer = (
        nn.Sequential([nn.Dense(64), nn.LayerNorm(), nn.MultiHeadAttention(4), nn.gelu]),
        optax.adam(0.01),
    )
    inputs = X.reshape(4, 12, 64)
    initial = jax.jit(model.init)(jax.random.key(0), inputs)

    def loss_of(params, inputs):
        outputs, state = model.apply(params, inputs, capture_intermediates=True)
        return (outputs**2).mean(), smd.in_order(state)

    @partial(jax.jit, static_argnums=0)
    def step(hook, params, moments, inputs):
        gradients, inner = jax.grad(loss_of, has_aux=True)(params, inputs)
        gradients = jax.lax.optimization_barrier(gradients)
        seen = hook and hook.observe(params=params, intermediates=inner, gradients=gradients)
        updates, moments = optimizer.update(gradients, moments)
        return optax.apply_updates(params, updates), moments, seen

    results = []
    for hook in (smd.Hook(folder), None):
        params, moments = initial, optimizer.init(initial)
        for _ in range(10):
            params, moments, _ = step(hook, params, moments, inputs)
        results.append(jax.tree.leaves(params))
    assert_same_bits(*results)


def test_the_first_bad_module_is_named(folder):
    with smd.Hook(folder, on_error="raise") as hook:
        train(hook, [X, -X])
    (origin,) = checked(folder, status=1)["FirstNonFinite"]
    assert (origin["tensor"], origin["step"], origin["inputs"]) == ("z/__call__/0", 1, ["batch"])


TENSORS = {
    "normal": NORMAL.astype(np.float32),
    "far from zero": (NORMAL + 1000).astype(np.float32),
    "huge": (NORMAL * 5e37).astype(np.float32),
    "tiny": (NORMAL * 1e-30).astype(np.float32),
    "not finite": np.r_[NORMAL[:-4], np.nan, np.inf, -np.inf, 0].astype(np.float32),
    "all NaN": np.full(5000, np.nan, np.float32),
    "zeros": np.zeros(5000, np.float32),
    "constant": np.full(5000, -0.1, np.float32),
    "bfloat16": NORMAL.astype(jnp.bfloat16),
    "integers": (NORMAL * 100).astype(np.int32),
    "flags": NORMAL > 0,
    "float16": NORMAL.astype(np.float16),
    "float64": NORMAL * 1e200,
    "small": NORMAL[:6].reshape(2, 3).astype(jnp.bfloat16),
    "small flags": NORMAL[:6] > 0,
    "small complex": (NORMAL[:6] + 1j).astype(np.complex64),
}


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("kind", TENSORS)
def test_the_figures_are_the_cores(kind):
    with jax.enable_x64(kind == "float64"):
        (ours,) = measured(TENSORS[kind])
    layout, cores = _figures.layout_of(TENSORS[kind]), _native.measure(to_native(TENSORS[kind]))
    for exact in ("count", "zeros", "nan", "positive_inf", "negative_inf", "min", "max"):
        np.testing.assert_equal(getattr(ours, exact), getattr(cores, exact), exact)
    is_by_xla = layout.is_reduced and not layout.is_row
    # At this size XLA bins every element, as the core does only for float64.
    assert ours.bins == (_native.measure(TENSORS[kind].astype(np.float64)) if is_by_xla else cores).bins
    np.testing.assert_allclose([ours.std, ours.l1, ours.l2], [cores.std, cores.l1, cores.l2], 1e-5)
    np.testing.assert_allclose(ours.mean, cores.mean, 1e-6, np.nan_to_num(cores.std) * 1e-6)


@pytest.mark.parametrize("kind", ["normal", "periodic"])
def test_xla_estimates_only_the_crowded_bins_of_a_large_tensor(monkeypatch, kind):
    monkeypatch.setattr(_figures, "_can_call_core", lambda: False)
    array = np.random.default_rng(0).normal(size=(2**15, 32)).astype(np.float32)
    array *= 2.0 ** (np.arange(32) % 4 * 5) if kind == "periodic" else 1
    array[7, :4] = 1e20, -1e-20, 0, np.nan
    (ours,), exact = measured(array), _native.measure(array.astype(np.float64))
    assert [each[:2] for each in ours.bins] == [each[:2] for each in exact.bins]
    counts, truth = (np.array([count for *_, count in each.bins]) for each in (ours, exact))
    assert counts.sum() == truth.sum() and (counts != truth).any()
    np.testing.assert_array_equal(counts[truth < 6000], truth[truth < 6000])
    np.testing.assert_allclose(counts, truth, 0.2)


def test_xla_measures_alike_tensors_together_and_each_as_if_alone(monkeypatch):
    monkeypatch.setattr(_figures, "_can_call_core", lambda: False)
    monkeypatch.setattr(_figures, "_MOST_STACKED", 3 * NORMAL.size)
    arrays = [TENSORS[kind] for kind in ("huge", "small", "not finite", "bfloat16", "constant", "tiny")]
    program = jax.make_jaxpr(_figures.pack)(arrays)
    assert [len(each.invars) for each in program.eqns if each.params.get("name") == "_by_xla"] == [3, 1, 1]
    for ours, array in zip(measured(*arrays), arrays, strict=True):
        (alone,) = measured(array)
        assert (ours.bins, ours.nan, ours.std) == (alone.bins, alone.nan, pytest.approx(alone.std, 1e-5, 0))


@ON_CPU
@pytest.mark.parametrize("dtype", ["int8", "uint16", "uint32", "complex64", "float8_e4m3fn", "float8_e5m2"])
def test_the_core_reads_each_of_xlas_types_and_layouts(dtype):
    array = (abs(NORMAL) * 20).reshape(50, 100).astype(dtype)
    packed = jax.jit(lambda tensor: _figures.pack([tensor.T[1:]]))(array)
    ours = _figures.layout_of(array.T[1:]).measurement(np.asarray(packed).tobytes())
    cores = _native.measure(to_native(array.T[1:]))
    assert (ours.bins, ours.mean, ours.l2) == (cores.bins, pytest.approx(cores.mean), pytest.approx(cores.l2))


@pytest.mark.usefixtures("either_way")
def test_observe_works_under_grad_and_shard_map(folder):
    mesh, spec = jax.make_mesh((1,), ("data",)), jax.P("data")
    with smd.Hook(folder, on_error="raise") as hook:

        def loss_of(x):
            return x.sum(), hook.observe(inputs=x)

        hook.record(jax.grad(loss_of, has_aux=True)(X)[1])
        with jax.set_mesh(mesh):
            sharded = jax.device_put(X, spec)
            hook.record(jax.jit(loss_of)(sharded)[1])
            hook.record(jax.jit(jax.shard_map(lambda x: loss_of(x)[1], out_specs=spec))(sharded))
    assert create_trial(folder).series("batch")["mean"] == pytest.approx([X.mean()] * 3)


@ON_CPU
def test_a_step_is_exported_once_the_kernels_call_is_allowed(folder):
    allowed = [jax.export.DisabledSafetyCheck.custom_call("trialscope_measure")]
    with smd.Hook(folder, on_error="raise") as hook:
        step = jax.jit(lambda x: hook.observe(inputs=x))
        hook.record(jax.export.export(step, disabled_checks=allowed)(X).call(X))
    assert create_trial(folder).series("batch")["mean"] == pytest.approx([X.mean()])


def test_one_array_leaves_the_device(folder):
    with smd.Hook(folder) as hook:
        seen = jax.eval_shape(
            lambda: hook.observe(params={"w": jnp.ones((999, 999)), "b": jnp.ones(9)}, loss=1.0)
        )
    (packed,) = jax.tree.leaves(seen)
    assert packed.size < 9000


def test_nnx_state_and_the_json_config(folder):
    config = {
        "LocalPath": str(folder),
        "HookParameters": {"include_collections": "biases", "export_tensorboard": True},
    }
    (path := folder.parent / "config.json").write_text(json.dumps(config))
    with smd.Hook.create_from_json_file(path) as hook:
        hook.record(hook.observe(params=nnx.state(nnx.Linear(2, 3, rngs=nnx.Rngs(0))), accuracy=0.5))
    trial = create_trial(folder)
    assert trial.tensor_names() == ["accuracy", "bias", "kernel"]
    assert trial.tensor("bias").value(0).tolist() == [0, 0, 0]
    assert b"biases/bias" in next(folder.glob("tensorboard/GLOBAL/*")).read_bytes()


@pytest.mark.parametrize(
    ("given", "message"),
    [({"intermediates": {"a": 1.0}}, "in_order"), ({"note": "text"}, '"note" is not recorded')],
)
def test_it_warns_and_records_the_rest(folder, given, message):
    with smd.Hook(folder, **EVERY_STEP) as hook, pytest.warns(TrialscopeWarning, match=message):
        hook.record(hook.observe(loss=2.0, **given))
    assert create_trial(folder).tensor("loss").value(0) == 2


def test_an_intermediate_may_be_one_array(folder):
    with smd.Hook(folder, **EVERY_STEP) as hook:
        hook.record(jax.jit(lambda value: hook.observe(intermediates=value))(jnp.arange(3.0)))
    assert create_trial(folder).series("intermediate")["max"].tolist() == [2]


@pytest.mark.parametrize("kind", ["pmap", "vmap", "scan"])
def test_a_stack_gives_its_first_or_the_one_that_is_chosen(folder, kind):
    stack = np.stack([X, -X][: 1 if kind == "pmap" else 2])  # there is one device
    hook = smd.Hook(folder, include_collections=["weights"], **EVERY_STEP)

    def observe(weights):
        return hook.observe(params={"w": weights}, loss=weights[0, 0])

    seen = jax.lax.map(observe, stack) if kind == "scan" else getattr(jax, kind)(observe)(stack)
    with hook:
        with pytest.warns(TrialscopeWarning, match="only the first") if len(stack) > 1 else nullcontext():
            hook.record(seen)
        hook.record(jax.tree.map(lambda leaf: leaf[-1], seen))
    trial = create_trial(folder)
    assert_same_bits([trial.tensor("w").value(step) for step in (0, 1)], stack[[0, -1]])
    assert trial.series("loss")["value"].tolist() == stack[[0, -1], 0, 0].tolist()


def test_the_example_is_healthy(folder):
    run_example("jax_flax.py", folder)
    assert checked(folder) == {}


def test_a_failure_in_observe_does_not_stop_the_step(folder, monkeypatch):
    monkeypatch.setattr("trialscope.jax._hook.pack", lambda _: 1 / 0)
    with smd.Hook(folder) as hook:
        step = jax.jit(lambda x: (x + 1, hook.observe(params=x)))
        with pytest.warns(TrialscopeWarning, match="Recording has stopped, and training goes on"):
            result, seen = step(1.0)
        hook.record(seen)
    assert result == 2


def test_a_step_with_a_nan_can_be_read_before_the_next(folder):
    with smd.Hook(folder, on_error="raise") as hook:
        for gradient in (1.0, np.nan):
            hook.record(hook.observe(gradients={"w": jnp.full(3, gradient)}, loss=1.0))
        assert create_trial(folder).series("gradient/w")["nan"].tolist() == [0, 3]
