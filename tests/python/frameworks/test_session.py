"""SessionHook"""

import contextlib
import json
import socket
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import preloaded
import pytest
import tensorflow.compat.v1 as tf
from hooks import EVERY_STEP, assert_same_bits, checked, run_example, run_for_smdebug
from support import finish, start

import trialscope.tensorflow as smd
from trialscope import create_trial
from trialscope.exceptions import TrialscopeWarning

BATCH = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(1)
        yield graph


def network(inputs=None, optimizer=None, use_resource=True):
    inputs = tf.placeholder(tf.float32, [None, 4], name="x") if inputs is None else inputs
    with tf.variable_scope("fc", use_resource=use_resource):
        weights, biases = tf.get_variable("weights", [4, 3]), tf.get_variable("biases", [3])
        hidden = tf.nn.dropout(tf.nn.relu(tf.matmul(inputs, weights) + biases), rate=0.2)
    loss = tf.losses.mean_squared_error(inputs[:, :3], hidden)
    optimizer = optimizer or tf.train.AdamOptimizer(0.1)
    pairs = optimizer.compute_gradients(loss)
    count = tf.train.get_or_create_global_step()
    train = optimizer.apply_gradients(pairs, count)
    return SimpleNamespace(
        x=inputs, weights=weights, loss=loss, gradient=pairs[0][0], train=train, count=count
    )


def train(hook, net, steps=3, fetches=None):
    with hook or contextlib.nullcontext(), tf.train.MonitoredSession(hooks=[hook] if hook else []) as session:
        return [session.run(net.train if fetches is None else fetches, {net.x: BATCH}) for _ in range(steps)]


def test_the_logarithm_is_named_and_then_the_product(folder, capsys):
    run_example("tensorflow_session.py", folder)
    accuracies = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert max(accuracies) > 0.5 and accuracies[-1] < 0.15
    infinity, nan = checked(folder, status=1)["FirstNonFinite"]
    assert (infinity["tensor"], nan["tensor"]) == ("cross_entropy/Log:0", "cross_entropy/mul:0")
    assert "first to hold -inf" in infinity["message"] and "first NaN" in nan["message"]
    assert infinity["inputs"] == ["cross_entropy/Softmax:0"] and nan["step"] == infinity["step"] > 1


def test_an_ops_own_inputs_are_named_however_far_back_they_are(folder):
    x = tf.placeholder(tf.float32, [None, 4], name="x")
    zeros = tf.subtract(x, x, name="zeros")
    loss = tf.reduce_sum(tf.tanh(x) + tf.divide(x, zeros, name="ratio"))
    tf.losses.add_loss(loss)
    train(smd.SessionHook(folder, save_all=True, **EVERY_STEP), SimpleNamespace(x=x), 1, loss)
    (origin, *_) = checked(folder, status=1)["FirstNonFinite"]
    assert (origin["tensor"], origin["inputs"]) == ("ratio:0", ["x:0", "zeros:0"])


@pytest.mark.parametrize("use_resource", [True, False])
def test_it_finds_what_the_session_computes(folder, use_resource):
    net = network(use_resource=use_resource)
    hook = smd.EstimatorHook(
        folder, include_collections=["weights", "biases", "gradients", "optimizer_variables"], **EVERY_STEP
    )
    expected = []
    with hook, tf.train.MonitoredSession(hooks=[hook]) as session:
        for _ in range(3):
            before = session.run_step_fn(lambda step_context: step_context.session.run(net.weights))
            expected.append((before, *session.run([net.loss, net.gradient, net.train], {net.x: BATCH})[:2]))
    trial = create_trial(folder)
    for step, values in enumerate(expected):
        assert_same_bits(
            [trial.tensor(each.name).value(step) for each in (net.weights, net.loss, net.gradient)], values
        )
    assert trial.tensor_names(collection="weights") == ["fc/weights:0"]
    assert trial.tensor_names(collection="biases") == ["fc/biases:0"]
    assert len(trial.tensor_names(collection="gradients")) == 2
    assert {"beta1_power:0", "fc/weights/Adam_1:0"} < set(
        trial.tensor_names(collection="optimizer_variables")
    )


@pytest.mark.parametrize("use_resource", [True, False])
def test_results_have_the_same_bits(folder, use_resource):
    net = network(use_resource=use_resource)
    hook = smd.SessionHook(
        folder, save_all=True, save_config=smd.SaveConfig(save_interval=2), on_error="raise"
    )
    losses = [[loss for loss, _ in train(each, net, 20, [net.loss, net.train])] for each in (hook, None)]
    assert_same_bits(*losses)
    assert "FirstNonFinite" not in checked(folder)


def test_it_sets_nothing_off(folder):
    batches = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensor_slices(np.stack([BATCH] * 3)))
    net, calls = network(batches.get_next()), []
    unfed = tf.placeholder(tf.float32, [], name="unfed")
    hook = smd.SessionHook(folder, save_all=True, **EVERY_STEP)
    hook.add_to_collection(
        "losses", [net.loss + unfed, tf.py_func(lambda: calls.append(1) or 1.0, [], tf.float64)]
    )
    hook.add_to_collection("others", tf.assign_add(net.count, 100))
    counts = []
    with hook, tf.train.MonitoredSession(hooks=[hook]) as session:
        while not session.should_stop():
            counts.append(session.run(net.count))
            session.run(net.train)
    assert (counts, calls) == ([0, 1, 2, 3], [])
    trial = create_trial(folder)
    assert trial.tensor_names(collection="losses") == [net.loss.name]
    assert (trial.tensor(net.loss.name).steps(), len(trial.steps())) == ([1, 3, 5], 7)


FAILING = {
    "bad labels": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[-1] * 8, logits=x),
    "bad index": lambda x: tf.gather(x, 99),
    "bad broadcast": lambda x: x + tf.ones([3, 4]),
    "bad reshape": lambda x: tf.reshape(x, [3, 4]),
    "division by zero": lambda x: tf.cast(tf.div(1, tf.cast(x * 0, tf.int32)), tf.float32),
}


@pytest.mark.parametrize("kind", FAILING)
def test_a_loss_that_fails_costs_only_itself(folder, kind):
    x = tf.placeholder(tf.float32, [None, 4])
    logits = tf.tanh(x)
    tf.losses.add_loss(failing := tf.reduce_mean(FAILING[kind](logits)))
    tf.losses.add_loss(tf.multiply(tf.reduce_mean(tf.square(logits)), 2, name="sound"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        train(None, SimpleNamespace(x=x), 1, failing)
    train(smd.SessionHook(folder, **EVERY_STEP), SimpleNamespace(x=x), 1, logits)
    assert create_trial(folder).tensor_names() == ["sound:0"]


@pytest.mark.parametrize("shape", [[8, 4], [None, 4]])
def test_a_training_op_alone_has_the_usual_losses(folder, shape):
    x = tf.placeholder(tf.float32, shape)
    logits = x * (weight := tf.Variable([1.0] * 4))
    tf.losses.sparse_softmax_cross_entropy(tf.argmax(x, 1), logits)
    tf.losses.softmax_cross_entropy(tf.nn.softmax(x), logits)
    tf.losses.sigmoid_cross_entropy(tf.sigmoid(x), logits)
    tf.losses.mean_squared_error(x, logits)
    tf.losses.add_loss(0.1 * tf.nn.l2_loss(weight))
    hook, total = smd.SessionHook(folder, **EVERY_STEP), tf.losses.get_total_loss()
    step = hook.wrap_optimizer(tf.train.GradientDescentOptimizer(0.1)).minimize(total)
    losses = [total, *tf.losses.get_losses()]
    train(hook, SimpleNamespace(x=x), 2, step)
    trial = create_trial(folder)
    assert trial.tensor_names() == sorted(each.name for each in losses)
    with tf.train.MonitoredSession() as session:
        for number in range(2):
            expected = session.run(losses, {x: BATCH})
            assert_same_bits([trial.tensor(each.name).value(number) for each in losses], expected)
            session.run(step, {x: BATCH})


def executed_nodes(hook, net):
    """Of every run in the user's session, with no rewriting of the graph that could hide one."""
    nodes = set()

    class Traced(tf.Session):
        def run(self, fetches, feed_dict=None, options=None, run_metadata=None):
            metadata, options = tf.RunMetadata(), tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
            results = super().run(fetches, feed_dict, options, metadata)
            nodes.update(node.node_name for each in metadata.step_stats.dev_stats for node in each.node_stats)
            return results

    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with hook or contextlib.nullcontext(), Traced(config=config) as session:
        session.run(net.initialise)
        nodes.clear()
        creator = SimpleNamespace(create_session=lambda: session)
        with tf.train.MonitoredSession(creator, hooks=[hook] if hook else []) as monitored:
            for _ in range(2):
                monitored.run(net.train, {net.x: BATCH})
    return {op for op in net.x.graph.get_operations() if op.name in nodes}


@pytest.mark.parametrize("use_resource", [True, False])
@pytest.mark.parametrize("options", [{}, {"save_all": True}])
def test_it_runs_no_op_but_the_users_and_reads(folder, use_resource, options):
    net = network(use_resource=use_resource)
    decay = tf.multiply(tf.nn.l2_loss(net.weights), 0.1, name="decay")
    tf.summary.scalar("largest", tf.reduce_max(net.x))
    net.initialise = tf.global_variables_initializer()
    hook = smd.SessionHook(folder, **options, **EVERY_STEP)
    hook.add_to_collection("losses", decay)
    watched, bare = executed_nodes(hook, net), executed_nodes(None, net)
    assert net.gradient.op in bare and net.loss.op not in bare and bare <= watched
    reads = {
        each.op for variable in tf.global_variables() for each in (variable, variable._as_graph_element())
    }
    assert watched - bare <= reads
    trial = create_trial(folder)
    assert trial.tensor(net.loss.name).steps() == trial.tensor("decay:0").steps() == [0, 1]
    if options:
        weights = trial.tensor("fc/weights:0").value(1)
        assert trial.tensor("decay:0").value(1) == pytest.approx(0.05 * (weights**2).sum())


def test_a_hook_that_finds_nothing_says_so_during_training(folder):
    x = tf.placeholder(tf.float32, [None, 4])
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x * tf.Variable(1.0)))
    hook = smd.SessionHook(folder)
    warning = pytest.warns(TrialscopeWarning, match="Nothing is being saved.*wrap_optimizer")
    with hook, tf.train.MonitoredSession(hooks=[hook]) as session, warning:
        for _ in range(4):
            session.run(step, {x: BATCH})


def test_a_training_run_without_its_loss_warns(folder):
    x = tf.placeholder(tf.float32, [8, 4])
    tf.losses.add_loss(loss := tf.reduce_sum(x * tf.Variable(1.0), 0)[0])
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with pytest.warns(TrialscopeWarning, match="Fetch the loss"):
        train(smd.SessionHook(folder, **EVERY_STEP), SimpleNamespace(x=x), 1, step)


@pytest.mark.parametrize("version", [1, 2])
def test_branches_and_loops_can_be_run(folder, version):
    (tf.enable_control_flow_v2 if version == 2 else tf.disable_control_flow_v2)()
    x = tf.placeholder(tf.float32, [None, 4])
    weight = tf.get_variable("weight", [], initializer=tf.ones_initializer())
    chosen = tf.cond(weight > 0, lambda: x * weight, lambda: x - weight)
    _, total = tf.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total * weight), [0, chosen])
    loss = tf.reduce_mean(total**2, name="loss")
    step = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
    results = train(
        smd.SessionHook(folder, save_all=True, **EVERY_STEP), SimpleNamespace(x=x), 2, [loss, step]
    )
    assert create_trial(folder).tensor("loss:0").value(1) == results[1][0]


def test_the_graph_need_not_be_the_default_nor_its_variables_initialised(folder):
    with tf.Graph().as_default():
        net = network()
        late = tf.get_variable("late", [], initializer=tf.ones_initializer())
        early = tf.variables_initializer([each for each in tf.global_variables() if each is not late])
        ready = tf.constant([], tf.string)
        scaffold = tf.train.Scaffold(init_op=early, ready_op=ready, ready_for_local_init_op=ready)
        hook = smd.SessionHook(folder, include_collections=["weights"], **EVERY_STEP)
        session = tf.train.MonitoredSession(tf.train.ChiefSessionCreator(scaffold), hooks=[hook])
    with hook, session:
        session.run(late.initializer)
        session.run(net.train, {net.x: BATCH})
    trial = create_trial(folder)
    assert [trial.tensor(name).steps() for name in ("fc/weights:0", "late:0")] == [[0, 1], [1]]


def test_a_script_can_point_out_what_cannot_be_found(folder):
    x = tf.placeholder(tf.float32, [None, 4])
    weight, velocity = tf.Variable(1.0, name="w"), tf.Variable(0.0, trainable=False, name="velocity")
    loss = tf.reduce_mean((x * weight) ** 2, name="mine")
    (gradient,) = tf.gradients(loss, weight)
    step = tf.assign_sub(weight, tf.assign_add(velocity, gradient / 10))
    hook = smd.SessionHook(
        folder, include_collections=["gradients", "optimizer_variables", "judged"], **EVERY_STEP
    )
    hook.set_gradients(gradients=[gradient, None])
    hook.set_optimizer_variables([velocity])
    hook.add_to_collection("losses", loss)
    hook.get_collection("judged").add_for_mode(tf.abs(x, name="size"), smd.modes.EVAL)
    with pytest.raises(TypeError, match="For a value, use save_tensor"):
        hook.add_to_collection("losses", 3.0)
    with hook, tf.train.MonitoredSession(hooks=[hook]) as session:
        for mode, fetch in ((smd.modes.TRAIN, step), (smd.modes.EVAL, loss)):
            hook.set_mode(mode)
            session.run(fetch, {x: BATCH})
    trial = create_trial(folder)
    assert trial.tensor_names(step=0) == sorted([gradient.name, "mine:0", "velocity:0"])
    assert trial.tensor_names(step=0, mode=smd.modes.EVAL) == ["mine:0", "size:0"]


def test_reductions_are_numpys(folder):
    config = smd.ReductionConfig(["std"], ["max"], ["l2"], ["l1"])
    hook, net = (
        smd.SessionHook(folder, reduction_config=config, include_regex="^x:0", **EVERY_STEP),
        network(),
    )
    train(hook, net, 1)
    saved = create_trial(folder).tensor("x:0").reduction_values(0)
    expected = {
        ("std", False): BATCH.std(),
        ("max", True): abs(BATCH).max(),
        ("l2", False): np.linalg.norm(BATCH),
        ("l1", True): abs(BATCH).sum(),
    }
    assert {key: value.item() for key, value in saved.items()} == pytest.approx(expected)


def test_summaries_are_saved_under_their_tags(folder):
    net = network()
    tf.summary.scalar("largest", tf.reduce_max(net.x))
    tf.summary.histogram("roots", tf.sqrt(net.x))  # which would fail the run, for its NaNs
    train(smd.SessionHook(folder, include_collections=["tensorflow_summaries"], **EVERY_STEP), net, 1)
    trial = create_trial(folder)
    assert trial.tensor_names(collection="tensorflow_summaries") == ["largest", "roots"]
    assert trial.tensor("largest").value(0) == BATCH.max()


def test_scripts_for_smdebug_run(folder):
    """Both hooks are in one process, since TensorFlow takes seconds to import."""
    source = f"""
        import keras, numpy as np, tensorflow.compat.v1 as tf
        import smdebug.tensorflow as smd

        hook = smd.KerasHook({str(folder / "keras")!r}, include_collections=["weights"])
        model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1, name="fc")])
        model.compile(hook.wrap_optimizer(keras.optimizers.SGD()), "mse")
        model.fit(np.ones((4, 2)), np.ones(4), callbacks=[hook], verbose=0)
        assert smd.get_hook() is hook

        tf.disable_eager_execution()
        hook = smd.get_hook("session", create_if_not_exists=True)
        loss = tf.square(tf.Variable(3.0, name="w"), name="loss")
        step = hook.wrap_optimizer(tf.train.GradientDescentOptimizer(0.25)).minimize(loss)
        with tf.train.MonitoredSession(hooks=[hook]) as session:
            for _ in range(3):
                session.run(step)
    """
    trial, exported = run_for_smdebug(folder, source, ["weights"])
    assert {step: value.item() for step, value in trial.tensor("w:0").values().items()} == {0: 3, 2: 0.75}
    assert trial.tensor("loss:0").value(2) == 0.75**2
    assert b"loss_0" in exported and b"weights/w_0" in exported
    assert create_trial(folder / "keras").tensor_names() == ["fc/weights/fc/kernel:0", "loss"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_cluster_names_its_workers(tmp_path):
    cluster = {kind: [free_address()] for kind in ("ps", "chief", "worker")}
    command = (
        *preloaded.python(framework="tensorflow"),
        Path(__file__).parent / "scripts/train_in_cluster.py",
        tmp_path,
    )
    server, *trainers = (
        start(*command, TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": kind, "index": 0}}))
        for kind in cluster
    )
    try:
        losses = [json.loads(finish(process).stdout) for process in trainers]
    finally:
        for process in trainers:
            process.kill()
        finish(server)
    everyone, chief = create_trial(tmp_path / "all"), create_trial(tmp_path / "one")
    assert (everyone.workers(), chief.workers()) == (["chief_0", "worker_0"], ["chief_0"])
    assert (
        everyone.loaded_all_steps
        and chief.loaded_all_steps
        and everyone.steps() == chief.steps() == [0, 1, 2]
    )
    for worker, expected in zip(everyone.workers(), losses, strict=True):
        assert [everyone.tensor("loss:0").value(step, worker=worker).item() for step in range(3)] == expected


@pytest.mark.parametrize(("included", "workers"), [("one", ["worker_0"]), ("all", ["worker_0", "worker_1"])])
def test_horovods_launcher_gives_the_ranks(folder, monkeypatch, included, workers):
    net = network()
    monkeypatch.setenv("HOROVOD_SIZE", "2")
    for rank in "10":
        monkeypatch.setenv("HOROVOD_RANK", rank)
        train(smd.SessionHook(folder, include_workers=included, **EVERY_STEP), net, 1)
    assert create_trial(folder).workers() == workers


def test_a_broken_tf_config_is_explained(folder, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["a"]}}')
    with pytest.raises(ValueError, match=r"TF_CONFIG cannot be read.*task"):
        smd.SessionHook(folder)
