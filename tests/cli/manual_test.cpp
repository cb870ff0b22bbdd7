// The manual's commands, links and derived pages.

#include <filesystem>

#include "cli/command.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"
#include "support/simulated_engine.hpp"
#include "support/simulated_job.hpp"
#include "support/simulated_recordings.hpp"
#include "support/traces.hpp"
#include "util/regex.hpp"

namespace commroof::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> pages_of_manual() {
  std::vector<fs::path> pages{in_source("README.md"), in_source("CHANGELOG.md"),
                              in_source("examples/README.md")};
  for (const auto& entry : fs::recursive_directory_iterator(in_source("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  std::ranges::sort(pages);
  return pages;
}

/// Returns the lines of a page's shell blocks that call commroof.
Strings commands_on(const fs::path& page) {
  static const Regex kCall(R"((?:^|[\s/])commroof"? [a-z])");
  const std::string text = replaced(read_file(page).value(), "\\\n", "");
  Strings commands;
  bool is_shell = false;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("```")) is_shell = line == "```sh";
    if (is_shell && kCall.matches(line.substr(0, line.find('#')))) commands.emplace_back(line);
  }
  return commands;
}

bool measures_gpus(const std::string& line) {
  static const Regex kMeasuring(
      R"(commroof"? (?:run|bench|selftest|tune|study [^-]|profile .*-- )|--replay)");
  return kMeasuring.matches(line.substr(0, line.find('#')));
}

/// Gives each option of the line's first call its value, which throws if either is wrong.
void take_options_of(const std::string& line) {
  static const Regex kCall(R"(commroof"? ([a-z]+)([^'"#;&|>]*))");
  const auto call = kCall.search(line).value();
  const std::vector<cli::Command> commands = cli::public_commands();
  const auto command = std::ranges::find(commands, call[1], &cli::Command::name);
  if (command == commands.end()) throw InputError("no such command");
  const auto words = split_words(call[2]);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--") break;
    if (!words[i].starts_with('-')) continue;
    const cli::Option* const option = command->find_option(words[i]);
    if (option == nullptr || option->hidden) throw InputError(fmt::format("no option {}", words[i]));
    if (option->kind != cli::Option::Kind::flag && ++i < words.size()) option->set(std::string(words[i]));
  }
}

class Manual : public InFolder {
 protected:
  /// Writes the files that the examples name.
  void lay_out_inputs() const {
    const std::string log = MadeUpLog{}.text();
    for (const char* name :
         {"all_reduce.log", "before.log", "logs/a.log", "old/a.log", "old-runs/a.log", "pair-tests/a.log",
          "node-logs/a.log", "my-run/a.log", "study/reg0.log", "results/reg0.log"})
      write(name, log);
    for (const char* name :
         {"after.log", "new/a.log", "new-runs/a.log", "study/reg2.log", "results/reg2.log"})
      write(name, MadeUpLog{.busbw_gbs = 235}.text());
    write("two-nodes.log", MadeUpLog{.hosts = {"a", "b"}}.text());
    write("ports.txt", sample("perftest.txt"));
    write("gpus.txt", sample("nvbandwidth.txt"));
    write("topo.txt", sample("topo.txt"));
    const SimulatedJob job({});
    write("slurm-4117.out", job.call_log(0));
    write("dumps/rank_0", job.pickle(0));
    write("dmesg.txt", "[    2.104211] nvidia: loading out-of-tree module taints kernel.\n");
    for (const char* folder : {"traces", "traces-before", "traces-after"}) write_traces(path(folder), {});
    for (const std::string& file : SimulatedRecordings{}.files())
      write(fmt::format("prof/{}.commroof", std::hash<std::string>{}(file)), file);
    write("prompts.jsonl", R"({"prompt": "Hello"})");
    write("config.json", sample("model-config.json"));
    for (const char* name : {"latency", "my-study", "upgrade"})
      write(fmt::format("{}/result.json", name), read_file(in_source("tests/stored/1/study.json")).value());
    fs::create_symlink(executable_folder(), path("build"));
    fs::create_symlink(in_source("examples"), path("examples"));
  }
};

TEST_F(Manual, EveryCommandThatNeedsNoGpuRuns) {
  lay_out_inputs();
  const SimulatedEngine engine({.step_ms = 2});
  static const Regex kAddress(R"(http://\S+)");
  int ran = 0;
  for (const fs::path& page : pages_of_manual()) {
    for (std::string line : commands_on(page)) {
      if (measures_gpus(line)) continue;
      if (const auto address = kAddress.search(line)) {
        line = replaced(line, std::string(address->front()),
                        fmt::format("{} --overwrite --repeats 1 --requests 1 {}", engine.server().url(),
                                    contains(line, "--rate") ? "--duration 0.3" : "--max-concurrency 2"));
      }
      const Outcome outcome = shell("kubectl() { cat all_reduce.log; }; " + line);
      // Most of the examples are there to show a problem.
      EXPECT_LE(outcome.code, contains(line, " examples/") ? 1 : 0) << page << ": " << line << "\n"
                                                                    << outcome.out << outcome.err;
      ++ran;
    }
  }
  EXPECT_GE(ran, 30);
}

TEST_F(Manual, TheOtherCommandsHaveValidOptions) {
  int checked = 0;
  for (const fs::path& page : pages_of_manual()) {
    for (const std::string& line : commands_on(page)) {
      if (!measures_gpus(line)) continue;
      EXPECT_NO_THROW(take_options_of(line)) << page << ": " << line;
      ++checked;
    }
  }
  EXPECT_GE(checked, 20);
  EXPECT_THROW(take_options_of("commroof tune --budget 1s"), InputError);
}

/// Returns the anchors that GitHub makes from the headings.
Strings anchors_in(const std::string& text) {
  Strings anchors;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('#')) continue;
    std::string anchor = replaced(lowercase(trim(line.substr(line.find(' ') + 1))), " ", "-");
    std::erase_if(anchor, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; });
    anchors.push_back(anchor);
  }
  return anchors;
}

TEST_F(Manual, ItsLinksLeadSomewhere) {
  static const Regex kLink(R"(\]\(([^):#]*)(?:#([^)]*))?\))");
  int links = 0;
  for (const fs::path& page : pages_of_manual()) {
    const std::string text = read_file(page).value();
    std::string_view rest = text;
    for (auto link = kLink.search(rest); link; link = kLink.search(rest)) {
      const fs::path target = (*link)[1].empty() ? page : page.parent_path() / (*link)[1];
      EXPECT_TRUE(fs::exists(target)) << page << link->front();
      if (!(*link)[2].empty()) {
        EXPECT_THAT(anchors_in(read_file(target).value_or("")), testing::Contains((*link)[2])) << page;
      }
      rest = text_after(rest, link->front());
      ++links;
    }
  }
  EXPECT_GE(links, 100);
}

TEST_F(Manual, ItsDerivedPagesAreCurrent) {
  for (const auto& [part, file] : {std::pair{"reference", "docs/reference/commands.md"},
                                   {"schema", "docs/result.schema.json"},
                                   {"findings", "docs/reference/findings.md"},
                                   {"causes", "docs/reference/causes.md"}}) {
    EXPECT_TRUE(shell(fmt::format("commroof manual {}", part)).out == read_file(in_source(file)))
        << "Run: build/commroof manual " << part << " >" << file;
  }
}

TEST_F(Manual, TheOutputThatItShowsIsReal) {
  static const Regex kBlock("(?s)```console\n\\$ ([^\n]+)\n(.*?)```");
  fs::create_symlink(in_source("examples"), path("examples"));
  int shown = 0;
  for (const fs::path& page : pages_of_manual()) {
    const std::string text = read_file(page).value();
    for (std::string_view rest = text; const auto block = kBlock.search(rest); ++shown) {
      const std::string printed = shell(std::string((*block)[1])).out;
      std::size_t at = 0;
      // A line of three dots marks a cut.
      const std::string parts = replaced("\n" + std::string((*block)[2]), "\n...\n", "\f");
      for (const std::string_view part : split(parts, '\f')) {
        at = printed.find(trim(part), at);
        ASSERT_NE(at, std::string::npos) << page << " shows\n" << part << "\nbut it prints\n" << printed;
      }
      rest = text_after(rest, block->front());
    }
  }
  EXPECT_GE(shown, 10);
}

TEST_F(Manual, ExplainsEveryKeyOfTheSchema) {
  static const Regex kKey(R"re(^ *"(\w+)": \{)re");
  const std::string page = read_file(in_source("docs/reference/result-format.md")).value();
  const std::string schema = read_file(in_source("docs/result.schema.json")).value();
  Strings missing;
  int keys = 0;
  for (const std::string_view line : split(schema, '\n')) {
    const auto key = kKey.search(line);
    if (!key || (*key)[1] == "properties" || (*key)[1] == "items") continue;
    ++keys;
    if (!contains(page, fmt::format("`{}`", (*key)[1])) && !contains(page, fmt::format("`{}[]`", (*key)[1])))
      add_unique(missing, (*key)[1]);
  }
  EXPECT_GE(keys, 100);
  EXPECT_EQ(join(missing, " "), "");
}

}  // namespace
}  // namespace commroof::test
