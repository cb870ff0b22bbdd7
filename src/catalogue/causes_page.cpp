#include <map>

#include "catalogue/signature.hpp"
#include "util/regex.hpp"

namespace commroof::catalogue {
namespace {

constexpr std::string_view kCausesIntroduction = R"(# Causes of crashes and hangs

Search this page for the words of your error, or let `commroof check` do it: [Crashes and hangs](../guides/crashed.md) says how. Each
heading is the id of a finding. Under it are the lines that lead to it, each with its meaning and its fix.

A line that is marked as a symptom has several possible causes. Its entry gives the likeliest, and `check` reports that only
if it finds nothing better. This page is made from [`data/signatures.toml`](../../data/signatures.toml).
)";

std::string as_markdown_prose(const std::string& text) {
  static const Regex kSpecial(R"(([*<\[`|]|\b_|_\b))");
  return kSpecial.replace_all(text, R"(\\\1)");
}

std::string describe_signature(const Signature& row) {
  constexpr std::array kLeadByRole{"", "**A symptom.** ", "**A warning.** ", "**Only information.** "};
  Strings links;
  for (const std::string& url : row.sources) links.push_back(fmt::format("<{}>", url));
  return fmt::format("\n```text\n{}\n```\n\n{}{}{}\n\n- Fix: {}\n- Confirm: `{}`\n- Source: {}\n",
                     row.example, kLeadByRole.at(static_cast<std::size_t>(row.role)),
                     row.needs.empty() ? "" : "This reading needs other signs in the same job. ",
                     as_markdown_prose(row.explanation), as_markdown_prose(row.fix), row.confirm,
                     join(links, ", "));
}

}  // namespace

std::string render_causes_page() {
  std::map<std::string_view, std::string> by_id;
  std::string harmless;
  for (const Signature& row : signatures()) {
    if (row.role <= Role::notice) by_id[row.id] += describe_signature(row);
    if (row.role == Role::harmless)
      harmless += fmt::format("\n```text\n{}\n```\n\n{}\n", row.example, as_markdown_prose(row.explanation));
  }
  std::string page(kCausesIntroduction);
  for (const auto& [id, entries] : by_id) page += fmt::format("\n## {}\n{}", id, entries);
  return page + "\n## Harmless lines\n\nHealthy jobs print these too.\n" + harmless;
}

}  // namespace commroof::catalogue
