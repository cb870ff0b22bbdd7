// These tests run the whole pipeline through the real binary, over MPI.

#include <nlohmann/json.hpp>

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "system/host_state.hpp"
#include "util/regex.hpp"

namespace commroof::test {
namespace {

constexpr const char* kShortRun = "commroof run --backend mpi --ranks 2 --quick --max-bytes 128K -o out";

class RunCommand : public WithMpi {
 protected:
  Outcome run_with_fault(const std::string& fault) {
    return shell(
        fmt::format("MPI_FAULT={} LD_PRELOAD={} {}", fault, built("stand_ins/libmpi_faults.so"), kShortRun));
  }
};

TEST_F(RunCommand, WithoutAGpuSaysSoFirstAndWritesTheWholeFolder) {
  if (system::has_nvidia_gpu()) GTEST_SKIP() << "this machine has a GPU";
  const Outcome outcome = shell("commroof run --quick && mv commroof-2* out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.err, AllOf(::testing::StartsWith("No NVIDIA GPU was found"), HasSubstr("s left")));
  EXPECT_THAT(outcome.out, HasSubstr("[host-memory]"));
  // Other work on the machine adds findings and marks rows. The rest must leave room on one screen.
  const std::string screen = Regex(R"(\n(?:warning|info) \[(?:.+\n)+|  ! .*)").replace_all(outcome.out, "");
  EXPECT_LE(split(trim(screen), '\n').size(), 20U) << outcome.out;
  for (const std::string_view line : split(screen, '\n')) EXPECT_LE(display_width(line), 80U) << line;

  const Result result = result_in("out");
  ASSERT_EQ(result.runs.size(), 3U);
  std::size_t points = 0;
  for (const commroof::Run& run : result.runs) {
    EXPECT_TRUE(run.complete && run.medium == Medium::host_memory);
    for (const Point& point : run.points) {
      EXPECT_EQ(point.wrong, 0U);
      EXPECT_TRUE(point.time_low_us <= point.time_us && point.time_us <= point.time_high_us &&
                  point.samples >= 6);
      ++points;
    }
  }
  EXPECT_EQ(result.runs[0].points.front().bytes, 8U);
  EXPECT_EQ(split(trim(read("out/result.csv")), '\n').size(), points + 1);
  EXPECT_THAT(read("out/report.md"), HasSubstr("(charts/all_gather-latency.svg)"));
  EXPECT_THAT(read("out/charts/all_gather-latency.svg"), HasSubstr("no GPU"));
  EXPECT_THAT(read("out/report.html"),
              AllOf(HasSubstr("<svg"), Not(HasSubstr("src=")), Not(HasSubstr("<script"))));
  EXPECT_THAT(read("out/logs/eager.log"), HasSubstr("Out of bounds values : 0 OK"));
}

TEST_F(RunCommand, JsonHasThePromisedKeysAndNoSecrets) {
  const Outcome outcome = shell(
      fmt::format("NCCL_PROTO=LL NCCL_API_TOKEN=hunter2 MY_DATA=hunter2 {} --ranks 3 --json", kShortRun));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const auto json = nlohmann::json::parse(outcome.out);
  const auto& run = json.at("runs").at(0);
  EXPECT_EQ(json.at("format"), 1);
  EXPECT_EQ(run.at("collective"), "all_reduce");
  EXPECT_EQ(run.at("ranks"), 3);
  EXPECT_EQ(run.at("launch"), "eager");
  EXPECT_TRUE(run.at("library").at("version").is_string());
  EXPECT_TRUE(run.at("summary").at("floor_us").is_number());
  EXPECT_TRUE(run.at("summary").at("peak_link_gbs").is_null());
  const auto& point = run.at("points").back();
  EXPECT_EQ(point.at("placement"), "in_place");
  EXPECT_TRUE(point.at("algorithm").is_null() && point.at("protocol").is_null());
  const double algbw = point.at("bytes").get<double>() / point.at("time_us").get<double>() / 1e3;
  EXPECT_NEAR(point.at("algbw_gbs"), algbw, 1e-9);
  EXPECT_NEAR(point.at("busbw_gbs"), algbw * 4 / 3, 1e-9);

  EXPECT_THAT(read("out/report.md"), HasSubstr("| NCCL_PROTO | LL | environment |"));
  EXPECT_EQ(shell("grep -r hunter2 out").code, 1);
  EXPECT_THAT(outcome.out, Not(HasSubstr("hunter2")));
}

TEST_F(RunCommand, OneCorruptElementFailsTheRunAndIsNamed) {
  const Outcome outcome = run_with_fault("corrupt");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("[wrong-results]"), HasSubstr("all_reduce of 8 KiB"),
                                            HasSubstr("rank 1"), HasSubstr("index 1234")));
  const std::vector<Point> points = result_in("out").runs.at(0).points;
  const auto corrupt = std::ranges::find(points, 8 * kKiB, &Point::bytes);
  ASSERT_NE(corrupt, points.end());
  EXPECT_EQ(corrupt->wrong, 1U);
}

TEST_F(RunCommand, AnElementThatWasNeverWrittenIsCaughtByThePoison) {
  const Outcome outcome = run_with_fault("unwritten");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("nothing"), HasSubstr("rank 1"), HasSubstr("index 1234")));
}

TEST_F(RunCommand, ABusyMachineGetsAWarningWhichStrictMakesAFailure) {
  // The stand-in lets waiting ranks sleep. Otherwise every message would wait out a time slice on the one
  // CPU.
  const Outcome outcome =
      shell(fmt::format("taskset -cp \"$(taskset -cp $$ | grep -oE '[0-9]+$')\" $$; (while :; do :; done) & "
                        "LD_PRELOAD={} {} --strict; code=$?; kill $!; exit $code",
                        built("stand_ins/libmpi_faults.so"), kShortRun));
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("warning [busy-machine]"), HasSubstr("CPU")));
}

TEST_F(RunCommand, RecordsTheGpusThatNvmlReports) {
  ASSERT_EQ(shell(fmt::format("LD_LIBRARY_PATH={} {}", built("stand_ins"), kShortRun)).code, 0);
  const Host host = result_in("out").hosts.at(0);
  const Gpu& gpu = host.after.value().gpus.at(1);
  EXPECT_EQ(nvlinks_to(gpu, kNvSwitch), 17);
  EXPECT_EQ(gpu.nvlinks.at(0).signalling_gbs, 26.562);
  EXPECT_THAT(host.before.gpus.at(0).paths, ElementsAre("X", "NV17", "NV18"));
  EXPECT_THAT(gpu.throttling.value(), ElementsAre("thermal (hardware)"));
  EXPECT_EQ(gpu.processes.value().at(0).pid, 4117);
  EXPECT_FALSE(gpu.processes.value().at(0).memory_bytes || gpu.sm_clock_mhz);
}

TEST_P(Refuses, WithOneMessageBeforeMeasuring) {
  const Refusal& refusal = GetParam();
  const Outcome outcome = shell(fmt::format("export STAND_INS={}; {}", built("stand_ins"), refusal.script));
  EXPECT_EQ(outcome.code, refusal.code);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(refusal.message), Not(HasSubstr("%]"))));
  EXPECT_EQ(outcome.err.find("error: "), outcome.err.rfind("error: "));
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(shell("ls -d commroof-*").out, "");
}

INSTANTIATE_TEST_SUITE_P(
    Run, Refuses,
    ::testing::Values(
        Refusal{"UnwritableFolder", "commroof run --backend mpi -o /proc/out", 2, "/proc/out"},
        Refusal{"EarlierResult", "touch result.json; commroof run --backend mpi -o .", 2, "--overwrite"},
        Refusal{"NoMpirun", "PATH=${PATH%%:*} commroof run --backend mpi", 3, "mpirun is not on the PATH"},
        Refusal{"NoMpiModule", "cp \"$(command -v commroof)\" . && ./commroof run --backend mpi", 3,
                "MPI module"},
        Refusal{"MissingNccl", "commroof run --nccl-lib /no/libnccl.so.2", 3,
                "/no/libnccl.so.2: cannot open"},
        Refusal{"NotAnNccl", "commroof run --nccl-lib $STAND_INS/libnccl_partial.so", 3,
                "lacks ncclGetErrorString"},
        Refusal{"UnusableGpu", "CUDA_VISIBLE_DEVICES= LD_LIBRARY_PATH=$STAND_INS commroof run", 3,
                "no GPU can be used: "},
        Refusal{"OneRank", "commroof run --ranks 1", 2, "--ranks: '1'"},
        Refusal{"DeviceTwice", "commroof run --devices 1,1", 2, "GPU 1"},
        Refusal{"PairsOfNothing", "commroof run --backend mpi --pairs", 2, "--pairs"},
        Refusal{"NoSuchLauncher", "commroof run --launcher 'qrun -n {ranks}'", 3, "qrun is not on the PATH"},
        Refusal{"LauncherThatFails", "commroof run --launcher \"sh -c 'echo no queue; exit 9'\"", 3,
                "code 9. Its output was: no queue"},
        Refusal{"UnknownFlag", "commroof run --fast", 2, "--fast"}),
    [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace commroof::test
