// Files as people paste, export and collect them read like clean ones.

#include "support/answers.hpp"
#include "support/process.hpp"
#include "util/error.hpp"
#include "util/json.hpp"

namespace commroof::test {
namespace {

/// Gives the function each line with its number.
template <class Change>
std::string each_line(const std::string& text, Change change) {
  std::string changed;
  int number = 0;
  for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n'))
    changed += change(std::string(line), ++number) + "\n";
  return changed;
}

Strings essence_of(const std::string& text) {
  const Result result = read_text(text);
  Strings facts{answer_to(result)};
  for (const commroof::Run& run : result.runs) {
    facts.push_back(fmt::format("{} {} {} {}", run.collective ? name_of(*run.collective) : "?",
                                run.ranks.value_or(0), run.nodes.value_or(0), run.points.size()));
    for (const Point& point : run.points) facts.push_back(fmt::format("{} {}", point.bytes, point.time_us));
  }
  return facts;
}

std::string as_json_string(const std::string& text) { return Json(text).dump(); }

TEST(PastedLogs, ReadLikeTheLogItself) {
  const std::string log = sample("all_reduce.log");
  const std::string header = log.substr(0, log.find("#\n#   "));
  const std::string list =
      each_line(log, [](const std::string& line, int) { return "  " + as_json_string(line) + ","; });
  for (const std::string& form : {
           each_line(log,
                     [](const std::string& line, int number) { return fmt::format("{}:{}", number, line); }),
           each_line(log, [](const std::string& line, int) { return "^[[0m" + line + "^M"; }),
           each_line(log, [](const std::string& line, int) { return line + "  "; }),
           each_line(log, [](const std::string& line,
                             int) { return line.starts_with('#') ? line : replaced(line, ".", ","); }),
           each_line(log,
                     [](const std::string& line, int) {
                       return fmt::format(R"({{"log":{},"stream":"stdout"}})", as_json_string(line + "\n"));
                     }),
           each_line(log,
                     [](std::string line, int) {
                       if (!line.starts_with('#')) line.insert(85, "[0]").insert(52, "[0]");
                       return "[0] " + line;
                     }),
           fmt::format(R"({{"output": {}}})", as_json_string(log)),
           "\"stdout_lines\": [\n" + list + "]\n",
           fmt::format("\"stdout\": {},\n\"stdout_lines\": [\n{}]\n", as_json_string(log), list),
           fmt::format("The setup:\n```\n{}```\nAll of it:\n```\n{}```\n", header, log),
       })
    EXPECT_EQ(essence_of(form), essence_of(log)) << form;
}

TEST(PastedLogs, LineNumbersAreNoRanksButSrunsLabelsAre) {
  const std::string log = MadeUpLog{}.text();
  EXPECT_EQ(answer_to(each_line(
                log + log, [](const std::string& line, int at) { return fmt::format("{}:{}", at, line); })),
            "info: as-expected");
  const auto labelled = [&](int rank) {
    return each_line(log, [&](const std::string& line, int) { return fmt::format("{}: {}", rank, line); });
  };
  EXPECT_EQ(answer_to(labelled(0) + labelled(1)), "single-rank");
}

TEST(PastedLogs, AHeaderOfAnotherProcessIsARunThatHung) {
  const std::string log = MadeUpLog{}.text();
  EXPECT_EQ(answer_to(replaced(log.substr(0, log.find("#  size")), "Pid 1", "Pid 9") + log), "run-aborted");
}

TEST(PastedLogs, AnElidedDeviceListStillShowsOneNode) {
  std::string log = MadeUpLog{}.text();
  log.replace(log.find("#  Rank 2 "), log.find("#  Rank 7 ") - log.find("#  Rank 2 "), "...\n");
  EXPECT_EQ(answer_to(log), "info: as-expected");
  log.erase(log.find("#  Rank 7 "), log.find("#  size") - log.find("#  Rank 7 "));
  EXPECT_EQ(read_text(log).runs.at(0).nodes, std::nullopt);
  EXPECT_EQ(read_text(replaced(log, "nGpus 1", "nGpus 8")).runs.at(0).nodes, 1);
}

TEST(PastedLogs, AConnectionSurvivesABreakAtAnyPlaceInItsTransport) {
  for (const char* via : {"NET/Socket/0", "NET/IB/1/GDRDMA"}) {
    const std::string line =
        fmt::format("a:100:101 [0] NCCL INFO Channel 00/0 : 7[7] -> 8[0] [receive] via {}", via);
    for (std::size_t at = line.find(" : ") + 1; at < line.size(); ++at) {
      const std::string broken = fmt::format("{}\n{}\n", trim(line.substr(0, at)), trim(line.substr(at)));
      const auto transports = read_text(broken).runs.at(0).transports;
      ASSERT_EQ(transports.size(), 1U) << broken;
      EXPECT_EQ(std::pair(transports[0].via, transports[0].gpu_direct),
                std::pair(read_text(line + "\n").runs.at(0).transports.at(0).via, contains(via, "GDRDMA")))
          << broken;
    }
  }
}

TEST(PastedLogs, WhatCannotBeReadIsRefusedWithItsCause) {
  EXPECT_THAT([] { read_text(replaced(MadeUpLog{}.text(), "\n", " ") + "\n"); },
              refuses_naming("log:1: ", "line breaks"));
  EXPECT_THAT([] { read_text("PK\x03\x04 and so on"); }, refuses_naming(" zip"));
  EXPECT_THAT([] { read_text("\xFD\x37zXZ and so on"); }, refuses_naming("xz"));
}

TEST(PastedLogs, NvidiaSmiMayEndInBlanksAndOtherToolsMayPrintDecimalCommas) {
  EXPECT_EQ(answer_to(std::string(
                "GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-1)  \nNo NVLink: all links are inactive \n")),
            "nvlink-inactive");
  EXPECT_EQ(essence_of(replaced(sample("osu.txt"), "250.00", "250,00")), essence_of(sample("osu.txt")));
  const Result served =
      read_text("==== Serving Benchmark Result ====\nOutput token throughput (tok/s): 81,40\n=====\n");
  EXPECT_EQ(served.serving.at(0).points.at(0).tok_s, 81.4);
}

std::vector<int> ranks_of_runs(const std::string& text) {
  std::vector<int> ranks;
  for (const commroof::Run& run : read_text(text).runs) ranks.push_back(run.ranks.value_or(0));
  return ranks;
}

TEST(SeveralSweeps, InOneMarkdownFileStayApart) {
  const auto whole = [](int gpus) {
    return replaced(MadeUpLog{.gpus_per_host = gpus}.text(), "# Out of bounds values : 0 OK\n", "");
  };
  const auto rows = [&](int gpus) { return whole(gpus).substr(whole(gpus).find("     1048576")); };
  EXPECT_THAT(ranks_of_runs(rows(2) + rows(4) + rows(8)), ElementsAre(2, 4, 8));
  EXPECT_THAT(ranks_of_runs(fmt::format("```\n{}```\n## Fewer\n```\n{}```\n", whole(8), rows(4))),
              ElementsAre(8, 4));
  EXPECT_THAT(ranks_of_runs(fmt::format("{}With 4 GPUs\n{}", whole(8), rows(4))), ElementsAre(8, 4));
  // Under its own header, a sweep that starts again is a cycle of -N.
  EXPECT_THAT(ranks_of_runs(whole(8) + rows(8)), ElementsAre(8));

  const auto table = [](double factor) {
    return fmt::format(
        "\n| size (bytes) | time (us) | algbw (GB/s) | busbw (GB/s) |\n|---|---|---|---|\n"
        "| 1000000 | 10.0 | 100.00 | {:.2f} |\n| 2000000 | 10.0 | 200.00 | {:.2f} |\n",
        100 * factor, 200 * factor);
  };
  const Result tables = read_text("## 4 GPUs" + table(1.5) + "\n## 8 GPUs" + table(1.75),
                                  {.collective = Collective::all_reduce});
  ASSERT_EQ(tables.runs.size(), 2U);
  EXPECT_EQ(std::pair(tables.runs[0].ranks, tables.runs[1].ranks),
            std::pair(std::optional(4), std::optional(8)));
}

TEST(RcclTests, JsonIsReadAsLinesAsAListAndIndented) {
  Json rows = Json::array();
  std::string lines;
  for (const int in_place : {0, 1}) {
    rows.push_back({{"numCycle", 0},
                    {"name", "AllReduce"},
                    {"nodes", 1},
                    {"ranks", 1},
                    {"ranksPerNode", 1},
                    {"gpusPerRank", 8},
                    {"size", 1000000},
                    {"type", "float"},
                    {"redop", "sum"},
                    {"inPlace", in_place},
                    {"time", 10.0},
                    {"algBw", 100.0},
                    {"busBw", 175.0},
                    {"wrong", in_place == 1 ? "3" : "N/A"}});
    lines += rows.back().dump() + "\n";
  }
  for (const std::string& text :
       {lines, "[\n" + replaced(lines, "}\n{", "},\n{") + "]\n", rows.dump(), rows.dump(2)}) {
    const commroof::Run run = read_texts({{"out.json", text}}).runs.at(0);
    EXPECT_EQ(std::tuple(run.tool, run.library.name, run.ranks, run.nodes, run.launch),
              std::tuple("rccl-tests", "RCCL", 8, 1, Launch::eager));
    ASSERT_EQ(run.points.size(), 2U) << text;
    EXPECT_EQ(std::tuple(run.points[0].placement, run.points[0].wrong, run.points[1].placement,
                         run.points[1].wrong),
              std::tuple(Placement::out_of_place, std::nullopt, Placement::in_place, 3U));
  }
}

TEST(Spreadsheets, APointBeforeThreeDigitsMeansWhatTheOtherRowsShowOrIsRefused) {
  const auto first_rate = [](const char* rows) {
    return read_text(fmt::format("concurrency;tok_s\n{}", rows)).serving.at(0).points.at(0).tok_s;
  };
  EXPECT_EQ(first_rate("64;1.890\n1;81,4\n"), 1890);
  EXPECT_EQ(first_rate("64;1.890\n1;0.5\n"), 1.89);
  EXPECT_EQ(first_rate("64;1,890\n1;81.4\n"), 1890);
  EXPECT_THAT(read_text("concurrency;tok_s\n64;1.890\n").notes.at(0), unread_note("log:2: ", "1.890"));
  const commroof::Run run = read_text("ranks,nodes,bytes,time_us\n8.0,1.0,8.0,2.5\n").runs.at(0);
  EXPECT_EQ(std::pair(run.ranks, run.nodes), std::pair(std::optional(8), std::optional(1)));
}

}  // namespace
}  // namespace commroof::test
