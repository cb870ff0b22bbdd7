#include "study/arm.hpp"

#include <fcntl.h>

#include "readers/debug_facts.hpp"
#include "study/interrupt.hpp"
#include "study/supervisor.hpp"

namespace commroof::study {

bool ArmOutcome::ends_the_session() const {
  return was_interrupted() || (failure && failure->code() == ExitCode::bad_input);
}

/// `start` runs the commands, with the supervision that it is given.
static ArmOutcome run_logged(const Session& session, const std::string& name,
                             const std::function<std::optional<Error>(Supervision)>& start) {
  const std::string log_path = textf("{}/{}.log", session.log_folder, name);
  const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  const auto refuse = [&] { throw InputError(textf("cannot write {}: {}.", log_path, errno_text(errno))); };
  readers::DebugLineSplitter splitter;
  readers::DebugFacts facts;
  std::int64_t lines = 0;
  const auto on_line = [&](std::string_view line) {
    ++lines;
    if (const auto debug = splitter.split(line)) facts.take(*debug, log_path, lines);
    if (!write_all(log.get(), textf("{}\n", line))) refuse();
  };

  ArmOutcome outcome;
  try {
    if (!log) refuse();
    const std::optional<Cluster>& cluster = session.layout.cluster;
    outcome.failure = start({session.timeout, [](const Record& /*record*/) {}, on_line,
                             cluster ? cluster->hosts_by_rank() : Strings{}});
  } catch (const Error& error) {
    outcome.failure = error;
  }
  facts.describe(outcome.logged);
  return outcome;
}

std::vector<Command> arm_commands(const Layout& layout, const Strings& arguments, Seconds timeout,
                                  const std::string& folder) {
  Strings words{"bench"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.insert(words.end(), {"-p", "1", "-T", textf("{}", timeout.count()), "--records"});
  return worker_commands(layout, words, folder);
}

ArmOutcome run_arm(const Session& session, const std::string& name, const Strings& arguments,
                   const std::function<void(const Record&)>& on_record) {
  return run_logged(session, name, [&](Supervision supervision) {
    const TemporaryFolder rendezvous(session.layout.shared_folder);
    supervision.on_record = on_record;
    return supervise(arm_commands(session.layout, arguments, session.timeout, rendezvous.path()),
                     supervision);
  });
}

ArmOutcome run_foreign(const Session& session, const std::string& name, const Command& command) {
  return run_logged(session, name, [&](Supervision supervision) {
    supervision.has_records = false;
    return supervise({command}, supervision);
  });
}

}  // namespace commroof::study
