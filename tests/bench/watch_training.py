"""Trains a real model under `watch`: watch_training.py MODEL FOLDER STEPS"""

import sys

from models import Training

import trialscope

name, folder, steps = sys.argv[1:]
training = Training(name)
with trialscope.watch(training.model, folder, optimizer=training.optimizer) as run:
    training.after_step = lambda loss: run.log(loss=loss)
    for _ in range(int(steps)):
        training.step(*next(training.batches))
