"""Faults of the data, and programs that only look like them."""

import itertools
import random
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from observing import announced_rules, assert_leads, fired, watching
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)

RULES = {"RepeatedBatch", "EvalLeak", "InputMismatch", "LossAtChance", "UnshuffledLabels"}
FEATURES = 12


class Job:
    def __init__(self):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(FEATURES, 16), nn.Tanh(), nn.Dropout(0.1), nn.Linear(16, 3))
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.1)
        self.x = torch.randn(320, FEATURES)
        self.y = labels_of(self.x)
        self.data = TensorDataset(self.x, self.y)
        self.run = None

    def step(self, x, y=None, criterion=F.cross_entropy):
        self.model.train()
        loss = criterion(self.model(x), labels_of(x) if y is None else y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def epoch(self, batches):
        for x, y in batches:
            self.step(x, y)

    @torch.no_grad()
    def evaluate(self, batches, name=None):
        self.model.eval()
        for x, y in batches:
            loss = F.cross_entropy(self.model(x), y)
        if name is not None:
            self.run.log({name: loss})

    def fit(self, training, *evaluated, epochs=2, name=None):
        for _ in range(epochs):
            self.epoch(training)
            for each in evaluated:
                self.evaluate(each, name)


def labels_of(x):
    return x[:, :3].argmax(1)


def loader(x, y=None, size=32, **options):
    return DataLoader(TensorDataset(x, labels_of(x) if y is None else y), size, **options)


def by_hand(x, size=32):
    return [(each, labels_of(each)) for each in x.split(size)]


def record(folder, program):
    job = Job()
    with watching(folder, job.model, job.optimizer) as job.run:
        program(job)


FAULTS, LOOK_ALIKES = [], []


def fault(rule, line=None, level="error"):
    return lambda program: FAULTS.append(pytest.param(program, rule, level, line, id=program.__name__))


def look_alike(program):
    LOOK_ALIKES.append(program)


# RepeatedBatch


@fault("RepeatedBatch", "torch.manual_seed(1)")
def seed_reset(job):
    for _ in range(6):
        torch.manual_seed(1)
        job.step(torch.randn(32, FEATURES))


@fault("RepeatedBatch", "torch.manual_seed(1)")
def same_dropout_mask(job):
    for x, y in by_hand(job.x):
        torch.manual_seed(1)
        job.step(x, y)


@fault("RepeatedBatch", "np.random.seed(1)")
def numpy_seed_reset(job):
    for _ in range(6):
        np.random.seed(1)
        job.step(job.x[np.random.randint(320, size=32)])


@fault("RepeatedBatch", "random.seed(1)")
def python_seed_reset(job):
    for _ in range(6):
        random.seed(1)
        job.step(job.x[random.sample(range(320), 32)])


@fault("RepeatedBatch", "torch.randint")
def own_generator_made_anew(job):
    for _ in range(6):
        rows = torch.randint(320, (32,), generator=torch.Generator().manual_seed(1))
        job.step(job.x[rows])


@fault("RepeatedBatch", "torch.randn", "warning")
def same_noise(job):
    for x, y in by_hand(job.x):
        job.step(x + 0.1 * torch.randn(x.shape, generator=torch.Generator().manual_seed(1)), y)


@fault("RepeatedBatch", "next(iter(")
def loader_started_anew(job):
    batches = loader(job.x)
    for _ in range(6):
        job.step(*next(iter(batches)))


@fault("RepeatedBatch", "next(iter(")
def loader_started_anew_once_it_is_spent(job):
    batches = loader(job.x)
    job.epoch(batches)
    for _ in range(30):
        job.step(*next(iter(batches)))


@fault("RepeatedBatch", "self.model(x)")
def stale_variable(job):
    first = job.x[:32].clone()
    for _, y in loader(job.x):
        job.step(first, y)


@fault("RepeatedBatch", "job.x[order[")
def index_that_never_moves(job):
    order, start = torch.randperm(320), 0
    for _ in range(12):
        job.step(job.x[order[start : start + 32]])


@fault("RepeatedBatch", "next(iter(", "warning")
def one_batch_kept(job):
    x, y = next(iter(loader(job.x, shuffle=True)))
    for _ in range(12):
        job.step(x, y)


class Stream(IterableDataset):
    def __init__(self, x, is_split):
        self.x, self.is_split = x, is_split

    def __iter__(self):
        x = self.x[torch.utils.data.get_worker_info().id :: 2] if self.is_split else self.x
        return zip(x, labels_of(x), strict=True)


@fault("RepeatedBatch", "in batches")
def workers_copy_a_stream(job):
    job.epoch(DataLoader(Stream(job.x, False), 32, num_workers=2))


@look_alike
def workers_split_a_stream(job):
    job.epoch(DataLoader(Stream(job.x, True), 32, num_workers=2))


def with_sampler(job, sets_epoch):
    sampler = DistributedSampler(job.data, 2, 0)
    batches = DataLoader(job.data, 8, sampler=sampler)
    held_out = loader(torch.randn(64, FEATURES))
    unset = DataLoader(held_out.dataset, 8, sampler=DistributedSampler(held_out.dataset, 2, 0))
    for epoch in range(2):
        if sets_epoch:
            sampler.set_epoch(epoch)
        job.fit(batches, unset, epochs=1)


@fault("RepeatedBatch", "in batches")
def no_set_epoch(job):
    with_sampler(job, False)


@look_alike
def set_epoch_for_training_alone(job):
    with_sampler(job, True)


@fault("RepeatedBatch", "torch.manual_seed(1)")
def same_shuffle(job):
    batches = loader(job.x, size=16, shuffle=True)
    for _ in range(2):
        torch.manual_seed(1)
        job.epoch(batches)


@look_alike
def full_batch_of_a_split(job):
    for _ in range(36):
        job.step(job.x[:240])
        job.evaluate(by_hand(job.x[240:], 80))


@look_alike
def full_batch_through_a_loader(job):
    job.fit(loader(job.x, size=320), epochs=14)


@look_alike
def two_batches_unshuffled(job):
    job.fit(loader(job.x, size=160), epochs=8)


@look_alike
def shuffled_loader_started_anew(job):
    batches = loader(job.x, shuffle=True)
    for _ in range(12):
        job.step(*next(iter(batches)))


@look_alike
def several_passes_over_each_batch(job):
    for x, y in loader(job.x[:128]):
        for _ in range(10):
            job.step(x, y)


@look_alike
def seed_for_each_step(job):
    for step in range(12):
        torch.manual_seed(step)
        job.step(torch.randn(32, FEATURES))


@look_alike
def fixed_noise_for_samples(job):
    job.model[2].p = 0
    for x, y in by_hand(job.x):
        job.step(x, y)
        torch.manual_seed(1)
        job.evaluate(by_hand(torch.randn(32, FEATURES)))


@look_alike
def seeding_within_fork_rng(job):
    job.model[2].p = 0
    for x, y in by_hand(job.x):
        with torch.random.fork_rng():
            torch.manual_seed(1)
            torch.randn(4)
        job.step(x, y)


@look_alike
def noise_that_is_turned_off(job):
    for _ in range(12):
        job.step(job.x + 0 * torch.randn_like(job.x))


# EvalLeak


@fault("EvalLeak", "self.model(x)")
def overlapping_slices(job):
    job.fit(loader(job.x[:240], shuffle=True), loader(job.x[220:]), epochs=1)


@fault("EvalLeak")
def overlapping_slices_with_no_loader(job):
    job.fit(by_hand(job.x[:240]), by_hand(job.x[220:]))


@fault("EvalLeak")
def overlap_in_full_batch_training(job):
    job.fit(by_hand(job.x[:240], 240), by_hand(job.x[220:], 100), epochs=4)


@fault("EvalLeak")
def a_tenth_of_a_large_set(job):
    x = torch.randn(20_000, FEATURES)
    held_out = torch.cat([x[:200], torch.randn(1800, FEATURES)])[torch.randperm(2000)]
    job.epoch(itertools.islice(loader(x, size=128, shuffle=True), 30))
    job.evaluate(loader(held_out, size=256))


@fault("EvalLeak")
def oversampling_before_the_split(job):
    x = torch.cat([job.x[:200], job.x[200:250].repeat(4, 1)])[torch.randperm(400)]
    job.fit(loader(x[:300], shuffle=True), loader(x[300:]))


@fault("EvalLeak")
def two_random_splits_with_augmentation(job):
    training, validation = random_split(job.data, [256, 64])[0], random_split(job.data, [256, 64])[1]
    noisy = ((x + 0.1 * torch.randn_like(x), y) for x, y in DataLoader(training, 32, shuffle=True))
    job.fit(noisy, DataLoader(validation, 32), epochs=1)


@fault("EvalLeak")
def training_loader_as_validation(job):
    batches = loader(job.x, shuffle=True)
    job.fit(batches, batches, name="val_loss")


@fault("EvalLeak")
def validation_is_a_slice_of_training(job):
    x_val = job.x[-64:]
    job.epoch(by_hand(job.x))
    job.evaluate(by_hand(x_val))


@fault("EvalLeak", level="warning")
def second_loader_of_the_training_set(job):
    job.fit(loader(job.x, shuffle=True), loader(job.x))


@look_alike
def only_the_training_loader_is_scored(job):
    batches = loader(job.x, shuffle=True)
    job.fit(batches, batches)


@look_alike
def training_set_beside_a_validation(job):
    training, validation = (DataLoader(each, 32) for each in random_split(job.data, [256, 64]))
    job.fit(training, training, validation, name="val_loss")


@look_alike
def estimate_of_each_split(job):
    def sampled(x):
        return [(each, labels_of(each)) for each in x[torch.randint(len(x), (6, 32))]]

    for _ in range(4):
        job.fit(sampled(job.x[:160]), sampled(job.x[:160]), sampled(job.x[160:]), epochs=1, name="val_loss")


@look_alike
def accuracy_on_the_training_set_and_a_test_at_the_end(job):
    training = DataLoader(Subset(job.data, range(256)), 64)
    job.fit(training, training, epochs=5)
    job.evaluate(DataLoader(Subset(job.data, range(256, 320)), 32))


@look_alike
def transductive(job):
    job.fit(by_hand(job.x, 320), by_hand(job.x, 320), epochs=12, name="val_loss")


@look_alike
def transductive_with_more_nodes_than_are_read(job):
    graph = by_hand(torch.randn(2708, FEATURES), 2708)
    job.fit(graph, graph, epochs=12, name="val_loss")


@look_alike
def few_natural_duplicates(job):
    job.fit(loader(job.x[:200], shuffle=True), loader(job.x[197:]))


@look_alike
def task_with_few_cases(job):
    def cases(count):
        return loader(F.pad(torch.randint(2, (count, 8)).float(), (0, FEATURES - 8)))

    job.fit(cases(320), cases(128))


@look_alike
def targets_from_a_replay_buffer(job):
    for _ in range(12):
        job.evaluate(by_hand(job.x[torch.randint(320, (32,))]))
        job.step(job.x[torch.randint(320, (32,))])


# InputMismatch


def with_inputs(job, of_training, of_validation):
    pixels = torch.rand(384, FEATURES)
    job.fit(loader(of_training(pixels[:320])), loader(of_validation(pixels[320:])), epochs=1)


@fault("InputMismatch", "self.model(x)")
def validation_is_not_normalised(job):
    with_inputs(job, lambda x: (x - 0.5) / 0.5, lambda x: x)


@fault("InputMismatch")
def training_is_not_normalised(job):
    with_inputs(job, lambda x: x, lambda x: (x - 0.5) / 0.29)


@fault("InputMismatch")
def validation_is_in_bytes(job):
    with_inputs(job, lambda x: x, lambda x: x * 255)


@fault("InputMismatch")
def validation_is_not_standardised(job):
    with_inputs(job, lambda x: (x - 0.5) / 0.29, lambda x: 50 + 4 * x)


@look_alike
def strong_noise_in_training(job):
    with_inputs(job, lambda x: x + 0.8 * torch.randn_like(x), lambda x: x)


@look_alike
def masking_in_training(job):
    with_inputs(job, lambda x: x * (torch.rand_like(x) > 0.75), lambda x: x)


@look_alike
def dummy_input_for_export(job):
    job.fit(loader(torch.rand(320, FEATURES)), by_hand(torch.randn(1, FEATURES)), epochs=1)


# UnshuffledLabels


@fault("UnshuffledLabels", "in batches")
def sorted_by_class(job):
    job.epoch(loader(job.x[job.y.argsort()], size=16))


@fault("UnshuffledLabels")
def two_large_classes(job):
    y = (torch.arange(320) >= 160).float()[:, None]
    for x, labels in zip(job.x.split(8), y.split(8), strict=True):
        job.step(x, labels, lambda out, y: F.binary_cross_entropy_with_logits(out[:, :1], y))


@look_alike
def rare_class(job):
    job.epoch(loader(job.x, (torch.arange(320) % 100 == 50).long(), size=8))


@look_alike
def sorted_in_batches_of_one(job):
    job.epoch(loader(job.x[job.y.argsort()][::16], size=1))


@look_alike
def real_and_fake_in_turn(job):
    for step, x in enumerate(job.x.split(16)):
        job.step(
            x,
            torch.full((16,), step % 2 * 1.0),
            lambda out, y: F.binary_cross_entropy(out[:, 0].sigmoid(), y),
        )


# LossAtChance


def for_long(job, targets_of, criterion=F.cross_entropy, steps=100):
    for _ in range(steps):
        x = torch.randn(64, FEATURES)
        job.step(x, targets_of(x), criterion)


@fault("LossAtChance", level="warning")
def labels_shuffled_apart(job):
    for_long(job, lambda x: labels_of(x)[torch.randperm(64)])


@fault("LossAtChance", level="warning")
def uneven_labels_shuffled_apart(job):
    for_long(job, lambda x: (x[torch.randperm(64), 0] > 1).long(), steps=160)  # for it to level off


@fault("LossAtChance", level="warning")
def targets_shuffled_apart(job):
    for_long(job, lambda x: 2 + x[torch.randperm(64), :3], F.mse_loss)


@look_alike
def noisy_labels(job):
    for_long(job, lambda x: labels_of(x + 1.5 * torch.randn_like(x)))


@look_alike
def class_too_rare_to_count(job):
    job.optimizer.param_groups[0]["lr"] = 1
    x = torch.randn(3200, FEATURES)
    job.epoch(loader(x, (torch.arange(3200) % 100 == 20).long(), size=16))


@look_alike
def short_run_at_chance(job):
    for_long(job, lambda x: torch.randint(3, (64,)), steps=40)


@pytest.mark.parametrize(("program", "rule", "level", "line"), FAULTS)
def test_a_fault_leads_the_report(tmp_path, program, rule, level, line):
    record(tmp_path, program)
    assert_leads(tmp_path, rule, level, line)


@pytest.mark.parametrize("program", LOOK_ALIKES)
def test_a_look_alike_is_quiet(tmp_path, capfd, program):
    record(tmp_path, program)
    assert not RULES.intersection(announced_rules(tmp_path)), fired(tmp_path)
    log = capfd.readouterr().err
    assert not [each for each in RULES if each in log]


def test_observing_changes_no_bits(tmp_path):
    def program(job):
        for seed in range(4):
            torch.manual_seed(seed)
            job.fit(loader(job.x[:96], shuffle=True), loader(job.x[96:]), epochs=1)
        states.append([torch.get_rng_state(), *job.model.parameters()])

    states = []
    program(Job())
    record(tmp_path, program)
    assert all(itertools.starmap(torch.equal, zip(*states, strict=True)))


@pytest.mark.parametrize(
    ("is_wrapped", "is_split", "is_fault"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_ranks_share_their_data_only_without_a_data_parallel_wrapper(
    tmp_path, is_wrapped, is_split, is_fault
):
    for rank in (1, 0):
        torch.distributed.init_process_group("fake", rank=rank, world_size=2, store=FakeStore())
        try:
            job = Job()
            if is_wrapped:
                with mock.patch("torch.nn.parallel.distributed._verify_param_shape_across_processes"):
                    job.model = nn.parallel.DistributedDataParallel(job.model)
                job.model.require_backward_grad_sync = False  # the ranks run one after the other
            with watching(tmp_path, job.model, job.optimizer):
                job.epoch(loader(job.x[rank::2] if is_split else job.x[:160]))
        finally:
            torch.distributed.destroy_process_group()
    found = [each["findings"][0]["message"] for each in fired(tmp_path) if each["rule"] == "RepeatedBatch"]
    assert ["the same as on worker_1" in each for each in found] == [True] * is_fault


def test_a_short_run_at_chance_is_told_when_it_ends(tmp_path, capfd):
    record(tmp_path, lambda job: for_long(job, lambda x: torch.randint(3, (64,))))
    assert "Warning: LossAtChance" in capfd.readouterr().err
