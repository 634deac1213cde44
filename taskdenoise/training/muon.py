"""Muon (Jordan et al. 2024) for filter banks. torch's own takes only matrices, and is missing from torch 2.2."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal, so that weak directions learn as fast as strong ones."""

    def __init__(
        self, filters: Iterable[Tensor], lr: float | Tensor, momentum: float = 0.95, decay: float = 0.01
    ) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in (p for p in group["params"] if p.grad is not None):
                alike[weight.shape].append(weight)
            kept = 1 - group["lr"] * group["decay"]
            for weights in alike.values():  # together, as a GPU spends its time on starting small operations
                directions = []
                for weight in weights:
                    velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                    velocity.lerp_(weight.grad, 1 - group["momentum"])
                    directions.append(weight.grad.lerp(velocity, group["momentum"]))
                changes = _orthogonalised(torch.stack(directions).flatten(2)) * group["lr"]
                for weight, change in zip(weights, changes, strict=True):
                    weight.mul_(kept).sub_(change.reshape(weight.shape))


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=3.4445)
    return matrices
