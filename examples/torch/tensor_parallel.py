"""Runs a small tensor-parallel Llama with NCCL and with commroof's fused kernel, and compares the logits.

usage: torchrun --standalone --nproc-per-node gpu examples/torch/tensor_parallel.py
"""

import os
import sys
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch.nn import functional

import commroof.torch

LAYERS, HIDDEN, HEAD, MLP_PER_RANK, VOCABULARY, TOKENS, EPS = 4, 1024, 64, 512, 4096, 24, 1e-5

# Takes this rank's part of a layer's output, the residual and the norm's weight. Returns the next two inputs.
AddAndNorm = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def with_nccl(part: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    dist.all_reduce(part)
    residual = residual + part
    return functional.rms_norm(residual, weight.shape, weight, EPS), residual


def with_commroof(comm: commroof.torch.Communicator) -> AddAndNorm:
    def add_and_norm(
        part: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not comm.supports_rmsnorm(part, residual, weight):
            return with_nccl(part, residual, weight)
        return comm.all_reduce_rmsnorm(part, residual, weight, EPS)

    return add_and_norm


def logits(add_and_norm: AddAndNorm, dtype: torch.dtype) -> torch.Tensor:
    """Each rank has two attention heads and a slice of each MLP. The weights are random, and the same each time."""
    shared = torch.Generator("cuda").manual_seed(0)
    own = torch.Generator("cuda").manual_seed(1 + dist.get_rank())

    def random(generator: torch.Generator, rows: int, columns: int) -> torch.Tensor:
        values: torch.Tensor = torch.randn(rows, columns, generator=generator, device="cuda") / columns**0.5
        return values.bfloat16().to(dtype)

    x = residual = random(shared, TOKENS, HIDDEN) * 32
    for _ in range(LAYERS):
        qkv = functional.linear(x, random(own, 6 * HEAD, HIDDEN)).view(TOKENS, 3, 2, HEAD).permute(1, 2, 0, 3)
        attended = functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], is_causal=True)
        part = functional.linear(attended.transpose(0, 1).reshape(TOKENS, -1), random(own, HIDDEN, 2 * HEAD))
        x, residual = add_and_norm(part, residual, random(shared, 1, HIDDEN)[0] * 32)
        gate, value = functional.linear(x, random(own, 2 * MLP_PER_RANK, HIDDEN)).chunk(2, -1)
        part = functional.linear(functional.silu(gate) * value, random(own, HIDDEN, MLP_PER_RANK))
        x, residual = add_and_norm(part, residual, random(shared, 1, HIDDEN)[0] * 32)
    return functional.linear(x, random(shared, VOCABULARY, HIDDEN)).float()


def main() -> int:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group("nccl")
    with commroof.torch.Communicator() as comm, torch.inference_mode():
        exact = logits(with_nccl, torch.float32)
        of_nccl = logits(with_nccl, torch.bfloat16)
        of_commroof = logits(with_commroof(comm), torch.bfloat16)
    nccl_error, own_error, difference = (
        float((one - other).norm() / exact.norm())
        for one, other in ((of_nccl, exact), (of_commroof, exact), (of_commroof, of_nccl))
    )
    agrees = own_error <= 1.25 * nccl_error
    if dist.get_rank() == 0:
        print(
            f"The logits {'agree within rounding' if agrees else 'DO NOT AGREE'}: in bfloat16 they differ by "
            f"{difference:.2%}. Against float32, NCCL's are off by {nccl_error:.2%} and commroof's by {own_error:.2%}."
        )
    dist.destroy_process_group()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
