#include "backends/mpi_backend.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/sweep.hpp"
#include "job/mpi.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;
using bench::Region;
using bench::Segment;

class MpiBackend final : public bench::Backend {
 public:
  [[nodiscard]] Library library() const override { return job::mpi_library(); }
  [[nodiscard]] Device device() const override { return {}; }

  Bytes largest_capacity(int sharers) override {
    const Bytes memory =
        static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * static_cast<Bytes>(sysconf(_SC_PAGESIZE));
    const Bytes largest_count = INT_MAX;
    return std::min(memory / (kHostBuffersPerRank * static_cast<Bytes>(sharers)),
                    largest_count * bench::kElementSize);
  }

  void allocate(Bytes capacity) override {
    // One element more, so that even an empty buffer has an address.
    for (std::vector<float>& buffer : buffers_) buffer.resize((capacity / bench::kElementSize) + 1);
  }

  void fill(const Segment& segment) override {
    float* const data = address(segment.region);
    const bench::Pattern pattern = segment.pattern;
    for (std::uint64_t i = 0; i < segment.region.count; ++i) data[i] = pattern.at(i);
  }

  void poison(const Region& region) override {
    std::memset(address(region), bench::kPoisonByte, region.count * bench::kElementSize);
  }

  bench::Differences compare(std::span<const Segment> segments) override {
    bench::Differences wrong;
    for (const auto& [region, pattern] : segments) {
      const float* const data = address(region);
      for (std::uint64_t i = 0; i < region.count; ++i) {
        if (data[i] == pattern.at(i)) continue;
        if (wrong.count == 0) wrong = {.first = region.offset + i, .found = data[i]};
        ++wrong.count;
      }
    }
    return wrong;
  }

  /// In place, MPI leaves a rank's share at the front of the buffer; NCCL leaves it at the rank's position.
  [[nodiscard]] Region result_of(const Operation& operation) const override {
    Region result = operation.output;
    if (operation.is_in_place() && result.count < operation.input.count)
      result.offset = operation.input.offset;
    return result;
  }

  void load(std::vector<Operation> batch, Launch /*launch*/) override { batch_ = std::move(batch); }
  void unload() override { batch_.clear(); }

  void launch() override {
    for (const Operation& operation : batch_) {
      const void* const send = operation.is_in_place() ? nullptr : address(operation.input);
      job::check_mpi(mpi_.collective(operation.collective, send, address(result_of(operation)),
                                     static_cast<int>(operation.count())),
                     "running the collective");
    }
  }

  void mark() override { marks_.push_back(Clock::now()); }

  std::vector<Seconds> wait() override {
    std::vector<Seconds> laps;
    for (std::size_t i = 1; i < marks_.size(); ++i) laps.emplace_back(marks_[i] - marks_[i - 1]);
    marks_.clear();
    return laps;
  }

 private:
  float* address(const Region& region) {
    return buffers_.at(static_cast<std::size_t>(region.buffer)).data() + region.offset;
  }

  const job::MpiModule& mpi_ = job::mpi_module();
  std::array<std::vector<float>, 2> buffers_;
  std::vector<Operation> batch_;
  std::vector<Clock::time_point> marks_;
};

}  // namespace

std::unique_ptr<bench::Backend> open_mpi_backend() { return std::make_unique<MpiBackend>(); }

}  // namespace commroof::backends
