"""`watch` and a hook on a mounted bucket. tests/python/core has the rest."""

from cluster import Cluster, losses
from support import assert_sound, script

from trialscope import create_trial

SOURCE = """
    import os, sys, torch, trialscope, trialscope.pytorch as smd

    def train(steps, log=lambda **_: None):
        for _ in range(steps):
            optimizer.zero_grad()
            (loss := model(torch.ones(2, 4)).sum()).backward()
            optimizer.step()
            log(loss=loss)

    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for name, more in [("writable", ""), ("default", " overwrite delete")]:
        os.environ["DISK_FORBIDS"] += more
        for resume in (False, True):
            options = dict(optimizer=optimizer, resume=resume, stop_on="ExplodingTensor", on_error="raise")
            with trialscope.watch(model, f"bucket/{name}", **options) as run:
                train(3, run.log)
            print(os.path.basename(run.out_dir))
    config = smd.SaveConfig(save_interval=1)
    hook = smd.Hook("bucket/hooked", export_tensorboard=True, save_config=config, save_all=True)
    hook.register_module(model)
    hook.save_scalar("rate", 0.1)
    os.chdir("/")
    train(3)
"""


def test_watch_and_a_hook_record_on_mountpoint(tmp_path):
    bucket, spool = tmp_path / "bucket", tmp_path / "spool"
    with Cluster(bucket, DISK_FORBIDS="rename append seek link", TRIALSCOPE_SPOOL=spool) as cluster:
        done = cluster.run("node1", *script(tmp_path, SOURCE), cwd=tmp_path)
    assert done.stdout.split() == ["writable", "writable", "default", "default-resumed"]
    assert "bucket/writable" not in done.stderr and "--allow-overwrite" in done.stderr
    assert len(losses(bucket / "writable")) == 6
    assert [create_trial(bucket / each).steps() for each in ("default", "default-resumed")] == [
        [0, 1, 2],
        [3, 4, 5],
    ]
    hooked = create_trial(bucket / "hooked")
    assert hooked.loaded_all_steps and hooked.tensor("Linear_weight").value(2).shape == (1, 4)
    assert any(bucket.glob("hooked/tensorboard/*/events.out.*")) and list(spool.iterdir()) == []
    assert_sound(bucket / "hooked")
