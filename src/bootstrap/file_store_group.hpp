#pragma once

#include <cstdint>

#include "bootstrap/rank_group.hpp"
#include "util/clock.hpp"

namespace commroof::bootstrap {

/// Processes that exchange data through small files, on one host or on shared storage. Rank 0 gathers and
/// publishes each round, so the number of file accesses is linear in the number of processes.
class FileStoreGroup final : public RankGroup {
 public:
  /// Files that an earlier job left in the folder do no harm, and `leave` removes the folder. Throws a
  /// MeasurementError that names the missing processes unless all join within the timeout.
  FileStoreGroup(std::string folder, int rank, int size, Seconds timeout);

  Strings all_gather(std::string_view mine) override;
  void leave() override;
  [[nodiscard]] bool has_low_skew_barrier() const override { return false; }

 private:
  void lead_rendezvous(Seconds timeout);
  void join_rendezvous(Seconds timeout);
  Strings gather_to_root(std::string_view mine);
  [[nodiscard]] std::string file_of(std::uint64_t round, std::string_view sender) const;

  std::string folder_;
  std::string round_folder_;  ///< A subfolder with a random name, which no earlier job has used.
  std::uint64_t round_ = 0;
};

}  // namespace commroof::bootstrap
