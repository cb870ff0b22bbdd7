#pragma once

#include <cstdint>

#include "bootstrap/group.hpp"
#include "util/clock.hpp"

namespace commroof::bootstrap {

/// Processes that meet through small files, on one host or on shared storage. Rank 0 collects and publishes
/// each round, so the files that are opened grow with the number of processes and not with its square.
class FolderGroup final : public Group {
 public:
  /// What an earlier job left in the folder does no harm, and the folder goes when the group leaves. Throws
  /// MeasurementError, naming those that are missing, unless all have come within `patience`.
  FolderGroup(std::string folder, int rank, int size, Seconds patience);

  std::vector<std::string> all_gather(std::string_view mine) override;
  void leave() override;
  [[nodiscard]] bool has_sharp_barrier() const override { return false; }

 private:
  void call_the_roll(Seconds patience);
  void answer_the_roll(Seconds patience);
  std::vector<std::string> collect(std::string_view mine);
  [[nodiscard]] std::string file_of(std::uint64_t round, std::string_view member) const;

  std::string folder_;
  std::string session_;  ///< A folder within, whose name is new.
  std::uint64_t round_ = 0;
};

}  // namespace commroof::bootstrap
