import torch
from torch.nn import functional as F

from taskdenoise.ct.paper_networks import SigmaCnn


def test_the_sigma_cnn_is_equations_3_to_6():
    torch.manual_seed(0)
    network, sigma, hu = SigmaCnn(width=3), 1.7, 100 * torch.randn(1, 2, 12, 12)
    for parameter in network.parameters():
        parameter.data = 0.3 * torch.randn_like(parameter)

    def gate(module):
        return torch.sigmoid(module.slope * sigma + module.offset)[:, None, None]

    mu = [hu / 200]
    for k in range(1, 11):
        layer = network.layers[k - 1]
        primed = gate(network.gains[k - 1]) * F.conv2d(mu[-1], layer.weight, layer.bias, padding=2) + gate(
            network.offsets[k - 1]
        )
        if k in (6, 8):
            primed = primed + gate(network.shortcuts[str(k)]) * mu[10 - k]
        mu.append(F.relu(primed if k < 10 else primed + (hu[:, 1:] + 4000) / 200))
    torch.testing.assert_close(network(hu, torch.tensor([sigma])), 200 * mu[-1] - 4000, atol=0.01, rtol=1e-5)
