#pragma once

// The JSON keys of machines and quoted lines. Add keys, but never rename or remove one.

#include "result/machine.hpp"
#include "util/json.hpp"

namespace commroof {

void describe_fields(auto& field, Is<Source> auto& source) {
  field("file", source.file);
  field("line", source.line);
}

void describe_fields(auto& field, Is<Quote> auto& quote) {
  describe_fields(field, quote.source);
  field("text", quote.text);
}

void describe_fields(auto& field, Is<Clue> auto& clue) {
  field("kind", clue.kind);
  field("value", clue.value);
  describe_fields(field, clue.quote);
}

void describe_fields(auto& field, Is<GpuProcess> auto& process) {
  field("pid", process.pid);
  field("memory_bytes", process.memory_bytes);
}

void describe_fields(auto& field, Is<NvLinks> auto& links) {
  field("peer", links.peer);
  field("count", links.count);
  field("signalling_gbs", links.signalling_gbs);
}

void describe_fields(auto& field, Is<PcieLink> auto& link) {
  field("generation", link.generation);
  field("width", link.width);
}

void describe_fields(auto& field, Is<Gpu> auto& gpu) {
  field("index", gpu.index);
  field("name", gpu.name);
  field("uuid", gpu.uuid);
  field("bus_id", gpu.bus_id);
  field("memory_bytes", gpu.memory_bytes);
  field("memory_used_bytes", gpu.memory_used_bytes);
  field("utilization_percent", gpu.utilization_percent);
  field("sm_clock_mhz", gpu.sm_clock_mhz);
  field("sm_clock_max_mhz", gpu.sm_clock_max_mhz);
  field("memory_clock_mhz", gpu.memory_clock_mhz);
  field("temperature_c", gpu.temperature_c);
  field("power_w", gpu.power_w);
  field("power_limit_w", gpu.power_limit_w);
  field("throttling", gpu.throttling);
  field("pcie", gpu.pcie);
  field("pcie_max", gpu.pcie_max);
  field("nvlinks", gpu.nvlinks);
  field("paths", gpu.paths);
  field("processes", gpu.processes);
}

void describe_fields(auto& field, Is<Snapshot> auto& snapshot) {
  field("time", snapshot.time);
  field("load_average", snapshot.load_average);
  field("cpu_busy_percent", snapshot.cpu_busy_percent);
  field("memory_available_bytes", snapshot.memory_available_bytes);
  field("gpus", snapshot.gpus);
}

void describe_fields(auto& field, Is<Nic> auto& nic) {
  field("name", nic.name);
  field("rate_gbit_s", nic.gigabits);
  field("usable_gbit_s", nic.usable_gigabits);
  field("kind", nic.kind);
  field("paths", nic.paths);
}

void describe_fields(auto& field, Is<Host> auto& host) {
  field("name", host.name);
  field("kernel", host.kernel);
  field("cpu", host.cpu);
  field("cpus", host.cpus);
  field("driver", host.driver);
  field("driver_cuda", host.driver_cuda);
  field("gpu_state_error", host.gpu_state_error);
  field("nics", host.nics);
  field("before", host.before);
  field("after", host.after);
}

void describe_fields(auto& field, Is<Topology> auto& topology) {
  field("source", topology.source);
  field("shows_links", topology.shows_links);
  field("gpus", topology.gpus);
  field("nics", topology.nics);
  field("clues", topology.clues);
}

}  // namespace commroof
