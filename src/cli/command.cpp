#include "cli/command.hpp"

#include <algorithm>

namespace commroof::cli {

Strings Command::flags() const {
  Strings all;
  for (const Option& option : options) {
    if (option.hidden || option.is_positional()) continue;
    for (const std::string_view spelling : split(option.names, ',')) all.emplace_back(spelling);
  }
  all.emplace_back("--help");
  return all;
}

const Option* Command::find_option(std::string_view word) const {
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return !option.is_positional() && std::ranges::count(split(option.names, ','), word) > 0;
  });
  return found == options.end() ? nullptr : &*found;
}

std::vector<Command> all_commands() {
  return {run_command(),    bench_command(),  study_command(),   tune_command(),     profile_command(),
          expect_command(), check_command(),  report_command(),  import_command(),   compare_command(),
          decode_command(), plan_command(),   load_command(),    selftest_command(), stress_command(),
          probe_command(),  manual_command(), complete_command()};
}

std::vector<Command> public_commands() {
  std::vector<Command> commands = all_commands();
  std::erase_if(commands, [](const Command& command) { return command.summary.empty(); });
  return commands;
}

Strings public_command_names() {
  Strings names;
  for (const Command& command : public_commands()) names.push_back(command.name);
  return names;
}

Option flag(std::string names, std::string help, bool& target) {
  return {.names = std::move(names),
          .help = std::move(help),
          .kind = Option::Kind::flag,
          .set = [&target](const std::string& /*text*/) { target = true; }};
}

Option words_after_dashes(std::string value_name, std::string help, Strings& target) {
  return {"words", std::move(value_name), std::move(help), Option::Kind::after_dashes,
          [&target](const std::string& word) { target.push_back(word); }};
}

Option needing(Strings flags, Option option) {
  option.needs = std::move(flags);
  return option;
}

Option hidden(Option option) {
  option.hidden = true;
  return option;
}

Option offering(std::function<Strings()> choices, Option option) {
  option.choices = std::move(choices);
  return option;
}

void add_section(std::vector<Option>& options, const std::string& section, std::vector<Option> more) {
  for (Option& option : more) {
    option.section = section;
    options.push_back(std::move(option));
  }
}

std::string as_text(const std::string& text) {
  if (text.empty()) throw InputError("the value is empty.");
  return text;
}

Bytes as_size(const std::string& text) {
  if (const auto size = parse_size(text)) return *size;
  throw InputError(fmt::format("'{}' is not a size such as 512, 64K, 16M or 8G.", text));
}

Seconds as_time(const std::string& text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"", 1}});
  for (const auto& [unit, seconds] : kUnits) {
    const auto number =
        text.ends_with(unit) ? parse_real(text.substr(0, text.size() - unit.size())) : std::nullopt;
    if (number) return Seconds(*number * seconds);
  }
  throw InputError(fmt::format("'{}' is not a time, such as 90s or 5m.", text));
}

double as_real(const std::string& text) {
  if (const auto number = parse_real(text); number >= 0) return *number;
  throw InputError(fmt::format("'{}' is not a number of 0 or more.", text));
}

std::function<int(const std::string&)> as_integer(int min, int max) {
  return [=](const std::string& text) {
    const auto number =
        text.starts_with('-') ? parse_integer(text) : std::optional<std::int64_t>(parse_c_count(text));
    if (number >= min && number <= max) return static_cast<int>(*number);
    const bool open_ended = max == std::numeric_limits<int>::max();
    throw InputError(fmt::format("'{}' is not a whole number from {} {}.", text, min,
                                 open_ended ? "up" : fmt::format("to {}", max)));
  };
}

std::function<std::vector<int>(const std::string&)> as_counts(int max) {
  return [max](const std::string& text) {
    constexpr std::size_t kMaxListed = 256;
    std::vector<int> counts;
    for (const std::string_view word : split(text, ',')) {
      const int count = as_integer(1, max)(std::string(trim(word)));
      if (std::ranges::count(counts, count) > 0) throw InputError(fmt::format("{} is named twice.", count));
      if (counts.size() == kMaxListed)
        throw InputError(fmt::format("a list may have at most {} entries.", kMaxListed));
      counts.push_back(count);
    }
    return counts;
  };
}

double as_percentage(const std::string& text) {
  return as_real(text.ends_with('%') ? text.substr(0, text.size() - 1) : text) / 100;
}

std::vector<SizeRange> as_size_ranges(const std::string& text) {
  std::vector<SizeRange> ranges;
  for (const std::string_view range : split(text, ',')) ranges.push_back(parse_size_range(range));
  return ranges;
}

std::vector<int> as_devices(const std::string& text) {
  std::vector<int> devices;
  for (const std::string_view word : split(text, ',')) {
    const int device = as_integer(0)(std::string(trim(word)));
    if (std::ranges::find(devices, device) != devices.end())
      throw InputError(fmt::format("GPU {} is named twice.", device));
    devices.push_back(device);
  }
  return devices;
}

}  // namespace commroof::cli
