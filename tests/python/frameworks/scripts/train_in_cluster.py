"""One process of a cluster with a parameter server, which serves until its standard input ends."""

import json
import os
import sys

import tensorflow.compat.v1 as tf

import trialscope.tensorflow as smd

tf.disable_eager_execution()
config = json.loads(os.environ["TF_CONFIG"])
kind, cluster = config["task"]["type"], tf.train.ClusterSpec(config["cluster"])
every_step = smd.SaveConfig(save_interval=1)
hooks = [
    smd.SessionHook(
        f"{sys.argv[1]}/{included}",
        include_workers=included,
        include_collections=["weights"],
        save_config=every_step,
        on_error="raise",
    )
    for included in ("one", "all")
]
settings = tf.ConfigProto(device_filters=["/job:ps", f"/job:{kind}"])
server = tf.train.Server(cluster, kind, 0, config=settings)
if kind == "ps":
    sys.stdin.read()
    sys.exit()

with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=f"/job:{kind}/task:0")):
    loss = tf.square(tf.Variable(3.0, name="w"), name="loss")
    tf.losses.add_loss(loss)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
creator = tf.train.ChiefSessionCreator if kind == "chief" else tf.train.WorkerSessionCreator
scaffold = tf.train.Scaffold().finalize()
if kind != "chief":  # or it would sleep for 30 seconds before it looked again
    tf.train.SessionManager(ready_op=scaffold.ready_op, recovery_wait_secs=0.2).wait_for_session(
        server.target, settings
    ).close()
with tf.train.MonitoredSession(creator(scaffold, server.target, settings), hooks) as session:
    print(json.dumps([float(session.run([loss, step])[0]) for _ in range(3)]))
