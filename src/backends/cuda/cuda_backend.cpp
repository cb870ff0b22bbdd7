#include "backends/cuda/cuda_backend.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "backends/cuda/kernel_name.hpp"
#include "util/text.hpp"

namespace commroof::backends::cuda {

constexpr std::array kMessageBuffers{bench::Buffer::send, bench::Buffer::receive};

CudaBackend::CudaBackend(const RankLayout& layout, int thread) {
  for (const int index : layout.gpu_indices(thread, layout.gpus_per_thread)) {
    use_gpu(index);
    devices_.push_back({.gpu = index});
    devices_.back().on_host->progress = 0;
  }
}

void CudaBackend::set_device(const DeviceState& state) const {
  if (devices_.size() > 1) check(cudaSetDevice(state.gpu), "changing GPUs");
}

Bytes CudaBackend::max_capacity(int sharers) {
  constexpr Bytes kKeptForLaterConnections = kGiB;
  Bytes free = ~Bytes{0};
  for (const DeviceState& state : devices_) {
    set_device(state);
    free = std::min(free, free_memory());
  }
  return (free - std::min(kKeptForLaterConnections, free / 2)) / static_cast<Bytes>(sharers) /
         kMessageBuffers.size();
}

CudaBackend::MessageBuffer CudaBackend::allocate_buffer(Bytes bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating " + format_size(bytes));
  return {memory, cudaFree};
}

void CudaBackend::allocate(Bytes capacity) {
  for (DeviceState& state : devices_) {
    set_device(state);
    for (const bench::Buffer buffer : kMessageBuffers)
      state.buffers.at(static_cast<std::size_t>(buffer)) = allocate_buffer(capacity);
  }
}

void CudaBackend::allocate_epilogue(Bytes capacity, Bytes row) {
  for (DeviceState& state : devices_) {
    set_device(state);
    load_norm_kernels();
    for (const bench::Buffer buffer :
         {bench::Buffer::residual, bench::Buffer::new_residual, bench::Buffer::weight})
      state.buffers.at(static_cast<std::size_t>(buffer)) =
          allocate_buffer(buffer == bench::Buffer::weight ? row : capacity);
  }
}

kernel::RmsNormOperands<void> CudaBackend::norm_operands(const Call& call,
                                                         const bench::Operation& operation) const {
  const bench::Epilogue epilogue = bench::epilogue_of(call, operation);
  const auto at = [&](const bench::Region& region) { return address(operation.local_id, region); };
  return {at(operation.input),       at(epilogue.residual), at(epilogue.weight),  at(operation.output),
          at(epilogue.new_residual), epilogue.tokens,       epilogue.hidden_size, bench::kNormEpsilon};
}

std::byte* CudaBackend::address(int local_id, const bench::Region& region) const {
  const MessageBuffer& buffer = state_of(local_id).buffers.at(static_cast<std::size_t>(region.buffer));
  return static_cast<std::byte*>(buffer.get()) + region.offset;
}

void CudaBackend::copy(int local_id, void* to, const void* from, Bytes bytes) const {
  set_device(local_id);
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream(local_id)), "copying data");
}

void CudaBackend::fill(int local_id, const bench::Segment& segment) {
  set_device(local_id);
  check(launch_fill({address(local_id, segment.region), segment.elements_per_share(), segment.shares},
                    segment.pattern, stream(local_id)),
        "filling a buffer");
}

bench::Mismatches CudaBackend::compare(int local_id, const bench::Segment& segment) {
  std::byte* const data = address(local_id, segment.region);
  return count_mismatches(local_id, data, segment.pattern.format.bytes, [&](MismatchCounters* counters) {
    check(launch_compare({data, segment.elements_per_share(), segment.shares}, segment.pattern, counters,
                         stream(local_id)),
          "checking a result");
  });
}

bench::Mismatches CudaBackend::compare_normalised(const Call& call, const bench::Operation& operation) {
  const int local_id = operation.local_id;
  return count_mismatches(local_id, address(local_id, operation.output), size_of(call.datatype),
                          [&](MismatchCounters* counters) {
                            launch_norm_check(bench::format_of(call.datatype), norm_operands(call, operation),
                                              counters, stream(local_id));
                          });
}

bench::Mismatches CudaBackend::count_mismatches(int local_id, const std::byte* data, Bytes element,
                                                const std::function<void(MismatchCounters*)>& launch) {
  Scratch& host = *state_of(local_id).on_host;
  MismatchCounters* const counters = &state_of(local_id).on_device->counters;
  host.counters = {};
  copy(local_id, counters, &host.counters, sizeof(MismatchCounters));
  launch(counters);
  copy(local_id, &host.counters, counters, sizeof(MismatchCounters));
  wait();
  if (host.counters.wrong == 0) return {};
  host.element = 0;
  copy(local_id, &host.element, data + (host.counters.first * element), element);
  wait();
  return {.count = host.counters.wrong, .first = host.counters.first, .found_bits = host.element};
}

/// In a graph, a kernel that reads the clock replaces the event, which would cost several times as much.
void CudaBackend::record_event() {
  if (is_capturing_ && stamps_ == bench::kMaxGraphEvents)
    throw InputError(fmt::format("a graph can time at most {} iterations.", bench::kMaxGraphEvents - 1));
  for (DeviceState& state : devices_) {
    set_device(state);
    if (is_capturing_) {
      check(launch_stamp(state.on_device->stamps.data() + stamps_, state.stream.get()), "reading the clock");
      continue;
    }
    if (events_ == state.events.size()) state.events.push_back(kernel::detail::make_event());
    check(cudaEventRecord(state.events[events_].get(), state.stream.get()), "recording an event");
  }
  ++(is_capturing_ ? stamps_ : events_);
}

void CudaBackend::signal_progress() {
  for (const DeviceState& state : devices_) {
    set_device(state);
    check(launch_stamp(&state.on_host->progress, state.stream.get()), "enqueuing a progress signal");
  }
}

void CudaBackend::wait() {
  for (const DeviceState& state : devices_) {
    const volatile std::uint64_t& progress = state.on_host->progress;
    std::uint64_t seen = progress;
    // This polls, because a blocking wait would never notice a failed peer.
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(state.stream.get())) == cudaErrorNotReady) {
      check_health();
      if (const std::uint64_t now = progress; std::exchange(seen, now) != now) report_progress();
      std::this_thread::yield();
    }
    check(status, "running the queued work");
  }
}

std::vector<Seconds> CudaBackend::collect_elapsed() {
  const std::size_t events = std::exchange(events_, 0);
  if (stamps_ > 0) return elapsed_between_stamps();
  std::vector<Seconds> elapsed;
  for (const DeviceState& state : devices_) {
    for (std::size_t i = 1; i < events; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, state.events[i - 1].get(), state.events[i].get()),
            "reading an event");
      elapsed.emplace_back(static_cast<double>(milliseconds) / 1e3);
    }
  }
  return elapsed;
}

std::vector<Seconds> CudaBackend::elapsed_between_stamps() {
  int local_id = 0;
  for (const DeviceState& state : devices_)
    copy(local_id++, state.on_host->stamps.data(), state.on_device->stamps.data(),
         stamps_ * sizeof(std::uint64_t));
  wait();
  std::vector<Seconds> elapsed;
  for (const DeviceState& state : devices_) {
    const auto& stamps = state.on_host->stamps;
    for (std::size_t i = 1; i < stamps_; ++i)
      elapsed.emplace_back(static_cast<double>(stamps.at(i) - stamps.at(i - 1)) / 1e9);
  }
  return elapsed;
}

void CudaBackend::capture(const std::function<void()>& enqueue_all) {
  // The capture is thread-local, so that the other ranks' threads may go on calling CUDA.
  for (const DeviceState& state : devices_)
    check(cudaStreamBeginCapture(state.stream.get(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  is_capturing_ = true;
  enqueue_all();
  is_capturing_ = false;
  std::vector<kernel::detail::Graph> graphs;
  for (const DeviceState& state : devices_) {
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(state.stream.get(), &captured), "ending a capture");
    graphs.emplace_back(captured);
  }
  captured_kernel_ = first_kernel_name(graphs.front().get());
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    set_device(devices_[i]);
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiateWithFlags(&instance, graphs[i].get(), 0), "instantiating a graph");
    devices_[i].graph.reset(instance);
    // Otherwise the first launch uploads it, while other ranks' kernels already spin.
    check(cudaGraphUpload(instance, devices_[i].stream.get()), "uploading a graph");
  }
  wait();
}

void CudaBackend::replay() {
  for (const DeviceState& state : devices_)
    check(cudaGraphLaunch(state.graph.get(), state.stream.get()), "replaying the captured collectives");
}

void CudaBackend::drop_graph() {
  for (DeviceState& state : devices_) state.graph.reset();
  stamps_ = 0;
}

}  // namespace commroof::backends::cuda
