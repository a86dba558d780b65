"""Sweeps as people write them with a SummaryWriter, be it PyTorch's or tensorboardX's."""

import numpy as np

STEPS = 60
RATES = {"slow": 0.02, "fast": 0.05, "blown": 1e6, "memorised": 0.03}


def train(lr, examples=400):
    """A linear model. Gives each step's losses in training and in validation."""
    random = np.random.default_rng(0)
    inputs = random.normal(size=(examples + 200, 20)).astype("float32")
    noise = 0.3 if examples > 20 else 20
    targets = inputs.sum(1) + noise * random.normal(size=len(inputs)).astype("float32") * (
        np.arange(len(inputs)) < examples
    )
    weights = np.zeros(20, "float32")
    for _ in range(STEPS):
        with np.errstate(all="ignore"):
            errors = inputs @ weights - targets
            weights -= lr * 2 * errors[:examples] @ inputs[:examples] / examples
            losses = float(np.mean(errors[:examples] ** 2)), float(np.mean(errors[examples:] ** 2))
        yield losses


def write_sweep(writer_class, folder):
    """The chart's title is that of PyTorch's tutorial, and the results have tags that the curves have too."""
    for name, lr in RATES.items():
        with writer_class(str(folder / name)) as writer:
            for step, (trained, validated) in enumerate(train(lr, 20 if name == "memorised" else 400)):
                lines = {"Training": trained, "Validation": validated}
                writer.add_scalars("Training vs. Validation Loss", lines, step)
                writer.add_scalars("rates/by_group", {"head": lr, "body/0": lr / 10}, step)
                writer.add_scalar("score", 1 / (1 + step), step)
            writer.add_hparams(
                {"lr": lr, "name": name}, {"loss": trained, "val_loss": validated, "score": 0.5}
            )


def write_results_in_place(writer_class, folder):
    """The name "." is the usual way to have one row in TensorBoard. It makes tensorboardX lose its file."""
    for name, step in [("at_zero", None), ("at_the_end", STEPS)]:
        with writer_class(str(folder / name)) as writer:
            for at, (trained, validated) in enumerate(train(0.05)):
                writer.add_scalar("loss", trained, at)
                writer.add_scalar("val_loss", validated, at)
            writer.flush()
            writer.add_hparams(
                {"lr": 0.05}, {"loss": trained, "val_loss": validated}, run_name=".", global_step=step
            )


def write_search(writer_class, folder):
    """One writer for many trainings, as in PyTorch's manual."""
    with writer_class(str(folder)) as writer:
        for at in range(5):
            writer.add_hparams({"lr": 0.1 * at, "bsize": at}, {"hparam/accuracy": 10 * at, "hparam/loss": at})


def write_rerun(writer_class, folder):
    """A job that goes back to its checkpoint at step 20, and reports its results at every tenth step."""
    for suffix, first, end in [(".0", 0, 30), (".1", 20, 40)]:
        with writer_class(str(folder), filename_suffix=suffix) as writer:
            for step in range(first, end):
                writer.add_scalar("lr", first, step)
                writer.add_scalars("loss", {"train": first, "val": first}, step)
                writer.add_scalars("accuracy", {"top1": first}, step)
                if step % 10 == 9:
                    writer.add_hparams({"lr": 0.1}, {"best": step}, global_step=step)


def write_all(writer_class, folder):
    for write in (write_sweep, write_search, write_rerun):
        write(writer_class, folder / write.__name__.removeprefix("write_"))
