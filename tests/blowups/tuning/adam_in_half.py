"""In float16, Adam's eps and the squares of small gradients round to 0, so its first update divides by 0.

https://github.com/afiaka87/glide-finetune/issues/5
"""

import torch
from torch import nn
from torch.nn import functional as F


def train(tool):
    denoiser = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 3, 3, padding=1)
    ).half()
    optimizer = torch.optim.Adam(denoiser.parameters(), lr=1e-4)
    with tool(denoiser, optimizer):
        for images in torch.rand(4, 2, 3, 8, 8).half():
            noise = torch.randn_like(images)
            loss = F.mse_loss(denoiser(0.8 * images + 0.6 * noise).float(), noise.float())
            loss.backward()
            optimizer.step()  # origin: update, step or addcdiv
            optimizer.zero_grad()
