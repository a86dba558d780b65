"""scikit-learn's 8 by 8 digits, and batches of them."""

import functools

import torch
from sklearn.datasets import load_digits


@functools.cache
def pixels():
    """Grey levels from 0 to 255, and labels."""
    images, labels = load_digits(return_X_y=True)
    return torch.tensor(images, dtype=torch.float32) * (255 / 16), torch.tensor(labels)


def normalised():
    images, labels = pixels()
    return (images - images.mean()) / images.std(), labels


def split(count):
    """So many to train on, and the rest."""
    images, labels = normalised()
    order = torch.randperm(len(labels))
    return [(images[part], labels[part]) for part in (order[:count], order[count:])]


def batches(data, size, weights=None):
    """Without end, and with replacement."""
    inputs, labels = data
    weights = torch.ones(len(labels)) if weights is None else weights
    while True:
        chosen = torch.multinomial(weights, size, replacement=True)
        yield inputs[chosen], labels[chosen]
