#include "study/journal.hpp"

#include <algorithm>
#include <filesystem>

#include "result/result_json.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::study {
namespace {

std::string first_difference(std::string_view before, std::string_view now) {
  const auto old_lines = split(before, '\n');
  const auto new_lines = split(now, '\n');
  const auto [was, is] = std::ranges::mismatch(old_lines, new_lines);
  return fmt::format("it has '{}' where this run has '{}'", was == old_lines.end() ? "" : *was,
                     is == new_lines.end() ? "" : *is);
}

}  // namespace

Journal::Journal(std::string folder, const std::string& plan, bool starts_over) : folder_(std::move(folder)) {
  make_writable_folder(folder_);
  const std::string plan_path = folder_ + "/plan.txt";
  const auto earlier = read_file(plan_path);
  if (earlier == plan && !starts_over) return;
  if (earlier && !starts_over) {
    throw InputError(
        fmt::format("cannot resume, because {} belongs to another study, machine or environment: {}. Choose "
                    "another folder, or pass --overwrite.",
                    plan_path, first_difference(*earlier, plan)));
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().string().ends_with(".step.json")) std::filesystem::remove(entry.path());
  }
  write_file_atomically(plan_path, plan);
}

std::optional<Result> Journal::find(const std::string& step) const {
  const std::string path = fmt::format("{}/{}.step.json", folder_, step);
  const auto text = read_file(path);
  try {
    return text ? std::optional(result_from_json(*text)) : std::nullopt;
  } catch (const std::exception& error) {
    throw InputError(
        fmt::format("{} is damaged ({}). Remove it to measure that step again.", path, error.what()));
  }
}

void Journal::save(const std::string& step, const Result& result) const {
  write_file_atomically(fmt::format("{}/{}.step.json", folder_, step), result_to_json(result));
}

}  // namespace commroof::study
