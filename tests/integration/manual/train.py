"""The sound run that the manual's samples read: train.py FOLDER"""

import sys

import torch

import trialscope


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.relu, self.fc2 = torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2)

    def forward(self, inputs):
        return self.fc2(self.relu(self.fc1(inputs)))


torch.manual_seed(0)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
with trialscope.watch(model, sys.argv[1], optimizer=optimizer) as run:
    for step in range(120):
        model.train(step % 20 < 19)
        inputs = torch.randn(128, 4)
        labels = (inputs[:, 0] > 0).long()
        logits = model(inputs)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        if model.training:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        run.log(loss=loss, accuracy=(logits.argmax(1) == labels).float().mean())
