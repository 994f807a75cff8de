"""Prints the least milliseconds of a PyTorch training step whose kernels are all small."""

import time

import torch

layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
model = torch.nn.Sequential(torch.nn.TransformerEncoder(layer, 4), torch.nn.Linear(64, 10)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
inputs = torch.randn(8, 16, 64, device="cuda")
labels = torch.randint(10, (8 * 16,), device="cuda")


def step() -> float:
    start = time.perf_counter()
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(inputs).flatten(0, 1), labels)
    loss.backward()
    optimizer.step()
    loss.item()
    return (time.perf_counter() - start) * 1000


print("pytorch_step", min(step() for _ in range(200)))
