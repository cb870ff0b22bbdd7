#include "supervisor/launcher_output.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "util/secrets.hpp"

namespace commroof::supervisor {

void LauncherOutput::add_line(std::string_view line, bool has_ended) {
  constexpr std::size_t kMaxLines = 4;
  constexpr std::size_t kMaxQuoteBytes = 300;
  const std::string_view text = trim(line);
  if (text.empty()) return;
  const bool is_table = text.starts_with('#') || is_digit(text.front());
  const bool is_prose =
      std::ranges::any_of(text, [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; });
  if (is_prose && !is_table && !contains(text, " NCCL ") && first_lines_.size() < kMaxLines)
    first_lines_.emplace_back(hide_secrets(text).substr(0, kMaxQuoteBytes));
  // Launchers name the process that failed at the end of a long message.
  constexpr std::array<std::string_view, 5> kFailedProcessMarkers{"Process name:", "process rank ",
                                                                  "RUNNING AT", ": task ", "local_rank: "};
  if (failed_process_line_.empty() && std::ranges::any_of(kFailedProcessMarkers, [&](std::string_view words) {
        return contains(text, words);
      }))
    failed_process_line_ = hide_secrets(text).substr(0, kMaxQuoteBytes);
  // The job went on after the earlier lines, so they do not explain its failure.
  if (is_table && !has_ended) first_lines_.clear();
}

std::optional<int> LauncherOutput::failed_rank() const {
  // The form is "Process name: [[job,step],rank]".
  if (!failed_process_line_.starts_with("Process name:")) return std::nullopt;
  return parse_count(split(split(failed_process_line_, ',').back(), ']').front());
}

std::string LauncherOutput::quote() const {
  return failed_process_line_.empty() ? join(first_lines_, " ") : failed_process_line_;
}

}  // namespace commroof::supervisor
