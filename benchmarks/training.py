"""Steps per second of DVAGMM's KDDCUP network: Oddrow's loop beside the same network in PyTorch."""

import argparse
import math
import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from oddrow.maths.params import single_precision
from oddrow.methods.dvagmm import Dvagmm
from oddrow.methods.networks import loop
from oddrow.methods.scaling import InputKinds

WIDTH, BATCH = 118, 1024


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

    def train(steps):
        for batch in torch.randint(len(rows), (steps, BATCH), device=device):
            optimiser.zero_grad()
            loss = loss_of(table[batch])
            loss.backward()
            optimiser.step()
        return loss.item()

    return train


def oddrow_trainer(rows, rng):
    network = Dvagmm().sized_for(*rows.shape)
    params = single_precision(network.init(rng, InputKinds(np.zeros(WIDTH, bool), np.zeros((WIDTH, 0)))))
    feed = loop.feed(network, rows, rows[:0], BATCH, rng)
    return lambda steps: loop.train(network, params, network.stages()[0], feed, steps, 1e-4, lambda *_: None)


def seconds(train, steps):
    start = time.perf_counter()
    train(steps)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((100_000, WIDTH), np.float32)
    trainers = {
        "Oddrow": oddrow_trainer(rows, rng),
        "PyTorch, eager": torch_trainer(rows, compiled=False),
        "torch.compile": torch_trainer(rows, compiled=True),
    }
    start_up = {name: seconds(train, 3) for name, train in trainers.items()}
    rounds = [{name: steps / seconds(train, steps) for name, train in trainers.items()} for _ in range(5)]
    rates = {name: np.median([one[name] for one in rounds]) for name in trainers}
    print("| trainer | first steps, with compilation | steps/s | Oddrow's lead |\n|---|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {start_up[name]:.1f} s | {rate:,.0f} | {rates['Oddrow'] / rate:.2f}x |")


if __name__ == "__main__":
    main()
