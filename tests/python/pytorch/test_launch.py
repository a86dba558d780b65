"""What `trialscope watch` finds in a script. test_launch_command.py has the processes around that."""

import re
import textwrap

import lightning  # noqa: F401 (so that no fork has to import it)
import pytest
import torch
import transformers
from launching import launch
from observing import observations
from torch.distributed import pipelining

from trialscope import create_trial, modes
from trialscope._launch.originals import put_back

transformers.Trainer, transformers.GPT2LMHeadModel  # noqa: B018 (likewise)

START = """
    import copy, os, sys, torch
    import torch.nn.functional as F
    from torch import nn

    torch.manual_seed(0)

    def net(outputs=3):
        return nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, outputs))

    def batch():
        inputs = torch.randn(16, 6)
        return inputs, inputs[:, :3].argmax(1)

    def sgd(model):
        return torch.optim.SGD(model.parameters(), 0.1)

    def train(model, optimizer, steps=5):
        for _ in range(steps):
            inputs, labels = batch()
            loss = F.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
"""
PLAIN = """
    model = net()
    train(model, sgd(model))
"""


def watched(folder, *parts, **settings):
    status, log = launch(folder, START, *parts, **settings)
    assert status == 0, log
    assert not re.search("unwatched|TrialscopeWarning", log), log
    return log


def recorded(folder):
    """The number of TRAIN steps, and the weights that had gradients."""
    trial = create_trial(folder)
    names = trial.tensor_names(regex=r"^gradient/.*\.weight$")
    return len(trial.steps(modes.TRAIN)), sorted(each.removeprefix("gradient/") for each in names)


def of_net(*stems):
    return sorted(f"{stem}{layer}.weight" for stem in stems for layer in (0, 2))


def test_a_plain_loop_keeps_its_bits_and_gets_a_verdict(tmp_path):
    keeping = "torch.save([model.state_dict(), torch.get_rng_state()], 'end.pt')"
    log = watched(tmp_path, PLAIN, keeping)
    assert recorded(tmp_path / "trial") == (5, of_net("Sequential_"))
    assert log.splitlines()[-1] == "  For more: trialscope check trial, or trialscope view trial"
    alone = {}
    exec(textwrap.dedent(START + PLAIN), alone)
    weights, random_state = torch.load(tmp_path / "end.pt")
    assert all(map(torch.equal, weights.values(), alone["model"].parameters()))
    assert torch.equal(random_state, torch.get_rng_state())


def test_the_default_folder_is_where_the_script_began(tmp_path):
    log = watched(tmp_path, "os.mkdir('inner'); os.chdir('inner')", PLAIN, out_dir=None)
    (folder,) = (tmp_path / "runs").iterdir()
    assert re.fullmatch(r"train-\d{8}-\d{6}", folder.name)
    assert log.count("Recording to") == 1
    assert recorded(folder)[0] == 5


GAN = """
    generator, critic, criterion = net(6), net(1), nn.BCEWithLogitsLoss()
    average = copy.deepcopy(generator)
    of_generator, of_critic = sgd(generator), sgd(critic)
    for _ in range(3):
        fake = generator(batch()[0])
        of_critic.zero_grad()
        real_loss = criterion(critic(batch()[0]), torch.ones(16, 1))
        (real_loss + criterion(critic(fake.detach()), torch.zeros(16, 1))).backward()
        of_critic.step()
        of_generator.zero_grad()
        criterion(critic(fake), torch.ones(16, 1)).backward()
        of_generator.step()
"""
ACTOR_AND_CRITIC = """
    class Learner:
        def __init__(self):
            self.actor, self.values = net(), net(1)
            self.target = copy.deepcopy(self.values)
            self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.values.parameters()])

        def learn(self, states, actions):
            goal = self.target(states).detach() + 1
            loss = F.mse_loss(self.values(states), goal) + F.cross_entropy(self.actor(states), actions)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()

    learner = Learner()
    for _ in range(4):
        learner.learn(*batch())
"""
AGENT = """
    class Agent(nn.Module):
        def __init__(self):
            super().__init__()
            self.actor, self.critic = net(), net(1)

        def act(self, states):
            return self.actor(states), self.critic(states)

    agent = Agent()
    optimizer = sgd(agent)
    for _ in range(4):
        with torch.no_grad():
            agent.act(batch()[0])
        states, actions = batch()
        logits, values = agent.act(states)
        optimizer.zero_grad()
        (F.cross_entropy(logits, actions) + values.square().mean()).backward()
        optimizer.step()
"""
TEACHER = """
    teacher, student = net().eval(), net()
    optimizer = sgd(student)
    for _ in range(4):
        inputs = batch()[0]
        with torch.no_grad():
            goal = teacher(inputs)
        optimizer.zero_grad()
        F.mse_loss(student(inputs), goal).backward()
        optimizer.step()
"""
CUT_FROM_ANOTHER = """
    whole = nn.Sequential(*net(), nn.Linear(3, 100))
    whole(batch()[0])
    model = nn.Sequential(*list(whole)[:-1])
    train(model, sgd(model))
"""
BY_HAND = """
    model = net()
    for _ in range(4):
        inputs, labels = batch()
        model.zero_grad()
        F.cross_entropy(model(inputs), labels).backward()
        for each in model.parameters():
            each.data -= 0.1 * each.grad
"""
CLOSURE = """
    model, (inputs, labels) = net(), batch()
    optimizer = torch.optim.LBFGS(model.parameters(), 0.1, max_iter=2)

    def closure():
        optimizer.zero_grad()
        (loss := F.cross_entropy(model(inputs), labels)).backward()
        return loss

    for _ in range(3):
        optimizer.step(closure)
"""
COMPILED = """
    model = net()
    train(torch.compile(model, backend="eager", fullgraph=True), sgd(model))
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs + 1
"""
COMPILED_LOSS = """
    model = net()
    optimizer = sgd(model)
    loss_of = torch.compile(lambda x, y: F.cross_entropy(model(x), y), backend="eager", fullgraph=True)
    for _ in range(5):
        optimizer.zero_grad()
        loss_of(*batch()).backward()
        optimizer.step()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs + 1
"""


@pytest.mark.parametrize(
    ("script", "steps", "weights"),
    [
        pytest.param(GAN, 6, of_net("ModuleDict_critic.", "ModuleDict_generator."), id="GAN"),
        pytest.param(ACTOR_AND_CRITIC, 4, of_net("ModuleDict_actor.", "ModuleDict_values."), id="target"),
        pytest.param(AGENT, 4, of_net("Agent_actor.", "Agent_critic."), id="no forward"),
        pytest.param(TEACHER, 4, of_net("Sequential_"), id="teacher"),
        pytest.param(CUT_FROM_ANOTHER, 5, of_net("Sequential_"), id="cut from another"),
        pytest.param(BY_HAND, 4, of_net("Sequential_"), id="no optimizer"),
        pytest.param(CLOSURE, 3, of_net("Sequential_"), id="closure"),
        pytest.param(COMPILED, 5, of_net("Sequential_"), id="compiled"),
        pytest.param(COMPILED_LOSS, 5, of_net("Sequential_"), id="compiled function"),
    ],
)
def test_models_are_found(tmp_path, script, steps, weights):
    log = watched(tmp_path, 'graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]', script)
    assert recorded(tmp_path / "trial") == (steps, weights)
    assert not (tmp_path / "trial-2").exists()
    assert len(log.splitlines()) == 2, log


def test_a_loop_that_calls_only_parts_is_observed(tmp_path):
    watched(tmp_path, AGENT)
    assert {each["module"] for each in observations(tmp_path / "trial", "call")} == {"actor", "critic"}
    assert observations(tmp_path / "trial", "loss")[0]["op"] == "cross_entropy"


def test_an_evaluation_before_training_and_a_new_head(tmp_path):
    script = """
        model = net(100)
        optimizer = sgd(model)
        model[2] = nn.Linear(16, 3)
        with torch.no_grad():
            model.eval()(batch()[0])
        train(model.train(), optimizer)
    """
    watched(tmp_path, script)
    assert recorded(tmp_path / "trial") == (5, of_net("Sequential_"))
    assert create_trial(tmp_path / "trial").mode(0) is modes.EVAL


@pytest.mark.parametrize("fold", [PLAIN, BY_HAND], ids=["optimizer", "by hand"])
def test_models_that_train_in_turn_get_a_trial_each(tmp_path, fold):
    script = f"""
        import gc, textwrap, weakref
        earlier = []
        for _ in range(3):
            exec(compile(textwrap.dedent({fold!r}), "<string>", "exec"))
            earlier.append(weakref.ref(model))
        gc.collect()
        assert [each() is None for each in earlier] == [True, True, False]
    """
    log = watched(tmp_path, script)
    assert len({recorded(tmp_path / name)[0] for name in ("trial", "trial-2", "trial-3")}) == 1
    assert log.count("For more:") == 3


def test_a_script_of_endless_models_is_not_followed_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr("trialscope._launch.pytorch.scout._MOST_SEARCHES", 2)
    log = watched(tmp_path, "for _ in range(4): model = net(); train(model, sgd(model), 1)")
    assert sorted(each.name for each in tmp_path.glob("trial*")) == ["trial", "trial-2"]
    assert log.count("any more will not be recorded") == 1


def test_a_model_is_taken_up_again_after_a_probe(tmp_path):
    script = """
        model = net()
        optimizer = sgd(model)
        for _ in range(2):
            train(model, optimizer)
            probe = nn.Sequential(nn.Linear(6, 3))
            train(probe, sgd(probe), 2)
        train(model, optimizer)
    """
    watched(tmp_path, script)
    assert recorded(tmp_path / "trial") == (14, of_net("Sequential_"))
    assert recorded(tmp_path / "trial-2") == recorded(tmp_path / "trial-3") == (2, ["Sequential_0.weight"])


OWN_WATCH = """
    import trialscope
    model = net()
    with trialscope.watch(model, {!r}):
        train(model, sgd(model), 12)
"""


@pytest.mark.parametrize("own", ["mine", None])
def test_a_script_that_watches_by_itself_is_recorded_once(tmp_path, own):
    log = watched(tmp_path, OWN_WATCH.format(own))
    assert [each.name for each in tmp_path.iterdir() if each.is_dir()] == [own or "trial"]
    assert recorded(tmp_path / (own or "trial"))[0] == 12
    assert f"trialscope check {own or 'trial'}," in log


def test_the_search_may_begin_while_pipelining_is_being_imported(tmp_path, monkeypatch):
    """That imports the compiler. The package gets its names only afterwards."""
    monkeypatch.delattr(pipelining, "PipelineStage")
    script = """
    from torch.distributed import pipelining
    pipelining.PipelineStage = pipelining.stage.PipelineStage
    optimizer = sgd(model := net())
    assert hasattr(pipelining.schedules.PipelineScheduleSingle.step, "__wrapped__")
    train(model, optimizer)
    """
    watched(tmp_path, script)
    assert recorded(tmp_path / "trial")[0] == 5


def test_a_script_that_trains_nothing(tmp_path):
    log = watched(tmp_path, "net()(batch()[0])")
    assert log == "trialscope: No training step was recorded, so there is no verdict.\n"
    assert not (tmp_path / "trial").exists()


@pytest.mark.parametrize(
    "script",
    [
        "model = net(); optimizer = sgd(model); model(torch.ones(2, 5))",
        "[*torch.utils.data.DataLoader([1, None], 2)]",
    ],
)
def test_a_traceback_has_none_of_our_frames(tmp_path, script):
    status, log = launch(tmp_path, START, PLAIN, script)
    assert (status, "Of the steps before the RuntimeError: " in log) == (1, True), log
    assert not re.search(r'File ".*/trialscope/', log), log


def test_the_verdict_does_not_repeat_what_was_announced(tmp_path):
    log = watched(tmp_path, "model = nn.Sequential(net(), nn.Softmax(1)); train(model, sgd(model))")
    assert log.count("Try:") == 1
    assert re.search(r"Failed: .*\n  Error: LossInputMismatch at train.py:\d+ \(see above\)\n", log), log


def test_stop_on(tmp_path):
    script = "model = net(); train(model, torch.optim.SGD(model.parameters(), torch.inf))"
    status, log = launch(tmp_path, START, script, options={"stop_on": ["FirstNonFinite"]})
    assert (status, "RunStopped" in log, "Error: FirstNonFinite" in log) == (1, True, True), log


LIGHTNING = """
    import lightning, warnings
    warnings.simplefilter("ignore", UserWarning)

    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = net()

        def training_step(self, batch):
            return F.cross_entropy(self.net(batch[0]), batch[1])

        def validation_step(self, batch):
            return self.training_step(batch)

        def configure_optimizers(self):
            return sgd(self)

    def loader():
        return torch.utils.data.DataLoader([batch() for _ in range(6)], batch_size=None)

    def fit(*callbacks):
        trainer = lightning.Trainer(max_epochs=2, logger=False, callbacks=list(callbacks), accelerator="cpu")
        trainer.fit(Lit(), loader(), loader())
        return trainer
"""


def test_lightning(tmp_path):
    watched(tmp_path, LIGHTNING, "fit().save_checkpoint('last.ckpt')")
    assert recorded(tmp_path / "trial") == (12, of_net("Lit_net."))
    assert create_trial(tmp_path / "trial").has_tensor("batch_1")
    assert not (tmp_path / "trial-2").exists()
    assert all(map(re.compile("ModelCheckpoint").match, torch.load(tmp_path / "last.ckpt")["callbacks"]))


def test_lightning_with_the_scripts_own_callback(tmp_path):
    watched(tmp_path, LIGHTNING, "from trialscope.lightning import WatchCallback; fit(WatchCallback('mine'))")
    assert recorded(tmp_path / "mine")[0] == 12
    assert not (tmp_path / "trial").exists()


HUGGING_FACE = """
    import transformers
    config = transformers.GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    rows = [{"input_ids": each, "labels": each} for each in torch.randint(20, (64, 8))]
    arguments = transformers.TrainingArguments("saved", max_steps=12, use_cpu=True, report_to=[])
    trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), arguments, train_dataset=rows)
    trainer.train()
    trainer.evaluate(rows[:4])
"""


def test_the_trainer(tmp_path):
    watched(tmp_path, HUGGING_FACE)
    steps, weights = recorded(tmp_path / "trial")
    assert (steps, "GPT2LMHeadModel_transformer.wte.weight" in weights) == (12, True)
    assert not (tmp_path / "trial-2").exists()


STUBBORN = """
    model = net()
    optimizer = sgd(model)
    try:
        while True:
            try:
                train(model, optimizer)
            except BaseException:
                pass
    finally:
        os.mkdir("saved")
"""


@pytest.mark.parametrize(
    "script",
    [STUBBORN, BY_HAND.replace("range(4)", "range(99)"), OWN_WATCH.format("saved"), HUGGING_FACE],
    ids=["stubborn", "by hand", "own watch", "trainer"],
)
def test_preflight_ends_the_script(tmp_path, script):
    watched(tmp_path, script, "print('went on')", preflight_steps=10)
    assert recorded(tmp_path / "trial")[0] == 10
    assert create_trial(tmp_path / "trial").loaded_all_steps
    assert "went on" not in (tmp_path / "log.txt").read_text()
    assert not (tmp_path / "saved").exists() or (script is HUGGING_FACE and not [*tmp_path.glob("saved/*")])


def test_preflight_ends_a_loop_that_never_updates(tmp_path):
    script = (
        "model = net(); optimizer = sgd(model); optimizer.step = lambda: None; train(model, optimizer, 999)"
    )
    (told,) = watched(tmp_path, script, "; print('went on')", preflight_steps=10).splitlines()
    assert "batches keep coming with no update" in told
    assert recorded(tmp_path / "trial")[0] == 1


def test_preflight_puts_checkpoints_back(tmp_path):
    names = "best.pt", "final/model.safetensors", "final/config.json", "saved/checkpoint-1/optimizer.pt"
    for each in map(tmp_path.joinpath, (*names, "originals/empty")):
        each.parent.mkdir(parents=True, exist_ok=True)
        each.write_text("precious")
    saving = "torch.save(1, 'best.pt'); assert torch.load('best.pt') == 1"
    rotating = HUGGING_FACE.replace("max_steps=12", "max_steps=12, save_steps=4, save_total_limit=1").replace(
        "trainer.train()", "trainer.model.save_pretrained('final'); trainer.train()"
    )
    originals = str(tmp_path / "originals")
    watched(tmp_path, saving, rotating, preflight_steps=10, originals=originals)
    assert not any(
        each.exists() and each.read_bytes() == b"precious" for each in map(tmp_path.joinpath, names)
    )
    copied = [each.read_text() for each in tmp_path.glob("originals/*/path")]
    assert sorted(copied) == sorted(str(tmp_path / each) for each in names)
    put_back(originals)
    assert [(tmp_path / each).read_text() for each in names] == ["precious"] * 4
