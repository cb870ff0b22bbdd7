#include "worker/host_records.hpp"

#include <algorithm>

#include "system/host_state.hpp"

namespace commroof::worker {

void report_hosts(JobMember& member, const bench::RecordSink& sink) {
  bootstrap::Job& job = member.job();
  member.post().begin("reading the machine's state");
  std::string line;
  if (std::ranges::find(job.hosts, host_name()) - job.hosts.begin() == job.processes->rank())
    line = encode_record(system::describe_host());
  // Ranks that poll at a barrier would make their host look busy.
  if (line.empty()) std::this_thread::sleep_for(system::kTimeToSeeLoad * 2);
  member.post().enter(Phase::meeting);
  const Strings all = job.processes->all_gather(line);
  if (!member.leads()) return;
  for (const std::string& own : all) {
    if (const auto record = decode_record(own)) sink(*record);
  }
}

}  // namespace commroof::worker
