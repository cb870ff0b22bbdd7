#pragma once

#include <cstdint>

#include "job/group.hpp"

namespace commroof::job {

/// Processes that meet through small files in a folder that is theirs alone.
class FolderGroup final : public Group {
 public:
  FolderGroup(std::string folder, int rank, int size) : Group(rank, size), folder_(std::move(folder)) {}

  std::vector<std::string> all_gather(std::string_view mine) override;

 private:
  [[nodiscard]] std::string file_of(std::uint64_t round, int member) const;

  std::string folder_;
  std::uint64_t round_ = 0;
};

}  // namespace commroof::job
