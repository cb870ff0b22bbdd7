#pragma once

#include "readers/input/input_file.hpp"
#include "result/run.hpp"

namespace commroof::readers {

struct RunDraft;

/// People paste the command above its output. It tells what the output does not: settings and registration.
class CommandHints {
 public:
  void read_line(const InputLine& line, const std::string& file);
  /// Gives the last command's facts to a run that starts here, once.
  void apply_to(RunDraft& draft, std::int64_t line);

 private:
  std::string command_;
  bool continues_ = false;
  Source source_;
};

/// Labels the run with the value of -R among the arguments of an nccl-tests program.
void label_registration(Run& run, const std::vector<std::string_view>& words);

/// The collective in a name such as "/opt/all_reduce_perf" or "h100-allgather.csv", if there is just one.
std::optional<Collective> collective_in_name(std::string_view name);

}  // namespace commroof::readers
