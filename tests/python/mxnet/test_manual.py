import mxnet as mx
from manual import run, samples

from trialscope import create_trial


def test_the_manuals_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (sample,) = samples("docs/guides/mxnet.md")
    net, criterion = mx.gluon.nn.Dense(1, in_units=2), mx.gluon.loss.L2Loss()
    net.initialize()
    with run(sample, net=net, criterion=criterion)["hook"]:
        with mx.autograd.record():
            loss = criterion(net(mx.nd.ones((3, 2))), mx.nd.ones((3, 1)))
        loss.backward()
    assert create_trial("runs/a").tensor_names(collection="gradients")
