"""measure_upload.py BLOCKS STEPS_PER_SECOND SECONDS: what a watched run sends to AWS_ENDPOINT_URL.

The model has that many blocks of Linear, LayerNorm and ReLU. The figures leave out opening and closing.
"""

import collections
import os
import sys
import time
import uuid

import torch
from proxy import Proxy

import trialscope
from trialscope._stores.s3 import S3Store

blocks, rate, seconds = map(int, sys.argv[1:])
proxy = Proxy(os.environ["AWS_ENDPOINT_URL"])
os.environ["AWS_ENDPOINT_URL"] = proxy.address
address = f"s3://trials/{uuid.uuid4().hex}"
torch.manual_seed(0)
model = torch.nn.Sequential(
    *(
        part
        for _ in range(blocks)
        for part in (torch.nn.Linear(32, 32), torch.nn.LayerNorm(32), torch.nn.ReLU())
    )
)
optimizer = torch.optim.Adam(model.parameters())
with trialscope.watch(model, address, optimizer=optimizer, every=1) as run:
    start = time.monotonic()
    for step in range(rate * seconds):
        optimizer.zero_grad()
        (loss := torch.nn.functional.mse_loss(model(torch.randn(16, 32)), torch.rand(16, 32))).backward()
        optimizer.step()
        run.log(loss=loss)
        time.sleep(max(0, start + (step + 1) / rate - time.monotonic()))
    hours = (time.monotonic() - start) / 3600
    sent, requests = proxy.bytes_put(), collections.Counter(method for method, *_ in proxy.seen)
store = S3Store(address)
kept = sum(map(store.size, store.each_under("")))
print(f"{address}: {len(trialscope.create_trial(address).tensor_names())} tensors, {hours * 3600:.0f} s")
print(
    f"An hour: {sent / hours / 1e6:.0f} MB put, {kept / hours / 1e6:.0f} MB kept ({sent / kept:.1f} times),",
    end=" ",
)
print(", ".join(f"{count / hours:.0f} {method}" for method, count in sorted(requests.items())))
