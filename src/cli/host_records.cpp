#include "cli/host_records.hpp"

#include <algorithm>
#include <utility>

#include "system/host_state.hpp"

namespace commroof::cli {

void report_hosts(JobMember& member, const bench::RecordSink& sink) {
  job::Job& job = member.job();
  member.post().begin("reading the machine's state");
  std::string lines;
  if (std::ranges::find(job.hosts, host_name()) - job.hosts.begin() == job.processes->rank()) {
    Host host = system::describe_host();
    const std::vector<Gpu> gpus = std::exchange(host.before.gpus, {});
    lines = encode_record(host);
    for (const Gpu& gpu : gpus) lines += "\n" + encode_record(gpu);
  }
  // Ranks that poll at a barrier would make their host look busy.
  if (lines.empty()) std::this_thread::sleep_for(system::kTimeToSeeLoad * 2);
  member.post().enter(Phase::meeting);
  const Strings all = job.processes->all_gather(lines);
  if (!member.leads()) return;
  for (const std::string& own : all) {
    for (const std::string_view line : split(own, '\n')) {
      if (const auto record = decode_record(line)) sink(*record);
    }
  }
}

}  // namespace commroof::cli
