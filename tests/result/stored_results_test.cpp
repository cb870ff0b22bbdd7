// Results that released versions wrote, the schema, and their reports in a browser.

#include <filesystem>

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"
#include "util/json.hpp"

namespace commroof::test {
namespace {

Strings stored_results() {
  Strings paths{in_source("examples/h200.json")};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(in_source("tests/stored"))) {
    if (entry.path().extension() == ".json") paths.push_back(entry.path());
  }
  return paths;
}

class StoredResults : public InFolder {};

TEST_F(StoredResults, OpenWhole) {
  ASSERT_GE(stored_results().size(), 17U);
  for (const std::string& file : stored_results()) {
    const Outcome outcome = shell(shell_command({"commroof", "import", file, "--json"}));
    const Result result = result_from_json(outcome.out);
    // `import` warns of a job's log that has neither rows nor dumps beside it.
    ASSERT_EQ(outcome.code, file.ends_with("/crash.json") ? 1 : 0) << outcome.err;
    // The way back to the stored file may only remove keys, or make a value unknown again.
    for (const Json& step : Json::diff(Json::parse(outcome.out), Json::parse(read_file(file).value())))
      EXPECT_TRUE(text_at(step, "op") != "add" && member(step, "value").is_null())
          << file << " " << text_at(step, "path");
    EXPECT_EQ(shell(shell_command({"commroof", "report", file, "-o", "out"})).code, 0) << file;
    if (has_rows(result) || !result.serving.empty() || !result.jobs.empty()) {
      EXPECT_EQ(shell(shell_command({"commroof", "compare", file, file})).code, 0) << file;
    }
  }
}

TEST_F(StoredResults, TheyKeepTheirFindings) {
  for (const auto& [file, id] : {std::pair{"calls", "collective-mismatch"},
                                 {"crash", "gpu-out-of-memory"},
                                 {"hang", "rank-missing"},
                                 {"load", "server-queueing"},
                                 {"straggler", "straggler"}}) {
    const std::string stored = in_source(fmt::format("tests/stored/1-from-0.2/{}.json", file));
    EXPECT_THAT(shell(shell_command({"commroof", "check", stored})).out, HasSubstr(fmt::format("[{}]", id)));
  }
}

TEST_F(StoredResults, ANewerFormatIsRefusedByEveryCommand) {
  write("new.json",
        replaced(read_file(in_source("tests/stored/1/run.json")).value(), "\"format\": 1", "\"format\": 2"));
  for (const char* words :
       {"import", "check", "report", "compare new.json", "decode --model qwen3-8b --from"}) {
    const Outcome outcome = shell(fmt::format("commroof {} new.json", words));
    EXPECT_EQ(outcome.code, 2);
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr("new.json"), HasSubstr("format 2"), HasSubstr("Upgrade commroof")));
  }
}

TEST_F(StoredResults, TheyAndTodaysOutputsMeetTheSchema) {
  if (lacks_program("jsonschema")) GTEST_SKIP() << "no jsonschema";
  Strings files = stored_results();
  Strings words{"jsonschema",   in_source("docs/result.schema.json"), "-i", "imported.json", "-i",
                "analysed.json"};
  for (const std::string& file : files) words.insert(words.end(), {"-i", file});
  write("logs/a", sample("all_reduce.log") + sample("topo.txt"));
  for (const char* name : {"lspci.txt", "vllm-serving.log", "nccl-tests.json"})
    write(fmt::format("logs/{}", name), sample(name));
  const Outcome valid =
      shell("commroof import logs --json >imported.json && commroof report logs --json >analysed.json && " +
            shell_command(words));
  EXPECT_EQ(valid.code, 0) << valid.err;
  write("imported.json", replaced(read("imported.json"), "\"out_of_place\"", "\"elsewhere\""));
  EXPECT_THAT(shell(shell_command(words)).err, HasSubstr("'elsewhere' is not one of"));
}

TEST_F(StoredResults, TheirReportsOpenOfflineInABrowserWithoutAnError) {
  if (lacks_program("chromium")) GTEST_SKIP() << "no chromium";
  std::string frames;
  int number = 0;
  for (const std::string& file : stored_results()) {
    ASSERT_EQ(shell(shell_command({"commroof", "report", file, "-o", fmt::format("{}", ++number)})).code, 0);
    frames += fmt::format(R"(<iframe src="{}/report.html"></iframe>)", number);
  }
  ASSERT_EQ(shell("commroof decode --model llama-3.1-70b --system h100_sxm -o .").code, 0);
  // One page with faults shows that each report's would be seen.
  write("faulty.html",
        replaced(read("decode.html"), "</svg>", R"(<circle r="nan"/></svg><img src="lost.png">)"));
  write("all.html", frames + R"(<iframe src="decode.html"></iframe><iframe src="faulty.html"></iframe>)");
  const Outcome outcome = shell(fmt::format(
      "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
      "--disable-component-update --disable-sync --disable-quic --host-resolver-rules='MAP * ~NOTFOUND' {} "
      "--user-data-dir=profile --enable-logging=stderr --dump-dom file://$PWD/all.html 2>&1 | grep :CONSOLE",
      geteuid() == 0 ? "--no-sandbox" : ""));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("<circle> attribute r"), HasSubstr("lost.png")));
  EXPECT_THAT(split(trim(outcome.out), '\n'), testing::Each(HasSubstr("faulty.html")));
}

}  // namespace
}  // namespace commroof::test
