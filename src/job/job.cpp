#include "job/job.hpp"

#include <algorithm>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/record.hpp"
#include "core/text.hpp"
#include "job/folder_group.hpp"
#include "job/mpi.hpp"

namespace commroof::job {
namespace {

class SoloGroup final : public Group {
 public:
  SoloGroup() : Group(0, 1) {}
  std::vector<std::string> all_gather(std::string_view mine) override { return {std::string(mine)}; }
};

std::unique_ptr<Group> meet_in_folder(const std::string& folder) {
  constexpr std::int64_t kMostRanks = 1 << 20;
  const auto rank = parse_integer(environment_value(kRankVariable).value_or(""));
  const auto size = parse_integer(environment_value(kSizeVariable).value_or(""));
  if (!rank || !size || *rank < 0 || *rank >= *size || *size > kMostRanks) {
    throw InputError(textf("--rendezvous needs this process's rank and the number of processes in {} and {}.",
                           kRankVariable, kSizeVariable));
  }
  return std::make_unique<FolderGroup>(folder, static_cast<int>(*rank), static_cast<int>(*size));
}

std::unique_ptr<Group> meet(const JoinOptions& options) {
  if (options.needs_mpi) return join_mpi_world();
  if (options.rendezvous) return meet_in_folder(*options.rendezvous);
  if (environment_value("OMPI_COMM_WORLD_SIZE")) return join_mpi_world();
  return std::make_unique<SoloGroup>();
}

}  // namespace

Job join(const JoinOptions& options) {
  Job job{.processes = meet(options)};
  const std::string host = host_name();
  const Strings hosts = job.processes->all_gather(host);
  job.local_rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + job.processes->rank(), host));
  job.local_size = static_cast<int>(std::ranges::count(hosts, host));
  return job;
}

}  // namespace commroof::job
