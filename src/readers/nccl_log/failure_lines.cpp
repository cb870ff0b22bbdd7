#include "readers/nccl_log/failure_lines.hpp"

#include "util/regex.hpp"

namespace commroof::readers {

std::optional<std::string_view> FailureLines::find(std::string_view text, std::int64_t line) {
  static const Regex kFailure(
      // nccl-tests and its kin, and programs after NCCL's examples.
      R"(Test (?:NCCL|RCCL|CUDA|HIP|MPI) failure|Test timeout|Ctrl-C caught|Failed[:,] (?:NCCL|Cuda) error|)"
      // PyTorch, the engines on top of it, and JAX.
      R"(Dist(?:Backend|Network|Store)Error[:(]|NCCL [eE]rror(?: in:| \d+:|:)|Watchdog caught|watchdog got stuck|)"
      R"(nccl(?:UnhandledCuda|System|Internal|Remote)Error: |ncclInvalid(?:Usage|Argument): |)"
      R"(NCCL communicator was aborted|is setting up NCCL communicator|NCCL operations have failed|)"
      R"(NCCL operation .* failed|ChildFailedError:|failed \(exitcode: -?\d|NCCL error\(\d|nccl[A-Z]\w+ failed: |)"
      R"(due to a collective timeout|EngineDeadError:|died unexpectedly|Process(?:Exited|Raised)Exception:|)"
      // Any exception that speaks of the GPU or its libraries.
      R"((?:Error|Exception): .*(?:CUDA|[Cc]uda[A-Z]|NCCL|RCCL|cuDNN|CUBLAS)|)"
      // CUDA, HIP and the driver.
      R"((?:CUDA|Cuda|HIP) (?:runtime |driver )?(?:[eE]rror|failure)(?::| '| \d| at | in \w+\()|)"
      R"((?:CUDA|HIP) out of memory|CUDA_ERROR_[A-Z_]+: |)"
      R"(NVRM: Xid |thread: \[[\d,]+\] Assertion .* failed|)"
      // Launchers, shells and the C++ runtime.
      R"(srun: error: .*tasks? [\d,-]+: |\*\*\* (?:JOB|STEP) .* CANCELLED|DUE TO TIME LIMIT|oom.kill event|)"
      R"(exited on signal|exited with non-zero status|MPI_ABORT was invoked|BAD TERMINATION|Segmentation fault|)"
      R"(Bus error|\(core dumped\)|: line \d+: +\d+ Killed|error while loading shared libraries|)"
      R"(terminate called after throwing|exits with return code = -?[1-9]|ssh: connect to host \S+ port \d+: |)"
      R"(Error from server \(\w+\): )");
  // Status reports, hints, a user's prompt, optional imports, and a search for the largest batch that fits.
  static const Regex kFalseAlarm(
      R"((?i)error: (none|no error|success)|fault handler|if you (see|get)|(prompt|generated text|sample)\W?: ["']|)"
      R"((Import|ModuleNotFound)Error: |out of memory.*\b(trying|retrying)\b)");
  static const Regex kCollectiveFrame(
      R"(File ".*(torch/distributed/(distributed_c10d|c10d_logger|_functional_collectives)|nccl\w*)\.py", line |)"
      R"(  (torch\.distributed|dist)\.(all_\w+|barrier|broadcast\w*|reduce\w*|send|recv|gather\w*|scatter\w*|)"
      R"(init_process_group|new_group)\()");
  static const Regex kException(R"((?:^|\s)[\w.]*(?:Error|Exception|KeyboardInterrupt)(?:: |\s*$))");
  static const Regex kTracebackHeading(R"(Traceback \(most recent|Last error:\s*$)");
  // The tracebacks of many ranks run into each other, so an exception may come long after its frames.
  constexpr std::int64_t kMaxTracebackLines = 200;

  // A job's script often lies beside its logs, and searches them for these very words.
  if (line == 1) is_script_ = text.starts_with("#!");
  if (is_script_) return std::nullopt;
  if (kTracebackHeading.matches(text))
    (contains(text, "Traceback") ? last_traceback_ : last_error_heading_) = line;
  if (line <= last_traceback_ + kMaxTracebackLines && kCollectiveFrame.matches(text))
    traceback_ends_by_ = line + kMaxTracebackLines;

  auto match = kFailure.search(text);
  if (match && kFalseAlarm.matches(text)) match.reset();
  if (!match && line <= traceback_ends_by_) match = kException.search(text);
  if (match) {
    traceback_ends_by_ = 0;
    return match->front();
  }
  // PyTorch prints NCCL's own warning under this heading, and that is the cause.
  if (line == last_error_heading_ + 1) return text;
  return std::nullopt;
}

}  // namespace commroof::readers
