"""Faster linear layers on x86 processors, with the same results.

A step reads every weight for only a few rows. So weights that were published in 16 bits are kept in
16, laid out once for FBGEMM's kernel, which still multiplies and adds in 32.
"""

from functools import partial

import torch
from torch.nn import Linear

SAME_INPUT = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


class Packed:
    """Layers that read the same input, as one product: the first to be called computes it for all."""

    def __init__(self, layers: list[Linear]) -> None:
        biases = [layer.bias for layer in layers if layer.bias is not None]
        weight = torch.cat([layer.weight for layer in layers])
        self.weights = torch.ops.quantized.linear_prepack_fp16(weight, torch.cat(biases) if biases else None)
        self.sizes = [layer.out_features for layer in layers]
        self.inputs: torch.Tensor | None = None
        for place, layer in enumerate(layers):
            layer.forward = partial(self.part, place) if len(layers) > 1 else self.whole

    def whole(self, inputs: torch.Tensor) -> torch.Tensor:
        # `_op` skips a search of the arguments that takes a twentieth of the call.
        return torch.ops.quantized.linear_dynamic_fp16._op(inputs, self.weights)

    def part(self, place: int, inputs: torch.Tensor) -> torch.Tensor:
        if inputs is not self.inputs:
            self.inputs, self.outputs = inputs, self.whole(inputs).split_with_sizes(self.sizes, -1)
        return self.outputs[place]


@torch.no_grad()
def pack(network: torch.nn.Module) -> None:
    vectorised = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not vectorised or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return
    for module in network.modules():
        layers = {name: layer for name, layer in module.named_children() if _loses_nothing(layer)}
        for names in SAME_INPUT:
            if layers.keys() >= set(names) and len({layers[name].bias is None for name in names}) == 1:
                Packed([layers.pop(name) for name in names])
        for layer in layers.values():
            Packed([layer])


def _loses_nothing(layer: torch.nn.Module) -> bool:
    if type(layer) is not Linear or not layer.weight.is_cpu or layer.weight.dtype != torch.float32:
        return False
    # Half of float16's smallest step: all that a bfloat16 number within its range can lose.
    return bool((layer.weight.half().float() - layer.weight).abs().max() <= 2**-25)
