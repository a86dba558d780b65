"""Records a small Gluon regression.

python mxnet_gluon.py runs/gluon && trialscope view runs/gluon
"""

import sys

import mxnet as mx
from mxnet import autograd, gluon

import trialscope.mxnet as smd


def main(folder):
    mx.random.seed(0)
    net, criterion = gluon.nn.HybridSequential(), gluon.loss.L2Loss()
    net.add(gluon.nn.Dense(16, activation="tanh"), gluon.nn.Dense(1))
    net.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})
    with smd.Hook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=5)) as hook:
        hook.register_block(net)
        hook.register_block(criterion)
        for _ in range(100):
            inputs = mx.nd.random.normal(shape=(32, 4))
            with autograd.record():
                loss = criterion(net(inputs), inputs.sum(axis=1))
            loss.backward()
            trainer.step(len(inputs))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/mxnet")
