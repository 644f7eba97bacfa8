"""Steps per second of DVAGMM's KDDCUP network: Oddrow's public `fit` beside the same network in PyTorch.

Both use a GPU if they find one.
"""

import argparse
import math
import time
from itertools import pairwise

import numpy as np
import torch
from common import print_table
from torch import nn

from oddrow import DVAGMM

ROWS, WIDTH, BATCH = 100_000, 118, 1024
ROUNDS = 5  # the contestants take turns, so that a busy spell of the machine slows all alike


def perceptron(*sizes):
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


class TorchDvagmm(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = perceptron(WIDTH, 60, 30, 10, 2), perceptron(1, 10, 30, 60, WIDTH)
        self.estimation = nn.Sequential(nn.Linear(3, 10), nn.Tanh(), nn.Dropout(0.5), nn.Linear(10, 4))

    def forward(self, rows):
        mean, log_variance = self.encoder(rows).chunk(2, dim=1)
        code = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        rebuilt = self.decoder(code)
        distance = (rows - rebuilt).norm(dim=1, keepdim=True)
        z = torch.cat([code, torch.cosine_similarity(rows, rebuilt)[:, None], distance], dim=1)
        memberships = self.estimation(z).softmax(dim=1)
        shares = (memberships / memberships.sum(dim=0)).T
        centred = z.T - (shares @ z)[:, :, None]
        covariances = (centred * shares[:, None]) @ centred.mT + 1e-6 * torch.eye(3, device=z.device)
        factors = torch.linalg.cholesky(covariances)
        squares = torch.linalg.solve_triangular(factors, centred, upper=False).square().sum(dim=1)
        log_volumes = factors.diagonal(dim1=1, dim2=2).log().sum(dim=1) + 1.5 * math.log(2 * math.pi)
        energy = -((memberships.mean(dim=0).log() - log_volumes)[:, None] - squares / 2).logsumexp(dim=0)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance) / 2
        penalty = covariances.diagonal(dim1=1, dim2=2).reciprocal().sum()
        return distance.square().mean() + divergence.mean() + 0.1 * energy.mean() + 0.005 * penalty


def torch_trainer(rows, compiled):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network, table = TorchDvagmm().to(device), torch.from_numpy(rows).to(device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    loss_of = torch.compile(network) if compiled else network

    def train(epochs):
        batches = torch.randint(len(rows), (epochs * len(rows) // BATCH, BATCH), device=device)
        for batch in batches:
            optimiser.zero_grad()
            loss = loss_of(table[batch])
            loss.backward()
            optimiser.step()
        assert math.isfinite(loss.item())
        return len(batches)

    return train


def oddrow_trainer(rows):
    def train(epochs):
        return DVAGMM(epochs=epochs, batch_size=BATCH, learning_rate=1e-4, assume_clean=True).fit(rows).n_steps_

    return train


def timed(train, epochs):
    """Steps and seconds."""
    start = time.perf_counter()
    return np.array([train(epochs), time.perf_counter() - start])


def rates(train, epochs):
    """Steps per second of a whole run, and of its further epochs: `fit` also reads, checks and calibrates once."""
    short, long = timed(train, 1), timed(train, epochs)
    return np.divide(*long), np.divide(*(long - short))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=38, help="the default is as many as DVAGMM() takes here")
    epochs = parser.parse_args().epochs
    rows = np.random.default_rng(0).standard_normal((ROWS, WIDTH), np.float32)
    trainers = {
        "Oddrow": oddrow_trainer(rows),
        "PyTorch, eager": torch_trainer(rows, compiled=False),
        "torch.compile": torch_trainer(rows, compiled=True),
    }
    start_up = [timed(train, 1)[1] for train in trainers.values()]
    usual = np.median([[rates(train, epochs) for train in trainers.values()] for _ in range(ROUNDS)], axis=0)
    print_table(
        ("trainer", "first epoch, with compilation", "steps/s, whole run", "lead", "steps/s, further epochs", "lead"),
        [
            (name, f"{first:.1f} s", f"{whole:,.0f}", f"{lead[0]:.1f}x", f"{further:,.0f}", f"{lead[1]:.1f}x")
            for name, first, (whole, further), lead in zip(trainers, start_up, usual, usual[0] / usual, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
