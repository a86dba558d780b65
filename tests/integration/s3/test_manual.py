import torch
from manual import run, samples

import trialscope
import trialscope.pytorch as smd


def test_the_manuals_sample(address):
    (sample,) = samples("docs/guides/s3.md")
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    sample = sample.replace("s3://bucket", address).replace(
        "...", "model(torch.ones(2)).backward(), optimizer.step()"
    )
    left = run(sample, trialscope=trialscope, smd=smd, torch=torch, model=model, optimizer=optimizer)
    left["hook"].close()
    assert left["trial"].steps() == [0]
