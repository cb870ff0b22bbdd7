#pragma once

#include <array>

#include "backends/cuda/norm_kernels.hpp"
#include "backends/cuda/pattern_kernels.hpp"
#include "backends/gpu.hpp"
#include "commroof/communicator/runtime.hpp"

namespace commroof::backends::cuda {

using kernel::detail::check;

/// What any library on GPUs needs: streams, buffers, test data, events and graphs. It waits only on its own
/// streams, never on a GPU, so that ranks can share one.
class CudaBackend : public bench::Backend {
 public:
  using MessageBuffer = std::unique_ptr<void, std::function<void(void*)>>;

  CudaBackend(const RankLayout& layout, int thread);

  [[nodiscard]] Device device(int local_id) const override { return describe_gpu(gpu(local_id)); }
  [[nodiscard]] bool is_asynchronous() const override { return true; }
  Bytes max_capacity(int sharers) override;
  void allocate(Bytes capacity) override;
  void allocate_epilogue(Bytes capacity, Bytes row) override;
  void fill(int local_id, const bench::Segment& segment) override;
  bench::Mismatches compare(int local_id, const bench::Segment& segment) override;
  bench::Mismatches compare_normalised(const Call& call, const bench::Operation& operation) override;
  void record_event() override;
  void signal_progress() override;
  void wait() override;
  std::vector<Seconds> collect_elapsed() override;
  void capture(const std::function<void()>& enqueue_all) override;
  void replay() override;
  void drop_graph() override;
  [[nodiscard]] std::optional<std::string> captured_kernel() const override { return captured_kernel_; }

 protected:
  /// Allocates on the current GPU, by default with cudaMalloc.
  virtual MessageBuffer allocate_buffer(Bytes bytes);
  /// `wait` calls this while it polls. It throws if the work will never end.
  virtual void check_health() = 0;

  [[nodiscard]] int gpu(int local_id) const { return state_of(local_id).gpu; }
  void set_device(int local_id) const { set_device(state_of(local_id)); }
  [[nodiscard]] std::byte* address(int local_id, const bench::Region& region) const;
  [[nodiscard]] cudaStream_t stream(int local_id) const { return state_of(local_id).stream.get(); }
  [[nodiscard]] kernel::RmsNormOperands<void> norm_operands(const Call& call,
                                                            const bench::Operation& operation) const;
  void copy(int local_id, void* to, const void* from, Bytes bytes) const;

 private:
  struct Scratch {
    MismatchCounters counters;
    std::uint64_t element;
    std::uint64_t progress;  ///< The GPU writes its clock into the host copy of this.
    std::array<std::uint64_t, bench::kMaxGraphEvents> stamps;
  };

  struct DeviceState {
    int gpu = 0;
    kernel::detail::Stream stream = kernel::detail::make_stream();
    kernel::detail::DeviceMemory<Scratch> on_device = kernel::detail::allocate<Scratch>(sizeof(Scratch));
    kernel::detail::PinnedMemory<Scratch> on_host = kernel::detail::allocate_pinned<Scratch>();
    std::array<MessageBuffer, 5> buffers{};  ///< One for each bench::Buffer.
    kernel::detail::GraphExec graph{};
    std::vector<kernel::detail::Event> events{};
  };

  [[nodiscard]] const DeviceState& state_of(int local_id) const {
    return devices_.at(static_cast<std::size_t>(local_id));
  }
  void set_device(const DeviceState& state) const;
  /// `launch` enqueues a kernel that adds to the counters. They index the elements at `data`.
  bench::Mismatches count_mismatches(int local_id, const std::byte* data, Bytes element,
                                     const std::function<void(MismatchCounters*)>& launch);
  std::vector<Seconds> elapsed_between_stamps();

  std::vector<DeviceState> devices_;
  bool is_capturing_ = false;
  std::optional<std::string> captured_kernel_;
  std::size_t events_ = 0;
  std::size_t stamps_ = 0;  ///< The number of timestamps in the captured graph.
};

}  // namespace commroof::backends::cuda
