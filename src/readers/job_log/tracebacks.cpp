#include "readers/job_log/tracebacks.hpp"

#include "readers/job_log/call_names.hpp"
#include "readers/job_log/line_origin.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

constexpr const char* kTracebackHeading = R"(Traceback \(most recent call last\)|Exception ignored in)";
constexpr const char* kPythonFrame = R"re(File "([^"]*)", line (\d+)(?:, in (\S+))?)re";
constexpr const char* kCallOfCollective =
    R"(  (?:torch\.distributed|dist)\.(?:all_\w+|barrier|broadcast\w*|reduce\w*|send|recv|gather\w*|scatter\w*|)"
    R"(init_process_group|new_group)\()";

std::string rank_tag_of(std::string_view text) {
  static const Regex kTag(R"(\[rank\d+\]:|pid=\d+)");
  constexpr std::size_t kMaxPrefixLength = 80;
  const auto tag = kTag.search(text.substr(0, kMaxPrefixLength));
  return tag ? std::string(tag->front()) : "";
}

}  // namespace

Strings Tracebacks::patterns() { return {kTracebackHeading, kPythonFrame, kCallOfCollective}; }

bool Tracebacks::read_line(const InputLine& line) {
  static const Regex kHeading(kTracebackHeading);
  static const Regex kFrame(kPythonFrame);
  static const Regex kCall(kCallOfCollective);
  static const Regex kCollectiveFile(
      R"((torch/distributed/(distributed_c10d|c10d_logger|_functional_collectives)|nccl\w*)\.py$)");
  static const Regex kOnlyAWarning(R"(\b[IW]\d?\d\d\d \d\d:|WARNING|\bINFO\b)");
  static const Regex kFromExceptHook(R"(\[rank\d+\]: Traceback)");
  constexpr std::size_t kMaxOpenTracebacks = 200'000;

  if ((contains(line.text, "Traceback") || contains(line.text, "Exception")) && kHeading.matches(line.text)) {
    if (contains(line.text, "Exception ignored in")) ignored_heading_ = line.number + 1;
    if (line.number <= ignored_heading_ || kOnlyAWarning.matches(line.text) ||
        by_tag_.size() >= kMaxOpenTracebacks) {
      close(line);
    } else {
      by_tag_[rank_tag_of(line.text)] = {.last_line = line.number,
                                         .is_uncaught = kFromExceptHook.matches(line.text),
                                         .rank = origin_of(line.text).printer.rank};
    }
    return true;
  }
  const auto frame = contains(line.text, "File \"") ? kFrame.search(line.text) : std::nullopt;
  if (!frame && !kCall.matches(line.text)) return false;
  if (open_at(line) == nullptr) return true;
  Open& open = by_tag_.at(rank_tag_of(line.text));
  open.last_line = line.number;
  open.is_in_collective = open.is_in_collective || !frame || kCollectiveFile.matches((*frame)[1]);
  // The innermost frame comes last.
  if (frame && merit_of_frame((*frame)[1]) >= std::max(open.merit, 1)) {
    FrameChooser chooser;
    chooser.offer((*frame)[1], (*frame)[2], (*frame)[3]);
    open.frame = chooser.frame();
    open.merit = merit_of_frame((*frame)[1]);
  }
  return true;
}

const Tracebacks::Open* Tracebacks::open_at(const InputLine& line) const {
  // The lines of thousands of ranks can lie between two of one rank, but only if tags tell them apart.
  constexpr std::int64_t kMaxUntaggedGap = 200;
  if (by_tag_.empty()) return nullptr;
  const auto open = by_tag_.find(rank_tag_of(line.text));
  if (open == by_tag_.end()) return nullptr;
  return !open->first.empty() || line.number <= open->second.last_line + kMaxUntaggedGap ? &open->second
                                                                                         : nullptr;
}

void Tracebacks::close(const InputLine& line) { by_tag_.erase(rank_tag_of(line.text)); }

}  // namespace commroof::readers
