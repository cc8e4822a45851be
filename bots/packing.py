"""Faster linear layers on x86 processors, with the same results."""

from functools import partial

import torch


def pack(network: torch.nn.Module) -> None:
    """Store in 16 bits the weights that were published in 16 bits, and go on computing in 32.

    A step reads every weight for a few rows, so halving the bytes and laying them out for FBGEMM's
    kernel once nearly halves its time.
    """
    if (
        torch.backends.quantized.engine not in ("x86", "fbgemm")
        or torch.backends.cpu.get_cpu_capability() == "DEFAULT"
    ):
        return
    for layer in network.modules():
        if (
            type(layer) is not torch.nn.Linear
            or not layer.weight.is_cpu
            or layer.weight.dtype != torch.float32
        ):
            continue
        weight = layer.weight.detach()
        # Half of float16's smallest step: all that a bfloat16 number in its range can lose.
        if (weight.half().float() - weight).abs().max() <= 2**-25:
            packed = torch.ops.quantized.linear_prepack_fp16(weight, layer.bias)
            layer.forward = partial(torch.ops.quantized.linear_dynamic_fp16.default, W_prepack=packed)
