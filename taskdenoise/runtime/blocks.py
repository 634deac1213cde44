"""The building block that the CT and MRI networks share."""

from torch import Tensor, nn
from torch.nn import functional as F


class Pointwise(nn.Conv2d):
    """A 1 x 1 convolution as a matrix product, which on one CPU thread is much the faster."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


class Block(nn.Module):
    """Looks round each pixel, then fades its features and adds to them. The fading is what shrinkage needs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(width, width, 3, padding=1)
        self.add = Pointwise(width, width, bias=False)
        self.keep = Pointwise(width, width)
        nn.init.constant_(self.get_parameter("keep.bias"), 2.0)

    def forward(self, features: Tensor) -> Tensor:
        seen = self.look(features).relu_()
        added: Tensor = self.add(seen)
        return added.addcmul_(features, self.keep(seen).sigmoid_())
