#pragma once

#include <array>

#include "backends/cuda/handles.hpp"
#include "backends/cuda/pattern_kernels.hpp"
#include "bench/backend.hpp"

namespace commroof::backends::cuda {

/// What any library on GPUs needs: streams, buffers, test data, marks and graphs. It waits only on its own
/// streams, never on a GPU, so that ranks can share one.
class CudaBackend : public bench::Backend {
 public:
  using MessageBuffer = std::unique_ptr<void, std::function<void(void*)>>;

  /// One for each member.
  explicit CudaBackend(const std::vector<int>& gpus);

  [[nodiscard]] Device device(int member) const override;
  [[nodiscard]] bool is_asynchronous() const override { return true; }
  Bytes largest_capacity(int sharers) override;
  void allocate(Bytes capacity) override;
  void fill(int member, const bench::Segment& segment) override;
  bench::Differences compare(int member, const bench::Segment& segment) override;
  void mark() override;
  void signal_progress() override;
  void wait() override;
  std::vector<Seconds> take_laps() override;
  void capture(const std::function<void()>& enqueue_all) override;
  void replay() override;
  void drop_graph() override;
  [[nodiscard]] std::optional<std::string> captured_kernel() const override { return captured_kernel_; }

 protected:
  /// On the current GPU.
  virtual MessageBuffer allocate_buffer(Bytes bytes) = 0;
  /// Called while waiting. Throws if the work will never end.
  virtual void check_health() = 0;

  static MessageBuffer allocate_plainly(Bytes bytes);
  /// Makes its GPU the current one.
  void enter(int member) const { enter(lane(member)); }

  [[nodiscard]] std::byte* address(int member, const bench::Region& region) const;
  [[nodiscard]] cudaStream_t stream(int member) const { return lane(member).stream.get(); }
  void copy(int member, void* to, const void* from, Bytes bytes) const;

 private:
  struct Scratch {
    Tally tally;
    std::uint64_t element;
    std::uint64_t progress;  ///< The GPU writes its clock into the copy on the host.
    std::array<std::uint64_t, bench::kMaxGraphMarks> stamps;
  };

  struct Lane {
    int gpu = 0;
    Stream stream = make_stream();
    DeviceMemory<Scratch> on_device = make_device_object<Scratch>();
    PinnedMemory<Scratch> on_host = make_pinned_object<Scratch>();
    std::array<MessageBuffer, 2> buffers{};
    GraphExec graph{};
    std::vector<Event> events{};
  };

  [[nodiscard]] const Lane& lane(int member) const { return lanes_.at(static_cast<std::size_t>(member)); }
  void enter(const Lane& own) const;
  std::vector<Seconds> laps_between_stamps();

  std::vector<Lane> lanes_;
  bool is_capturing_ = false;
  std::optional<std::string> captured_kernel_;
  std::size_t events_ = 0;
  std::size_t stamps_ = 0;  ///< In the graph.
};

}  // namespace commroof::backends::cuda
