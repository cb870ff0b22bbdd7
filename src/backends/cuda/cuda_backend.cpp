#include "backends/cuda/cuda_backend.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "backends/cuda/devices.hpp"
#include "backends/cuda/kernel_name.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::backends::cuda {

CudaBackend::CudaBackend(const std::vector<int>& gpus) {
  for (const int gpu : gpus) {
    use_gpu(gpu);
    lanes_.push_back({.gpu = gpu});
    lanes_.back().on_host->progress = 0;
  }
}

void CudaBackend::enter(const Lane& own) const {
  if (lanes_.size() > 1) check(cudaSetDevice(own.gpu), "changing GPUs");
}

Device CudaBackend::device(int member) const { return describe_gpu(lane(member).gpu); }

Bytes CudaBackend::largest_capacity(int sharers) {
  constexpr Bytes kKeptForLaterConnections = kGiB;
  Bytes free = ~Bytes{0};
  for (const Lane& own : lanes_) {
    enter(own);
    free = std::min(free, free_memory());
  }
  return (free - std::min(kKeptForLaterConnections, free / 2)) / static_cast<Bytes>(sharers) /
         lane(0).buffers.size();
}

CudaBackend::MessageBuffer CudaBackend::allocate_plainly(Bytes bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating " + format_size(bytes));
  return {memory, cudaFree};
}

void CudaBackend::allocate(Bytes capacity) {
  for (Lane& own : lanes_) {
    enter(own);
    for (MessageBuffer& buffer : own.buffers) buffer = allocate_buffer(capacity);
  }
}

std::byte* CudaBackend::address(int member, const bench::Region& region) const {
  return static_cast<std::byte*>(lane(member).buffers.at(static_cast<std::size_t>(region.buffer)).get()) +
         region.offset;
}

void CudaBackend::copy(int member, void* to, const void* from, Bytes bytes) const {
  enter(lane(member));
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream(member)), "copying data");
}

void CudaBackend::fill(int member, const bench::Segment& segment) {
  enter(lane(member));
  check(launch_fill({address(member, segment.region), segment.elements_per_share(), segment.shares},
                    segment.pattern, stream(member)),
        "filling a buffer");
}

bench::Differences CudaBackend::compare(int member, const bench::Segment& segment) {
  Scratch& host = *lane(member).on_host;
  Tally* const tally = &lane(member).on_device->tally;
  std::byte* const data = address(member, segment.region);
  host.tally = {};
  copy(member, tally, &host.tally, sizeof(Tally));
  check(launch_compare({data, segment.elements_per_share(), segment.shares}, segment.pattern, tally,
                       stream(member)),
        "checking a result");
  copy(member, &host.tally, tally, sizeof(Tally));
  wait();
  if (host.tally.wrong == 0) return {};
  const Bytes element = segment.pattern.format.bytes;
  host.element = 0;
  copy(member, &host.element, data + (host.tally.first * element), element);
  wait();
  return {.count = host.tally.wrong, .first = host.tally.first, .found_bits = host.element};
}

/// An event in a graph is a node of another kind than a kernel's, and costs several times as much as a kernel
/// that reads the clock.
void CudaBackend::mark() {
  if (is_capturing_ && stamps_ == bench::kMaxGraphMarks)
    throw InputError(fmt::format("a graph can time at most {} iterations.", bench::kMaxGraphMarks - 1));
  for (Lane& own : lanes_) {
    enter(own);
    if (is_capturing_) {
      check(launch_stamp(own.on_device->stamps.data() + stamps_, own.stream.get()), "capturing a time stamp");
      continue;
    }
    if (events_ == own.events.size()) own.events.push_back(make_event());
    check(cudaEventRecord(own.events[events_].get(), own.stream.get()), "recording an event");
  }
  ++(is_capturing_ ? stamps_ : events_);
}

void CudaBackend::signal_progress() {
  for (const Lane& own : lanes_) {
    enter(own);
    check(launch_stamp(&own.on_host->progress, own.stream.get()), "queuing a sign of progress");
  }
}

void CudaBackend::wait() {
  for (const Lane& own : lanes_) {
    const volatile std::uint64_t& progress = own.on_host->progress;
    std::uint64_t seen = progress;
    // Polling, because a blocking wait would never hear of a failed peer.
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(own.stream.get())) == cudaErrorNotReady) {
      check_health();
      if (const std::uint64_t now = progress; std::exchange(seen, now) != now) report_progress();
      std::this_thread::yield();
    }
    check(status, "running the queued work");
  }
}

std::vector<Seconds> CudaBackend::take_laps() {
  const std::size_t events = std::exchange(events_, 0);
  if (stamps_ > 0) return laps_between_stamps();
  std::vector<Seconds> laps;
  for (const Lane& own : lanes_) {
    for (std::size_t i = 1; i < events; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, own.events[i - 1].get(), own.events[i].get()),
            "reading an event");
      laps.emplace_back(static_cast<double>(milliseconds) / 1e3);
    }
  }
  return laps;
}

std::vector<Seconds> CudaBackend::laps_between_stamps() {
  int member = 0;
  for (const Lane& own : lanes_)
    copy(member++, own.on_host->stamps.data(), own.on_device->stamps.data(), stamps_ * sizeof(std::uint64_t));
  wait();
  std::vector<Seconds> laps;
  for (const Lane& own : lanes_) {
    const auto& stamps = own.on_host->stamps;
    for (std::size_t i = 1; i < stamps_; ++i)
      laps.emplace_back(static_cast<double>(stamps.at(i) - stamps.at(i - 1)) / 1e9);
  }
  return laps;
}

void CudaBackend::capture(const std::function<void()>& enqueue_all) {
  // Thread-local, so that the other ranks' threads may go on calling CUDA.
  for (const Lane& own : lanes_)
    check(cudaStreamBeginCapture(own.stream.get(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  is_capturing_ = true;
  enqueue_all();
  is_capturing_ = false;
  std::vector<Graph> graphs;
  for (const Lane& own : lanes_) {
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(own.stream.get(), &captured), "ending a capture");
    graphs.emplace_back(captured);
  }
  captured_kernel_ = first_kernel_name(graphs.front().get());
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    enter(lanes_[i]);
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiateWithFlags(&instance, graphs[i].get(), 0), "instantiating a graph");
    lanes_[i].graph.reset(instance);
    // Otherwise the first launch uploads it, while other ranks' kernels already spin.
    check(cudaGraphUpload(instance, lanes_[i].stream.get()), "uploading a graph");
  }
  wait();
}

void CudaBackend::replay() {
  for (const Lane& own : lanes_)
    check(cudaGraphLaunch(own.graph.get(), own.stream.get()), "replaying the captured collectives");
}

void CudaBackend::drop_graph() {
  for (Lane& own : lanes_) own.graph.reset();
  stamps_ = 0;
}

}  // namespace commroof::backends::cuda
