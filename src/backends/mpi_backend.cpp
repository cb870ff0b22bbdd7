#include <algorithm>
#include <climits>
#include <cstring>

#include "backends/factory.hpp"
#include "bench/transfers.hpp"
#include "result/sweep.hpp"
#include "system/host_state.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;
using bench::Region;
using bench::Segment;

/// Calls `visit(element, its index in the segment, pattern, its offset in the pattern)`.
template <class Visit>
void for_each_element(std::byte* data, const Segment& segment, Visit visit) {
  bench::with_bits_type(segment.pattern.format.bytes, [&]<class Bits>(Bits /*tag*/) {
    auto* const elements = reinterpret_cast<Bits*>(data);
    const std::uint64_t count = segment.elements_per_share();
    bench::Pattern pattern = segment.pattern;
    for (std::uint64_t share = 0; share < segment.shares; ++share, ++pattern.rank) {
      for (std::uint64_t i = 0; i < count; ++i)
        visit(elements[(share * count) + i], (share * count) + i, pattern, i);
    }
  });
}

class MpiBackend final : public bench::Backend {
 public:
  explicit MpiBackend(int comm_size) : ranks_(comm_size) {}

  [[nodiscard]] Device device(int /*local_id*/) const override { return {}; }
  [[nodiscard]] bool is_asynchronous() const override { return false; }

  Bytes max_capacity(int sharers) override {
    return std::min<Bytes>(memory_ / (kHostBuffersPerRank * static_cast<Bytes>(sharers)), INT_MAX);
  }

  void allocate(Bytes capacity) override {
    for (std::vector<std::byte>& buffer : buffers_) buffer.resize(capacity);
  }

  void fill(int /*local_id*/, const Segment& segment) override {
    for_each_element(address(segment.region), segment,
                     []<class Bits>(Bits& element, auto /*index*/, const bench::Pattern& pattern,
                                    auto offset) { element = pattern.bits_at<Bits>(offset); });
  }

  bench::Mismatches compare(int /*local_id*/, const Segment& segment) override {
    bench::Mismatches wrong;
    for_each_element(address(segment.region), segment,
                     [&](auto element, auto index, const bench::Pattern& pattern, auto offset) {
                       if (!pattern.accepts(element, offset) && wrong.count++ == 0)
                         wrong = {1, index, element};
                     });
    return wrong;
  }

  [[nodiscard]] Region result_of(const Call& call, const Operation& operation) const override {
    const bool at_front = call.collective == Collective::reduce_scatter && operation.is_in_place();
    return at_front ? operation.input.part(operation.share, 0) : operation.output;
  }

  void enqueue(const Call& call, std::span<const Operation> operations) override {
    for (const Operation& operation : operations) {
      if (call.collective == Collective::hypercube) {
        run_hypercube(call, operation);
        continue;
      }
      bootstrap::check_mpi(
          mpi_.collective(&call, address(operation.input), address(operation.output), operation.is_in_place(),
                          static_cast<int>(operation.share / size_of(call.datatype))),
          "running the collective");
    }
  }

  void record_event() override { events_.push_back(Clock::now()); }
  void wait() override {}

  std::vector<Seconds> collect_elapsed() override {
    std::vector<Seconds> elapsed;
    for (std::size_t i = 1; i < events_.size(); ++i) elapsed.emplace_back(events_[i] - events_[i - 1]);
    events_.clear();
    return elapsed;
  }

 private:
  std::byte* address(const Region& region) {
    return buffers_.at(static_cast<std::size_t>(region.buffer)).data() + region.offset;
  }

  void run_hypercube(const Call& call, const Operation& operation) {
    if (!operation.is_in_place())
      std::memcpy(address(operation.output.part(operation.share, operation.rank)), address(operation.input),
                  operation.share);
    for (int step = 0; step < bench::transfer_steps(call.collective, ranks_); ++step) {
      std::vector<bootstrap::MpiTransfer> transfers;
      for (const auto& [sends, peer, region] : bench::transfers_of(call, operation, ranks_, step))
        transfers.push_back({sends, peer, address(region), static_cast<int>(region.bytes)});
      bootstrap::check_mpi(mpi_.transfer(transfers.data(), static_cast<int>(transfers.size())),
                           "sending and receiving");
    }
  }

  const bootstrap::MpiModule& mpi_ = bootstrap::mpi_module();
  int ranks_;
  Bytes memory_ = system::available_memory().value_or(~Bytes{0});
  std::array<std::vector<std::byte>, 2> buffers_;
  std::vector<Clock::time_point> events_;
};

class MpiFactory final : public BackendFactory {
 public:
  MpiFactory() { bootstrap::load_mpi_module(bootstrap::detect_launcher().mpi); }

  [[nodiscard]] LibraryInfo info() const override { return {bootstrap::mpi_library()}; }

  [[nodiscard]] std::optional<std::string> why_not(const Call& call,
                                                   const RankLayout& /*layout*/) const override {
    if (bench::format_of(call.datatype).exponent_bits > 0 && size_of(call.datatype) < sizeof(float))
      return fmt::format("MPI has no type {}", name_of(call.datatype));
    if (call.reduction > Reduction::min)
      return fmt::format("MPI has no operator {}", name_of(call.reduction));
    return std::nullopt;
  }

  std::unique_ptr<bench::Backend> open(const RankLayout& layout, bootstrap::RankGroup& /*threads*/,
                                       int /*thread*/) override {
    bootstrap::check_mpi(bootstrap::mpi_module().split(layout.own_group()), "forming groups");
    return std::make_unique<MpiBackend>(layout.ranks_in(layout.own_group()));
  }
};

}  // namespace

std::unique_ptr<BackendFactory> make_mpi_factory(const BackendOptions& /*options*/) {
  return std::make_unique<MpiFactory>();
}

}  // namespace commroof::backends
