"""Several small MLPs of one shape, run as one."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

NORM_EPS = 1e-5


class Ensemble(nn.Module):
    """Each hidden layer is Linear, LayerNorm and ReLU. Inputs are (batch, features); outputs have the member first."""

    weight_0: nn.Parameter

    def __init__(self, members: int, sizes: Sequence[int], last_gain: float = 1.0) -> None:
        super().__init__()
        self.members = members
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            bound = (last_gain if index == len(sizes) - 2 else 1) / math.sqrt(inputs)
            weight = torch.empty(members, inputs, outputs).uniform_(-bound, bound)
            self.register_parameter(f"weight_{index}", nn.Parameter(weight))
            self.register_parameter(f"bias_{index}", nn.Parameter(torch.zeros(members * outputs)))

    def forward(self, inputs: Tensor) -> Tensor:
        params = list(self.parameters())
        values = inputs.expand(self.members, -1, -1)
        for index, (weight, bias) in enumerate(zip(params[::2], params[1::2], strict=True)):
            if index:
                values = nn.functional.layer_norm(values, [int(weight.shape[1])], eps=NORM_EPS).relu()
            values = values @ weight + bias.view(self.members, 1, -1)
        return values
