#include "support/traces.hpp"

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

std::string trace_of(const Strings& events) {
  return fmt::format(R"({{"traceEvents": [{}], "distributedInfo": {{"rank": 3, "world_size": 8}}}})",
                     join(events, ",\n"));
}

std::string kernel_event(const std::string& name, const char* start, const char* length,
                         const std::string& arguments = "") {
  return fmt::format(
      R"({{"ph": "X", "cat": "kernel", "name": "{}", "pid": 2, "tid": 7, "ts": {}, "dur": {}, "args": {{{}}}}})",
      name, start, length, arguments);
}

TracedRank only_rank_in(const std::string& text) { return read_text(text).jobs.at(0).ranks.at(0); }

TEST(PytorchTraces, CountCommunicationThatNoKernelHides) {
  const std::string gather =
      R"("External id": 5, "Collective name": "_allgather_base", "In msg nelems": 10, "Out msg nelems": 80, "dtype": "Float")";
  const TracedRank rank = only_rank_in(trace_of({
      kernel_event("gemm", "1694128201439000.250", "100"),
      kernel_event("ncclDevKernel_Generic()", "1694128201439050.500", "100", gather),
      kernel_event("copy_out", "1694128201439140", "20.25", gather),
      kernel_event("void vllm::cross_device_reduce_1stage<half, 8>()", "1.6941282014392e15", "1e1"),
      R"({"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy", "pid": 2, "tid": 8, "ts": 1694128201439200, "dur": 10})",
      R"({"ph": "X", "cat": "gpu_user_annotation", "name": "nccl:all_gather", "pid": 2, "tid": 7, "ts": 1694128201439000, "dur": 900})",
  }));
  EXPECT_EQ(rank.rank, 3);
  EXPECT_EQ(rank.comm_kernels, 3U);
  EXPECT_DOUBLE_EQ(rank.comm_us, 119.75);
  EXPECT_EQ(rank.exposed_us, 70);
  EXPECT_EQ(rank.bytes, 320U);
}

TEST(PytorchTraces, OfTheFirstGenerationGetSizesFromTheRangeAroundTheLaunch) {
  const TracedRank rank = only_rank_in(R"([
    {"ph": "X", "cat": "Operator", "name": "nccl:all_reduce", "pid": 1, "tid": "11", "ts": 10, "dur": 20,
     "args": {"Input dims": [[[4, 8], [100]], []], "Input type": ["long int", ""]}},
    {"ph": "X", "cat": "Operator", "name": "nccl:broadcast", "pid": 1, "tid": "12", "ts": 12, "dur": 20,
     "args": {"Input dims": [[999]], "Input type": ["float"]}},
    {"ph": "X", "cat": "Runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": "11", "ts": 15, "dur": 5, "args": {"correlation": 4}},
    {"ph": "X", "cat": "Kernel", "name": "ncclAllReduceRingLLKernel_sum_i64", "pid": 0, "tid": "stream 7",
     "ts": 30, "dur": 8, "args": {"correlation": 4}}])");
  EXPECT_EQ(rank.rank, std::nullopt);
  EXPECT_EQ(rank.bytes, 256U);
}

TEST(PytorchTraces, GoOnAfterAnEventThatIsNotValidAndNameItsLine) {
  const Result result = read_text(trace_of({
      kernel_event("ncclKernel_a", "10", "5", R"("correlation": 1, "blocks per SM": inf)"),
      R"({"ph": "X", "cat": "cpu_op", "name": "a "quoted" name", "ts": 1, "dur": 1})",
      kernel_event("ncclKernel_b", "20", "5"),
      kernel_event("ncclKernel_c", "null", "5"),
  }));
  EXPECT_EQ(result.jobs.at(0).ranks.at(0).comm_kernels, 2U);
  EXPECT_THAT(result.notes, ElementsAre(unread_note("log:2", "1 event"), unread_note("1 event", "ts")));
}

TEST(PytorchTraces, LeaveOutAKernelWithTheTimeZero) {
  const Result result =
      read_text(trace_of({kernel_event("a", "0", "5"), kernel_event("b", "1694128201439000", "5"),
                          kernel_event("c", "1694128201439005", "5")}));
  EXPECT_EQ(result.jobs.at(0).step_us, 10);
  EXPECT_THAT(result.notes, ElementsAre(unread_note("days away")));
}

RC_GTEST_PROP(PytorchTraces, ThatAreCutAnywhereAreNeverNormalAndBlameNoOne, ()) {
  Strings traces = SimulatedTraces{.dp = 3, .steps = 3, .layers = 1}.traces();
  const std::size_t first = traces[1].find("traceEvents") + 16;
  traces[1].resize(*rc::gen::resize(100, rc::gen::inRange(first, traces[1].size() - 5)));
  const Result result = read_traces(traces);
  RC_ASSERT(stragglers_in(result) == "none");
  RC_ASSERT(has_finding(diagnosis::diagnose(result), diagnosis::FindingId::unread_input));
  RC_ASSERT(result.jobs.at(0).steps_us.size() > 0U);
}

TEST(PytorchTraces, WhoseGpuBuffersFilledUpAreJudgedByTheirWholeSteps) {
  Strings traces = SimulatedTraces{.steps = 5}.traces();
  std::size_t at = traces[2].size();
  for (int kernel = 0; kernel < 20; ++kernel) at = traces[2].rfind(",\n{", at - 1);
  traces[2].replace(at, std::string::npos, "]}");
  const Result result = read_traces(traces);
  EXPECT_EQ(result.jobs.at(0).steps_us.size(), 3U);
  EXPECT_TRUE(result.jobs.at(0).ranks.at(2).is_cut);
  EXPECT_EQ(stragglers_in(result), "none");
}

TEST(PytorchTraces, AreNotCutJustBecauseTheProgramGoesOnAfterItsLastStep) {
  const std::string trace = SimulatedTraces{.dp = 1}.traces().front();
  const std::string after =
      R"({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#6", "ts": 7000060000, "dur": 50000})";
  const TracedJob job =
      read_text("```json\n" + replaced(trace, "\n]\n}", ",\n" + after + "]}\n```")).jobs.at(0);
  EXPECT_EQ(job.steps_us.size(), 4U);
  EXPECT_FALSE(job.ranks.at(0).is_cut);
}

TEST(PytorchTraces, WithoutLaunchesHaveNoStepsIfTheGpuLagsBehindTheMarks) {
  const auto steps_with_kernel_at = [](const char* start) {
    return read_text(
               trace_of(
                   {R"({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "ts": 0, "dur": 100})",
                    kernel_event("gemm", "10", "5"), kernel_event("gemm", start, "5")}))
        .jobs.at(0)
        .steps_us.size();
  };
  EXPECT_EQ(steps_with_kernel_at("90"), 1U);
  EXPECT_EQ(steps_with_kernel_at("900"), 0U);
}

TEST(PytorchTraces, NameASecondGpuThatARankComputesOn) {
  const Result result = read_text(
      trace_of({kernel_event("ncclKernel_a", "10", "5"), kernel_event("gemm", "10", "5", R"("device": 5)")}));
  EXPECT_EQ(result.jobs.at(0).ranks.at(0).exposed_us, 5);
  EXPECT_THAT(result.notes, ElementsAre(unread_note("GPU 5")));
}

TEST(PytorchTraces, AreStoredAsTheirSummaryWhichOpensAgain) {
  const Result result =
      read_traces(SimulatedTraces{.tp = 2, .dp = 2, .pp = 2, .kernel_factor = {{5, 1.3}}}.traces());
  const std::string json = result_to_json(result);
  EXPECT_EQ(result_to_json(read_text(json)), json);
  EXPECT_THAT([&] { read_text(replaced(json, R"("index": 5)", R"("index": 8)")); }, refuses_naming("index"));
}

std::string inspector_record(int rank, int number, int time_us, const char* collective = "AllReduce",
                             const char* timing = "kernel_gpu") {
  return fmt::format(
      R"({{"header":{{"id":"0xab","rank":{0},"n_ranks":3,"nnodes":1}},"metadata":{{"inspector_output_format_version":"v4.0",)"
      R"("dump_timestamp_us":{1},"hostname":"n1","pid":1{0}}},"coll_perf":{{"coll":"{2}","coll_sn":{3},"coll_msg_size_bytes":1024,)"
      R"("coll_exec_time_us":{4},"coll_timing_source":"{5}"}}}})"
      "\n",
      rank, 1766407620000000 + (number * 1000LL), collective, number, time_us, timing);
}

TEST(InspectorFiles, AreJoinedBySequenceNumberAcrossLostRecords) {
  Strings files(3);
  for (int number = 0; number < 80; ++number) {
    for (int rank = 0; rank < 3; ++rank) {
      if (number % 10 != rank + 1)
        files[static_cast<std::size_t>(rank)] +=
            inspector_record(rank, number, rank == 1 ? 20 : 320, "AllGather");
    }
  }
  const Result result = read_traces(files);
  const TracedJob& job = result.jobs.at(0);
  EXPECT_EQ(job.lost_records, 24U);
  EXPECT_EQ(job.unmatched_calls, 48U);
  EXPECT_EQ(job.transfers.at(0).bytes, 3072U);
  EXPECT_EQ(job.transfers.at(0).transfer_us, 20);
  EXPECT_EQ(job.ranks.at(0).exposed_us, std::nullopt);
  EXPECT_EQ(stragglers_in(result), "1 unknown");
  EXPECT_THAT(diagnosis::diagnose(result).at(0).remedy.value(), Not(HasSubstr("network")));
}

TEST(InspectorFiles, PairTheReplaysOfAGraphOnlyIfNoneWasLost) {
  Strings files(3);
  for (int replay = 0; replay < 5; ++replay) {
    for (int rank = 0; rank < 3; ++rank)
      files[static_cast<std::size_t>(rank)] += inspector_record(rank, 7, 10);
  }
  EXPECT_EQ(read_traces(files).jobs.at(0).unmatched_calls, 0U);
  files[2] += inspector_record(2, 7, 10);
  EXPECT_EQ(read_traces(files).jobs.at(0).unmatched_calls, 16U);
}

TEST(InspectorFiles, NameTheRecordsThatCannotBeUsed) {
  const Result result =
      read_text(inspector_record(0, 0, 5) + inspector_record(0, 1, 5, "AllReduce", "collective_cpu") +
                inspector_record(0, 2, 5).substr(0, 90));
  EXPECT_EQ(result.jobs.at(0).calls, 1U);
  EXPECT_THAT(result.notes, ElementsAre(unread_note("log:2", "CPU"), unread_note("log:3", "cut short")));
}

class NsightExports : public InFolder {
 protected:
  void SetUp() override {
    if (lacks_program("sqlite3")) GTEST_SKIP();
    // Two processes use the same correlation ids. The payloads are those of ncclCommCount and ncclAllReduce.
    write("make.sql", R"(
      CREATE TABLE StringIds(id, value);
      INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'ncclDevKernel_AllReduce_Sum_f32_RING_LL()'), (3, 'cuLaunchKernelEx'),
                                   (4, 'ncclAllReduce'), (5, 'ncclCommCount');
      CREATE TABLE steps AS WITH RECURSIVE s(n) AS (SELECT 0 UNION SELECT n + 1 FROM s WHERE n < 5)
        SELECT n, n * 3000000 AS t, gpu, (100 + gpu) << 24 AS pid FROM s, (SELECT 0 AS gpu UNION SELECT 1);
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
        SELECT t + 1000 AS start, t + 1000000 * (1 + gpu) AS end, pid AS globalPid, gpu AS deviceId, 7 AS streamId,
               2 * n AS correlationId, 1 AS demangledName FROM steps
        UNION ALL SELECT t + 1000000 * (1 + gpu), t + 2100000, pid, gpu, 7 + gpu, 2 * n + 1, 2 FROM steps;
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS
        SELECT start / 3000000 * 3000000 + 100 + 500 * (correlationId % 2) AS start, end, globalPid + 1 AS globalTid,
               correlationId, 3 AS nameId FROM CUPTI_ACTIVITY_KIND_KERNEL;
      CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES(schemaId, name, offset);
      INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (1, 'NCCL communicator ID', NULL), (1, 'Message size [bytes]', 8),
                                                     (2, 'NCCL communicator ID', NULL), (2, 'No. of ranks', 8);
      CREATE TABLE NVTX_EVENTS AS
        SELECT t AS start, t + 3000000 AS end, pid + 1 AS globalTid, 'ProfilerStep#' || n AS text, NULL AS textId,
               NULL AS binaryData FROM steps
        UNION ALL SELECT t + 300, t + 400, pid + 1, NULL, 4,
          X'0100000000000000010000000000000010000000000000003000000000000000AB000000000000000000100000000000' FROM steps
        UNION ALL SELECT t + 200, t + 210, pid + 1, NULL, 5,
          X'0100000000000000020000000000000010000000000000003000000000000000AB000000000000000200000000000000' FROM steps;
    )");
    ASSERT_EQ(shell("sqlite3 'a #1?.sqlite' <make.sql").code, 0);
  }
};

TEST_F(NsightExports, GiveARankForEachProcessWithSizesFromNcclsRanges) {
  const Result result = readers::read_inputs({path("a #1?.sqlite")}, {});
  const TracedJob& job = result.jobs.at(0);
  ASSERT_EQ(job.ranks.size(), 2U);
  EXPECT_EQ(job.steps_us.size(), 6U);
  EXPECT_EQ(job.ranks[0].comm_us, 6600);
  EXPECT_EQ(job.ranks[0].bytes, 6 * kMiB);
  EXPECT_EQ(job.transfers.at(0).transfer_us, 100);
  EXPECT_FALSE(job.transfers.at(0).may_include_wait);
  EXPECT_THAT(diagnosis::diagnose(result).at(0).message,
              testing::StartsWith("GPU 1 (pid 101) keeps the others waiting"));
}

TEST_F(NsightExports, KeepABusyProcessThatDoesNotCommunicate) {
  ASSERT_EQ(shell("sqlite3 ./a*.sqlite 'DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE deviceId = 1 AND "
                  "demangledName = 2'")
                .code,
            0);
  EXPECT_THAT(unwrapped(shell("commroof check a*.sqlite").out),
              HasSubstr("GPU 1 (pid 101) ran no communication kernel"));
}

TEST_F(NsightExports, AreReadFromGzipAndRefusedIfCutOrForeign) {
  EXPECT_THAT(shell("gzip <a*.sqlite | commroof check -").out, HasSubstr("straggler"));
  EXPECT_THAT(shell("head -c 9000 a*.sqlite >cut && commroof check cut").err,
              AllOf(HasSubstr("cut:"), HasSubstr("export it again")));
  EXPECT_THAT(shell("sqlite3 other 'CREATE TABLE t(a)' && commroof check other").err,
              HasSubstr("not an export of Nsight"));
  write("run.nsys-rep", "NVIDIA Tegra Profiler Report 2024");
  EXPECT_THAT(shell("commroof check run.nsys-rep").err, HasSubstr("nsys export"));
}

}  // namespace
}  // namespace commroof::test
