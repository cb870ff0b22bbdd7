#pragma once

#include "result/machine_fields.hpp"
#include "result/traced_job.hpp"

namespace commroof {

void describe_fields(auto& field, Is<TimeSplit> auto& split) {
  field("compute_us", split.compute_us);
  field("hidden_us", split.hidden_us);
  field("transfer_us", split.transfer_us);
  field("wait_us", split.wait_us);
  field("pipeline_wait_us", split.pipeline_wait_us);
  field("unsplit_us", split.unsplit_us);
  field("idle_us", split.idle_us);
  field("launch_gaps_us", split.launch_gaps_us);
  field("host_gaps_us", split.host_gaps_us);
}

void describe_fields(auto& field, Is<WaitForRank> auto& wait) {
  field("index", wait.index);
  field("wait_us", wait.wait_us);
}

void describe_fields(auto& field, Is<TracedRank> auto& rank) {
  field("rank", rank.rank);
  field("name", rank.name);
  field("source", rank.source);
  field("host", rank.host);
  field("device", rank.device);
  field("is_cut", rank.is_cut);
  field("gaps", rank.gaps);
  field("comm_kernels", rank.comm_kernels);
  field("comm_us", rank.comm_us);
  field("exposed_us", rank.exposed_us);
  field("bytes", rank.bytes);
  field("step", rank.step);
  field("stage", rank.stage);
  field("waits_for", rank.waits_for);
  field("example_step", rank.example_step);
}

void describe_fields(auto& field, Is<TracedTransfer> auto& transfer) {
  field("group", transfer.group);
  field("description", transfer.description);
  field("members", transfer.members);
  field("ranks", transfer.ranks);
  field("nodes", transfer.nodes);
  field("traced_ranks", transfer.traced_ranks);
  field("collective", transfer.collective);
  field("bytes", transfer.bytes);
  field("sizes_vary", transfer.sizes_vary);
  field("datatype", transfer.datatype);
  field("launch", transfer.launch);
  field("library", transfer.library);
  field("is_nccl", transfer.is_nccl);
  field("calls", transfer.calls);
  field("total_us", transfer.total_us);
  field("exposed_transfer_us", transfer.exposed_transfer_us);
  field("transfer_us", transfer.transfer_us);
  field("mean_transfer_us", transfer.mean_transfer_us);
  field("may_include_wait", transfer.may_include_wait);
}

void describe_fields(auto& field, Is<Straggler> auto& straggler) {
  field("index", straggler.index);
  field("cost_us", straggler.cost_us);
  field("cause", straggler.cause);
  field("more_idle_us", straggler.more_idle_us);
  field("more_compute_us", straggler.more_compute_us);
  field("kernel_slowdown", straggler.kernel_slowdown);
  field("extra_kernels_us", straggler.extra_kernels_us);
  field("extra_kernel", straggler.extra_kernel);
  field("more_copy_us", straggler.more_copy_us);
  field("alltoall_factor", straggler.alltoall_factor);
  field("wait_us", straggler.wait_us);
  field("typical_wait_us", straggler.typical_wait_us);
}

void describe_fields(auto& field, Is<TracedJob> auto& job) {
  field("name", job.name);
  field("profiler", job.profiler);
  field("world_size", job.world_size);
  field("gpu", job.gpu);
  field("visible_gpus", job.visible_gpus);
  field("shares_gpu", job.shares_gpu);
  field("has_times", job.has_times);
  field("given_link", job.given_link);
  field("given_nics", job.given_nics);
  field("given_nodes", job.given_nodes);
  field("steps_us", job.steps_us);
  field("step_us", job.step_us);
  field("windows", job.windows);
  field("pauses_us", job.pauses_us);
  field("left_out_share", job.left_out_share);
  field("silence_us", job.silence_us);
  field("missed_groups", job.missed_groups);
  field("example_step_us", job.example_step_us);
  field("ranks", job.ranks);
  field("transfers", job.transfers);
  field("stragglers", job.stragglers);
  field("calls", job.calls);
  field("unmatched_calls", job.unmatched_calls);
  field("calls_without_size", job.calls_without_size);
  field("lost_records", job.lost_records);
}

}  // namespace commroof
