#include "selftest/anonymiser.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "result/result_json.hpp"
#include "util/files.hpp"
#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::selftest {
namespace {

bool is_part_of_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Replaces the first group of each match with what `replacement` returns for it.
std::string replace_groups(const Regex& pattern, std::string_view text, const auto& replacement) {
  std::string replaced;
  while (const auto match = pattern.search(text)) {
    const std::string_view group = (*match)[1];
    replaced.append(text_before(text, group)).append(replacement(group));
    text = text_after(text, group);
  }
  return replaced.append(text);
}

/// Folders name people, projects and companies. Those of /proc, /sys and /dev only name a device.
std::string without_folders(std::string_view text) {
  static const Regex kPath(R"((?:^|[\s=:"'(\[,;])((?:\.{0,2}|~)/[\w.][^\s:"',;)\]]*))");
  static const Regex kSystemPath("^/(?:proc|sys|dev/(?:infiniband|nvidia|shm/nccl-))");
  static const Regex kProgram(R"(/((?:lib[\w+-]+\.so[\d.]*|commroof|mpirun[\w.]*|nccl\.conf))$)");
  return replace_groups(kPath, text, [](std::string_view path) {
    if (kSystemPath.matches(path)) return std::string(path);
    const auto program = kProgram.search(path);
    return program ? ".../" + std::string((*program)[1]) : "...";
  });
}

/// Only these are known to hold no name. Any other variable could hold a host, a project or a folder.
bool is_harmless(const Variable& variable) {
  static const Regex kNumberOrSwitch(
      R"((?i)^(?:[\d,^=x-]*|\d*\.?\d+[kmg]?|on|off|true|false|yes|no|auto|none|all|default|.{0,2})$)");
  static const Regex kKeywordsOrDevices(
      "(?:_ALGO|_PROTO|_DEBUG|_SUBSYS|_LEVEL|_IFNAME|_HCA|_NET|_TLS|_PROVIDER|_DEVICES|_KERNEL|_MODE|_FAMILY|"
      "_LOADING|_ORDER|_btl|_pml)$");
  return kNumberOrSwitch.matches(variable.value) || kKeywordsOrDevices.matches(variable.name);
}

}  // namespace

void Anonymiser::hide(std::string_view name, std::string replacement) {
  const auto length = [](const auto& known) { return known.first.size(); };
  if (name.empty() || std::ranges::any_of(names_, [&](const auto& known) { return known.first == name; }))
    return;
  names_.emplace(std::ranges::upper_bound(names_, name.size(), std::greater{}, length), name,
                 std::move(replacement));
}

void Anonymiser::hide_host(std::string_view name) {
  const std::string_view short_name = split(name, '.').front();
  // An address is found by its form, and its first number alone is no name.
  if (name == "localhost" || (short_name != name && parse_integer(short_name))) return;
  const std::string replacement = numbered("host", short_name);
  hide(name, replacement);
  hide(short_name, replacement);
  if (short_name != name) hide(name.substr(short_name.size() + 1), "domain");
}

void Anonymiser::hide_value_of(const Variable& variable) {
  static const Regex kHoldsAHost(
      "(?:_ADDR|_ADDRESS|HOSTID|HOSTNAME|NODENAME|_HOST|COMM_ID|_SERVER|_ENDPOINT)$");
  static const Regex kName(R"(^(?:\w+://)?([\w.-]*[A-Za-z][\w.-]*)(?::\d+)?(?:/|$))");
  if (is_harmless(variable)) return;
  // A log may name such a host apart from the variable.
  if (const auto host = kName.search(variable.value); host && kHoldsAHost.matches(variable.name))
    hide_host((*host)[1]);
  if (is_recordable(variable)) hide(variable.value, "...");
}

void Anonymiser::hide_folder(std::string_view folder) {
  if (folder.size() > 1) hide(folder, "/folder");
}

std::string Anonymiser::numbered(std::string_view kind, std::string_view original) {
  auto& numbers = numbers_by_kind_[std::string(kind)];
  return fmt::format("{}{}", kind,
                     numbers.try_emplace(std::string(original), numbers.size() + 1).first->second);
}

std::string Anonymiser::without_names(std::string_view text) const {
  std::string replaced;
  for (std::size_t at = 0; at < text.size();) {
    const bool is_within_word = at > 0 && is_part_of_word(text[at - 1]) && is_part_of_word(text[at]);
    const auto found = std::ranges::find_if(names_, [&](const auto& known) {
      const std::size_t end = at + known.first.size();
      return !is_within_word && text.substr(at).starts_with(known.first) &&
             (end == text.size() || !is_part_of_word(text[end]));
    });
    replaced += found == names_.end() ? text.substr(at, 1) : found->second;
    at += found == names_.end() ? 1 : found->first.size();
  }
  return replaced;
}

std::string Anonymiser::anonymise_line(std::string_view line) {
  static const Regex kHostInUrl(R"(\w://([^\s/:"']+))");
  static const Regex kIpv4(R"((?:^|[^\d.])(\d{1,3}(?:\.\d{1,3}){3})(?:$|\D))");
  // This finds IPv6 and MAC addresses, and InfiniBand's GIDs and GUIDs. Bus ids and times have three groups.
  static const Regex kHexAddress(
      R"((?i)\b((?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b|(?:[0-9a-f]{1,4}:){3,}[0-9a-f]{1,4}\b))");
  // UUIDs, and the hashes and GUIDs in NCCL's log. A long decimal number is a size.
  static const Regex kId(R"((?i)\b([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:0x)?[0-9a-f]{12,})\b)");
  const auto address = [&](std::string_view found) {
    return found.starts_with("127.") ? std::string(found) : numbered("address", found);
  };
  std::string text = without_folders(without_names(hide_secrets(line)));
  text = replace_groups(kHostInUrl, text, address);
  text = replace_groups(kHexAddress, replace_groups(kIpv4, text, address), address);
  return replace_groups(kId, text, [&](std::string_view id) {
    return parse_integer(id) ? std::string(id) : numbered("id", id);
  });
}

void Anonymiser::anonymise(Result& result) {
  for (const Run& run : result.runs) {
    if (run.library.path) hide_folder(std::filesystem::path(*run.library.path).parent_path().string());
    // Some of these come from nccl.conf, and not from the environment.
    for (const Setting& setting : run.settings) hide_value_of({setting.name, setting.value});
  }
  // Labels and the keys below hold only commroof's own words, which it acts on. A host or a user may have the
  // same name as one of them.
  std::vector<std::vector<Label>> labels;
  labels.reserve(result.runs.size());
  for (const Run& run : result.runs) labels.push_back(run.labels);
  for_each_text(result, [&](std::string_view key, std::string& text) {
    if (key != "id" && key != "tool" && key != "created_by") text = anonymise_line(text);
  });
  for (std::size_t i = 0; i < labels.size(); ++i) result.runs[i].labels = std::move(labels[i]);
}

Anonymiser anonymiser_of_this_machine() {
  Anonymiser anonymiser;
  anonymiser.hide_host(host_name());
  for (const Variable& variable : whole_environment()) anonymiser.hide_value_of(variable);
  const passwd* const account = getpwuid(geteuid());  // NOLINT(concurrency-mt-unsafe): there is one thread.
  for (const std::string& user :
       {environment_value("USER").value_or(""), std::string(account != nullptr ? account->pw_name : "")}) {
    // "root" identifies no one, and NCCL uses the word for a rank.
    if (user != "root") anonymiser.hide(user, "user");
  }
  std::error_code ignored;
  for (const std::string& folder :
       {std::filesystem::current_path(ignored).string(), environment_value("HOME").value_or(""),
        temporary_root(), std::filesystem::path(executable_folder()).parent_path().string()})
    anonymiser.hide_folder(folder);
  return anonymiser;
}

}  // namespace commroof::selftest
