"""The PyTorch package on a real GPU. tests/gpu/pytorch_test.cpp starts it with torchrun, a process for each rank."""

import gc
import math
import os
import sys
import threading
import time

import torch
import torch.distributed as dist

import commroof.torch

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
EPS = 1e-5


def random(seed, *shape, dtype=torch.bfloat16):
    return torch.randn(shape, generator=torch.Generator("cuda").manual_seed(seed), device="cuda").to(dtype)


def part_and_sum(seed, *shape, dtype=torch.bfloat16):
    """Each rank can work out every rank's input, so the expected sum needs no communication."""
    parts = [random(100 * seed + rank, *shape, dtype=dtype) for rank in range(RANKS)]
    return parts[RANK], sum((part.float() for part in parts[1:]), parts[0].float()).to(dtype)


def assert_normalised(outputs, total, residual, weight, weight_offset=0.0):
    output, new_residual = outputs
    assert torch.equal(new_residual, total + residual)
    wide = new_residual.double()
    exact = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPS) * (weight.double() + weight_offset)
    limits = torch.finfo(output.dtype)
    torch.testing.assert_close(output.double(), exact, rtol=0.51 * limits.eps, atol=limits.eps * limits.tiny)


def error_of(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:  # noqa: BLE001
        return error
    raise AssertionError("nothing was raised")


def sums_of_any_shape_and_layout(comm):
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for shape in ((), (0, 8), (1,), (3, 7), (33, 4096)):
            part, total = part_and_sum(1, *shape, dtype=dtype)
            assert torch.equal(comm.all_reduce(part), total)
        # The ranks' layouts need not agree.
        assert torch.equal(comm.all_reduce(part.T.contiguous().T if RANK == 0 else part), total)
        assert torch.equal(comm.all_reduce(part.flatten()[1:]), total.flatten()[1:])


def norms_of_real_hidden_sizes(comm):
    shapes = ((1, 4096), (5, 2880), (2, 3, 7168), (576,), (0, 64), (33, 5120), (3, 20480), (300, 8192), (1100, 8192))
    for dtype in (torch.float16, torch.bfloat16):
        for number, shape in enumerate(shapes):
            part, total = part_and_sum(2, *shape, dtype=dtype)
            residual, weight = random(3, *shape, dtype=dtype), random(4, shape[-1] + 1, dtype=dtype)[1:]
            before = part.clone(), residual.clone()
            outputs = comm.all_reduce_rmsnorm(part, residual, weight, EPS, weight_offset=number % 2)
            assert_normalised(outputs, total, residual, weight, number % 2)
            assert torch.equal(part, before[0])
            assert torch.equal(residual, before[1])


def a_token_has_the_same_bits_in_any_batch_and_on_every_rank(comm):
    part, residual, weight = random(RANK, 200, 8192), random(50, 200, 8192), random(51, 8192)
    whole = comm.all_reduce_rmsnorm(part, residual, weight, EPS)[0]
    for tokens in (1, 3, 16):
        assert torch.equal(comm.all_reduce_rmsnorm(part[-tokens:], residual[-tokens:], weight, EPS)[0], whole[-tokens:])
    checksums = [None] * RANKS
    dist.all_gather_object(checksums, int(whole.view(torch.int16).sum()))
    assert len(set(checksums)) == 1


def graphs_replay_with_new_inputs(comm):
    x, residual, weight = random(0, 4, 4096), random(5, 4, 4096), random(6, 4096)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        summed = comm.all_reduce(x)
        outputs = comm.all_reduce_rmsnorm(x, residual, weight, EPS)
    for seed in range(3):
        part, total = part_and_sum(seed, 4, 4096)
        x.copy_(part)
        graph.replay()
        assert torch.equal(summed, total)
        assert_normalised(outputs, total, residual, weight)
        assert torch.equal(comm.all_reduce(part), total)


def calls_on_other_streams_and_threads_stay_in_order(comm):
    inputs = [part_and_sum(seed, 8, 4096) for seed in range(3)]
    torch.cuda.synchronize()
    outputs = []
    for number, (part, _) in enumerate(inputs):
        with torch.cuda.stream(torch.cuda.Stream()):
            if number == RANK:
                torch.cuda._sleep(50_000_000)
            outputs.append(comm.all_reduce(part))
    thread = threading.Thread(target=lambda: outputs.append(comm.all_reduce(inputs[0][0])))
    thread.start()
    thread.join()
    torch.cuda.synchronize()
    assert all(torch.equal(output, total) for output, (_, total) in zip(outputs, inputs + inputs[:1], strict=True))


def it_compiles_into_one_graph(comm):
    def layer(x, residual, weight):
        assert comm.supports_rmsnorm(x)
        return comm.all_reduce(x * 1), comm.all_reduce_rmsnorm(x, residual, weight, EPS)

    weight = torch.nn.Parameter(random(7, 1024))
    for mode in ("default", "reduce-overhead"):
        compiled = torch.compile(layer, fullgraph=True, mode=mode)
        for seed, tokens in enumerate((2, 2, 2, 5, 9, 9, 9)):
            (part, total), residual = part_and_sum(seed, tokens, 1024), random(8, tokens, 1024)
            with torch.inference_mode():
                summed, outputs = compiled(part, residual, weight)
                assert torch.equal(summed, total)
                assert_normalised(outputs, total, residual, weight)
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == 0


def a_refused_call_leaves_it_usable(comm):
    part, total = part_and_sum(9, 2, 64)
    if RANK == 0:
        assert isinstance(error_of(comm.all_reduce, part.cpu()), ValueError)
        assert isinstance(error_of(comm.all_reduce_rmsnorm, part, part, part, EPS), ValueError)
    assert comm.supports(part)
    assert not comm.supports(part.int())
    assert not comm.supports(part.new_empty(comm.max_bytes))
    assert torch.equal(comm.all_reduce(part), total)
    assert "autograd" in str(error_of(comm.all_reduce(part.requires_grad_()).sum().backward))


def a_missed_deadline_gives_nan_and_then_raises(_):
    x = random(0, 2, 4096)
    for call in (lambda comm: [comm.all_reduce(x)], lambda comm: comm.all_reduce_rmsnorm(x, x, x[0], EPS)):
        comm = commroof.torch.Communicator(timeout=0.2)
        if RANK == 0:
            assert all(output.isnan().all() for output in call(comm))
            for error in (error_of(call, comm), error_of(comm.check), error_of(comm.close)):
                assert isinstance(error, commroof.torch.DeadlineError)
                assert "did not make the same call within 0.2 s" in str(error)
        dist.barrier()


def ranks_with_different_shapes_fail_at_once(_):
    comm = commroof.torch.Communicator(timeout=60)
    start = time.monotonic()
    assert comm.all_reduce(random(0, 1 + (RANK == 0), 4096)).isnan().all()
    assert "made another call" in str(error_of(comm.check))
    assert time.monotonic() - start < 30
    dist.barrier()


def subgroups_and_closing(_):
    assert isinstance(error_of(lambda: commroof.torch.Communicator(timeout=math.nan)), commroof.torch.Error)
    alone, _ = dist.new_subgroups(1)
    assert isinstance(error_of(commroof.torch.Communicator, alone), commroof.torch.UnsupportedError)
    pair = dist.new_group([0, RANKS - 1], backend="gloo")
    if RANK in (0, RANKS - 1):
        with commroof.torch.Communicator(pair) as comm:
            assert comm.all_reduce(torch.tensor([RANK + 1.0], device="cuda")).item() == RANKS + 1
        assert "closed" in str(error_of(comm.all_reduce, random(0, 4)))


def main():
    torch.cuda.set_device(RANK % torch.cuda.device_count())
    dist.init_process_group(sys.argv[1])
    with commroof.torch.Communicator(timeout=120) as comm:
        for test in (
            sums_of_any_shape_and_layout,
            norms_of_real_hidden_sizes,
            a_token_has_the_same_bits_in_any_batch_and_on_every_rank,
            graphs_replay_with_new_inputs,
            calls_on_other_streams_and_threads_stay_in_order,
            a_refused_call_leaves_it_usable,
            a_missed_deadline_gives_nan_and_then_raises,
            ranks_with_different_shapes_fail_at_once,
            subgroups_and_closing,
            it_compiles_into_one_graph,
        ):
            test(comm)
            gc.collect()
            if RANK == 0:
                print("passed:", test.__name__, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
