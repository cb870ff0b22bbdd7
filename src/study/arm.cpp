#include "study/arm.hpp"

#include <fcntl.h>

#include "readers/debug_facts.hpp"
#include "study/interrupt.hpp"
#include "study/supervisor.hpp"

namespace commroof::study {

bool ArmOutcome::ends_the_session() const {
  return was_interrupted() || (failure && failure->code() == ExitCode::bad_input);
}

ArmOutcome run_arm(const Session& session, const std::string& name, const Strings& arguments,
                   const std::function<void(const Record&)>& on_record) {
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

  Strings words{"bench"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.insert(words.end(), {"-p", "1", "-T", textf("{}", session.timeout.count()), "--records"});
  ArmOutcome outcome;
  try {
    if (!log) refuse();
    const Layout& layout = session.layout;
    const TemporaryFolder rendezvous(layout.shared_folder);
    outcome.failure = supervise(
        worker_commands(layout, words, rendezvous.path()),
        {session.timeout, on_record, on_line, layout.cluster ? layout.cluster->hosts_by_rank() : Strings{}});
  } catch (const Error& error) {
    outcome.failure = error;
  }
  facts.describe(outcome.logged);
  return outcome;
}

}  // namespace commroof::study
