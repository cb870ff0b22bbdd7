#include <functional>
#include <thread>

#include "backends/cuda/devices.hpp"
#include "backends/cuda/handles.hpp"
#include "backends/cuda/pattern_kernels.hpp"
#include "backends/gpu.hpp"
#include "core/text.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;
using bench::Region;
using bench::Segment;
using cuda::check;

using Communicator = std::unique_ptr<ncclComm, nccl::Status (*)(nccl::Comm)>;
using MessageBuffer = std::unique_ptr<void, std::function<void(void*)>>;

Communicator connect(const NcclLibrary& library, job::Group& group) {
  nccl::UniqueId id{};
  if (group.rank() == 0) library.check(library.api().get_unique_id(&id), "creating the job's id");
  id = job::all_gather_values(group, id).front();
  nccl::Comm comm = nullptr;
  library.check(library.api().comm_init_rank(&comm, group.size(), id, group.rank()), "connecting the ranks");
  return {comm, library.api().comm_destroy};
}

/// NCCL's allocator where it has one, as in nccl-tests: only its memory can be registered under graphs.
MessageBuffer allocate_buffer(const NcclLibrary& library, Bytes bytes) {
  const std::string doing = "allocating " + format_size(bytes);
  void* memory = nullptr;
  if (library.api().mem_alloc != nullptr) {
    library.check(library.api().mem_alloc(&memory, bytes), doing);
    return {memory, library.api().mem_free};
  }
  check(cudaMalloc(&memory, bytes), doing);
  return {memory, cudaFree};
}

/// Waits only on its own stream, never on the GPU, so that ranks can share one.
class NcclBackend final : public bench::Backend {
 public:
  NcclBackend(const NcclLibrary& library, int gpu_index, job::Group& group)
      : library_(library), gpu_index_(gpu_index), comm_(connect(library, group)) {}

  [[nodiscard]] Library library() const override { return library_.description(); }
  [[nodiscard]] Device device() const override { return cuda::describe_gpu(gpu_index_); }

  Bytes largest_capacity(int sharers) override {
    constexpr Bytes kKeptForLaterConnections = kGiB;
    const Bytes free = cuda::free_memory();
    return (free - std::min(kKeptForLaterConnections, free / 2)) / static_cast<Bytes>(sharers) /
           buffers_.size();
  }

  void allocate(Bytes capacity) override {
    for (MessageBuffer& buffer : buffers_)
      buffer = allocate_buffer(library_, std::max(capacity, bench::kElementSize));
  }

  void fill(const Segment& segment) override {
    check(cuda::launch_fill(address(segment.region), segment.region.count, segment.pattern, stream_.get()),
          "filling a buffer");
  }

  void poison(const Region& region) override {
    check(cudaMemsetAsync(address(region), bench::kPoisonByte, region.count * bench::kElementSize,
                          stream_.get()),
          "poisoning a buffer");
  }

  bench::Differences compare(std::span<const Segment> segments) override {
    cuda::Tally& tally = staging_->tally = {};
    copy(device_tally_.get(), &tally);
    for (const auto& [region, pattern] : segments) {
      check(cuda::launch_compare(address(region), region.count, pattern, region.offset, device_tally_.get(),
                                 stream_.get()),
            "checking a result");
    }
    copy(&tally, device_tally_.get());
    wait();
    if (tally.wrong == 0) return {};
    copy(&staging_->element, address({bench::Buffer::receive, tally.first, 1}));
    wait();
    return {.count = tally.wrong, .first = tally.first, .found = staging_->element};
  }

  void load(std::vector<Operation> batch, Launch launch) override {
    batch_ = std::move(batch);
    if (launch == Launch::graph) capture();
  }

  void unload() override { graph_.reset(); }

  void launch() override {
    if (graph_) {
      check(cudaGraphLaunch(graph_.get(), stream_.get()), "replaying the captured collectives");
    } else {
      enqueue_batch();
    }
  }

  void mark() override {
    if (marks_ == events_.size()) events_.push_back(cuda::make_event());
    check(cudaEventRecord(events_[marks_++].get(), stream_.get()), "recording an event");
  }

  std::vector<Seconds> wait() override {
    // Polling, because a blocking wait would never hear of a failed peer.
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(stream_.get())) == cudaErrorNotReady) {
      check_communicator();
      std::this_thread::yield();
    }
    check(status, "running the queued work");
    std::vector<Seconds> laps;
    for (std::size_t i = 1; i < marks_; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, events_[i - 1].get(), events_[i].get()), "reading an event");
      laps.emplace_back(static_cast<double>(milliseconds) / 1e3);
    }
    marks_ = 0;
    return laps;
  }

 private:
  struct Staging {
    cuda::Tally tally;
    float element;
  };

  [[nodiscard]] float* address(const Region& region) const {
    return static_cast<float*>(buffers_.at(static_cast<std::size_t>(region.buffer)).get()) + region.offset;
  }

  template <class T>
  void copy(T* to, const T* from) {
    check(cudaMemcpyAsync(to, from, sizeof(T), cudaMemcpyDefault, stream_.get()),
          "copying a check's outcome");
  }

  void check_communicator() const {
    if (library_.api().comm_get_async_error == nullptr) return;
    nccl::Status status = nccl::kSuccess;
    library_.check(library_.api().comm_get_async_error(comm_.get(), &status), "reporting its state");
    if (status != nccl::kInProgress) library_.check(status, "in the background");
  }

  nccl::Status enqueue(const Operation& operation) {
    const nccl::Api& api = library_.api();
    const float* const send = address(operation.input);
    float* const receive = address(operation.output);
    const std::size_t count = operation.count();
    switch (operation.collective) {
      case Collective::all_gather:
        return api.all_gather(send, receive, count, nccl::kFloat32, comm_.get(), stream_.get());
      case Collective::reduce_scatter:
        return api.reduce_scatter(send, receive, count, nccl::kFloat32, nccl::kSum, comm_.get(),
                                  stream_.get());
      default: break;
    }
    return api.all_reduce(send, receive, count, nccl::kFloat32, nccl::kSum, comm_.get(), stream_.get());
  }

  void enqueue_batch() {
    for (const Operation& operation : batch_) library_.check(enqueue(operation), "starting the collective");
  }

  void capture() {
    // Thread-local, so that the other ranks' threads may go on calling CUDA.
    check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal), "starting a capture");
    enqueue_batch();
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(stream_.get(), &captured), "ending a capture");
    const cuda::Graph graph(captured);
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiateWithFlags(&instance, graph.get(), 0), "instantiating a graph");
    graph_.reset(instance);
    // Otherwise the first launch uploads it, while other ranks' kernels already spin.
    check(cudaGraphUpload(instance, stream_.get()), "uploading a graph");
    wait();
  }

  const NcclLibrary& library_;
  int gpu_index_;
  cuda::Stream stream_ = cuda::make_stream();
  cuda::DeviceMemory<cuda::Tally> device_tally_ = cuda::make_device_object<cuda::Tally>();
  cuda::PinnedMemory<Staging> staging_ = cuda::make_pinned_object<Staging>();
  std::array<MessageBuffer, 2> buffers_;
  Communicator comm_;  // Goes before the buffers that it may have registered, and after its graphs.
  cuda::GraphExec graph_;
  std::vector<Operation> batch_;
  std::vector<cuda::Event> events_;
  std::size_t marks_ = 0;
};

}  // namespace

std::unique_ptr<bench::Backend> open_nccl_backend(const NcclLibrary& library, int gpu_index,
                                                  job::Group& group) {
  cuda::use_gpu(gpu_index);
  return std::make_unique<NcclBackend>(library, gpu_index, group);
}

}  // namespace commroof::backends
