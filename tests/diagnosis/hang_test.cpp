// The culprit of a hang must be named from each kind of evidence alone, and no one else.

#include "result/result_json.hpp"
#include "support/answers.hpp"
#include "support/property.hpp"
#include "support/simulated_job.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

rc::Gen<JobPlan> any_job_with(const std::vector<Fault>& faults) {
  return rc::gen::exec([faults] {
    JobPlan plan{.tp = *rc::gen::element(1, 2, 4),
                 .pp = *rc::gen::element(1, 2, 3),
                 .dp = *rc::gen::element(2, 3, 4),
                 .fault = *rc::gen::elementOf(faults)};
    plan.culprit = *rc::gen::resize(100, rc::gen::inRange(0, plan.ranks()));
    plan.fault_at = *rc::gen::resize(100, rc::gen::inRange(0, 6));
    return plan;
  });
}

Files files_of(const JobPlan& plan, const auto& content_of) {
  Files files;
  for (int rank = 0; rank < plan.ranks(); ++rank) {
    if (plan.fault != Fault::exit || rank != plan.culprit)
      files.emplace_back(fmt::format("out/trace_{}", rank), content_of(rank));
  }
  return files;
}

Files dumps_of(const JobPlan& plan) {
  const SimulatedJob job(plan);
  return files_of(plan, [&](int rank) { return job.pickle(rank); });
}

std::string planted(const JobPlan& plan) {
  const bool is_mismatch = plan.fault == Fault::other_collective || plan.fault == Fault::other_size;
  return plan.fault == Fault::none
             ? "no-failure-found"
             : fmt::format("{} {}", is_mismatch ? "collective-mismatch" : "rank-missing", plan.culprit);
}

std::string describe_plan(const JobPlan& plan) {
  return fmt::format("tp {} pp {} dp {}, fault {} at {}", plan.tp, plan.pp, plan.dp,
                     static_cast<int>(plan.fault), plan.fault_at);
}

RC_GTEST_PROP(SimulatedHangs, AreTracedToTheCulpritFromDumps, ()) {
  const JobPlan plan = *any_job_with(
      {Fault::none, Fault::stuck, Fault::exit, Fault::other_collective, Fault::other_size, Fault::gpu_error});
  RC_LOG(describe_plan(plan));
  const SimulatedJob job(plan);
  const bool as_json = *rc::gen::arbitrary<bool>();
  const Result result =
      read_texts(files_of(plan, [&](int rank) { return as_json ? job.json(rank) : job.pickle(rank); }));
  RC_ASSERT(culprits_in(result) == planted(plan));
}

RC_GTEST_PROP(SimulatedHangs, AreTracedFromDumpsOfOnlyTheUnfinishedCallsAndAfterAnImport, ()) {
  const JobPlan plan = *any_job_with({Fault::stuck, Fault::exit, Fault::gpu_error});
  RC_LOG(describe_plan(plan));
  const SimulatedJob job(plan);
  const Result result = read_texts(files_of(plan, [&](int rank) { return job.pickle(rank, true); }));
  RC_ASSERT(culprits_in(result_from_json(result_to_json(result))) == planted(plan));
}

/// After five all-reduces, each of two ranks waits in its first transfer. PyTorch's status mixes both
/// counters.
Files two_ranks_in(const char* first, const char* second) {
  Files files;
  for (const char* call : {first, second}) {
    files.emplace_back(fmt::format("trace_{}.json", files.size()),
                       fmt::format(R"({{"pg_config": {{"0": {{"desc": "default_pg", "ranks": "[0, 1]"}}}},
      "pg_status": {{"0": {{"last_enqueued_collective": 1, "last_completed_collective": 5}}}}, "entries": [
      {{"pg_id": 0, "process_group": ["0", "default_pg"], "collective_seq_id": 5, "profiling_name": "nccl:all_reduce", "state": "completed"}},
      {{"pg_id": 0, "process_group": ["0", "default_pg"], "collective_seq_id": 5, "p2p_seq_id": 1, "profiling_name": "nccl:{}", "state": "started"}}]}})",
                                   call));
  }
  return files;
}

TEST(Hangs, OfPeersThatAllReceiveOrAllSendAreAMismatch) {
  EXPECT_EQ(answer_to(read_texts(two_ranks_in("recv 0<-1", "recv 1<-0"))), "collective-mismatch");
  EXPECT_EQ(answer_to(read_texts(two_ranks_in("send 0->1", "send 1->0"))), "collective-mismatch");
  EXPECT_EQ(answer_to(read_texts(two_ranks_in("send 0->1", "recv 1<-0"))), "run-aborted");
}

TEST(Hangs, AreNotBlamedOnARankThatLivedToWriteADamagedDump) {
  Files files = dumps_of({.tp = 1, .dp = 4, .fault = Fault::stuck, .culprit = 2});
  files[2].second.resize(files[2].second.size() / 2);
  const diagnosis::Finding top = diagnosis::diagnose(read_texts(files)).at(0);
  EXPECT_EQ(id_of(top), "run-aborted");
  EXPECT_THAT(top.message, HasSubstr("rank 2"));
}

RC_GTEST_PROP(SimulatedHangs, AreTracedFromTheWatchdogsLines, ()) {
  const JobPlan plan = *any_job_with({Fault::stuck, Fault::exit});
  RC_LOG(describe_plan(plan));
  RC_ASSERT(culprits_in(read_text(SimulatedJob(plan).log())) == planted(plan));
}

RC_GTEST_PROP(SimulatedHangs, AreTracedFromCallLogs, ()) {
  const JobPlan plan = *any_job_with({Fault::none, Fault::stuck, Fault::other_collective, Fault::other_size});
  RC_LOG(describe_plan(plan));
  const SimulatedJob job(plan);
  RC_ASSERT(culprits_in(read_texts(files_of(plan, [&](int rank) { return job.call_log(rank); }))) ==
            planted(plan));
}

constexpr JobPlan kStuckJob{.tp = 2, .pp = 2, .dp = 2, .fault = Fault::stuck, .culprit = 5, .fault_at = 1};

TEST(Dumps, ThatAreDamagedAreNamedAndTheOthersAreUsed) {
  Files files = dumps_of(kStuckJob);
  files[2].second.resize(files[2].second.size() / 2);
  const Result result = read_texts(files);
  EXPECT_EQ(culprits_in(result), "rank-missing 5");
  EXPECT_THAT(result.notes, ElementsAre(unread_note("out/trace_2", "cut short")));
}

TEST(Dumps, OfTooFewRanksBlameNoOne) {
  Files files = dumps_of({.tp = 1, .dp = 16, .fault = Fault::stuck, .culprit = 12});
  files.resize(8);
  EXPECT_EQ(culprits_in(read_texts(files)), "run-aborted");
  EXPECT_THAT(top_finding(read_texts(files)).message, HasSubstr("ranks 8-15"));
}

TEST(Dumps, LackARankThatTheLogShowsToBeAVictim) {
  const JobPlan plan{.tp = 1, .dp = 8, .fault = Fault::exit, .culprit = 6};
  Files files = dumps_of(plan);
  files.erase(files.begin() + 1);
  EXPECT_EQ(culprits_in(read_texts(files)), "rank-missing 1,6");
  files.emplace_back("job.log", SimulatedJob(plan).log());
  EXPECT_EQ(culprits_in(read_texts(files)), "rank-missing 6");
}

/// A dump of a rank in the default group of four, with one letter for each all-reduce: finished, unretired or
/// pending.
std::string dump_with(std::string_view states, std::int64_t start_s = 1'790'000'000) {
  Strings entries;
  for (const char state : states) {
    entries.push_back(fmt::format(
        R"({{"process_group":["0","default_pg"],"pg_id":0,"collective_seq_id":{0},"profiling_name":"nccl:all_reduce","state":"{1}",)"
        R"("retired":{2},"time_created_ns":{3}00000000{0},"time_discovered_completed_ns":{4}}})",
        entries.size() + 1, state == 'p' ? "scheduled" : "completed", state == 'f', start_s,
        state == 'p' ? 0 : (start_s * 1'000'000'000) + 100));
  }
  return fmt::format(
      R"({{"entries":[{}],"pg_config":{{"0":{{"desc":"default_pg","ranks":"[0, 1, 2, 3]"}}}}}})",
      join(entries, ","));
}

Result read_dumps(const Strings& dumps) {
  Files files;
  for (const std::string& dump : dumps) files.emplace_back(fmt::format("rank_{}.json", files.size()), dump);
  return read_texts(files);
}

TEST(Dumps, OfARunningJobRaiseNoAlarm) {
  EXPECT_EQ(culprits_in(read_dumps({dump_with("fup"), dump_with("fu"), dump_with("fup"), dump_with("fup")})),
            "no-failure-found");
  EXPECT_EQ(
      culprits_in(read_dumps({dump_with("ffp"), dump_with("fffffp"), dump_with("fffp"), dump_with("ff")})),
      "no-failure-found");
}

TEST(Dumps, ThatAnEarlierRunLeftBehindAreNotUsed) {
  const std::string waits = dump_with("fffp");
  for (const char* earlier : {"f", "fffffff"}) {
    const diagnosis::Finding finding =
        top_finding(read_dumps({waits, waits, dump_with(earlier, 1'780'000'000), waits}));
    EXPECT_THAT(finding.ranks, ElementsAre(2));
    EXPECT_THAT(finding.message, HasSubstr("earlier run"));
  }
}

TEST(Dumps, InWhichAllRanksAgreeBlameNoOne) {
  const std::string waits = dump_with("fffp");
  EXPECT_EQ(culprits_in(read_dumps({waits, waits, waits, waits})), "run-aborted");
  EXPECT_EQ(culprits_in(read_dumps({waits, waits, dump_with("ffff"), waits})), "run-aborted");
}

TEST(Dumps, InWhichOneRankMadeACallAloneBlameThatRank) {
  const std::string idle = dump_with("fff");
  EXPECT_EQ(culprits_in(read_dumps({idle, dump_with("fffp"), idle, idle})), "collective-mismatch 1");
}

TEST(Dumps, ShowRanksThatCallTwoGroupsInDifferentOrders) {
  const auto dump = [](const char* first, const char* second) {
    constexpr const char* kEntry =
        R"({{"process_group":["{}",""],"collective_seq_id":1,"profiling_name":"nccl:all_reduce","state":"scheduled"}})";
    return fmt::format(
        R"({{"entries":[{},{}],"pg_config":{{"1":{{"ranks":"[0, 1, 2]"}},"2":{{"ranks":"[0, 1, 2]"}}}}}})",
        fmt::format(kEntry, first), fmt::format(kEntry, second));
  };
  EXPECT_EQ(culprits_in(read_dumps({dump("1", "2"), dump("2", "1"), dump("1", "2")})),
            "collective-mismatch 1");
}

std::string timeout_of(int rank, int sequence = 19, const char* operation = "ALLREDUCE") {
  return fmt::format(
      "[E ProcessGroupNCCL.cpp:475] [Rank {}] Watchdog caught collective operation timeout: "
      "WorkNCCL(SeqNum={}, OpType={}, "
      "NumelIn=8, NumelOut=8, Timeout(ms)=1800000) ran for 1800008 milliseconds before timing out.\n",
      rank, sequence, operation);
}

std::string timeouts_of(int first, int last, std::optional<int> silent = {}) {
  std::string log;
  for (int rank = first; rank <= last; ++rank) log += rank == silent ? "" : timeout_of(rank);
  return log;
}

TEST(WatchdogLines, OfOldVersionsNameTheCulpritToo) {
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7, 0))), "rank-missing 0");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7, 3) + timeout_of(3, 19, "BROADCAST"))),
            "collective-mismatch 3");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7, 3) + timeout_of(3, 20))), "collective-mismatch 3");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7, 3) + timeout_of(3, 18))), "rank-missing 3");
  EXPECT_EQ(culprits_in(read_text(timeout_of(0) + timeout_of(1, 19, "BROADCAST"))), "collective-mismatch");
}

TEST(WatchdogLines, FoldHundredsOfRanksIntoOneLine) {
  EXPECT_THAT(top_finding(read_text(timeouts_of(0, 511, 12))).message, HasSubstr("ranks 0-11, 13-511"));
}

TEST(WatchdogLines, OfSomeHostsBlameOnlyAGapAmongTheirRanks) {
  EXPECT_EQ(culprits_in(read_text(timeout_of(5))), "run-aborted");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(8, 15))), "run-aborted");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(16, 23, 19))), "rank-missing 19");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7), {.ranks = 16})), "run-aborted");
  EXPECT_EQ(
      culprits_in(read_text(timeouts_of(0, 7, 3) + "(Worker pid=1) step 5 [repeated 7x across cluster]\n")),
      "run-aborted");
}

TEST(WatchdogLines, SuggestALastRankOnlyWhileTheJobsSizeIsUnknown) {
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 6))), "rank-missing 7");
  EXPECT_THAT(top_finding(read_text(timeouts_of(0, 6))).remedy.value(), HasSubstr("--ranks"));
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 6), {.ranks = 7})), "run-aborted");
  EXPECT_EQ(culprits_in(read_text(timeouts_of(0, 7))), "run-aborted");
}

TEST(Fingerprints, NameTheRankThatAllOthersDifferFrom) {
  std::string log;
  const auto print = [](int rank) {
    return fmt::format(
        "Rank {} is running collective: CollectiveFingerPrint(SequenceNumber=9, OpType=ALLGATHER, "
        "TensorShape=[{}, 8])",
        rank, rank == 2 ? 40 : 41);
  };
  for (int rank = 0; rank < 4; ++rank)
    log += fmt::format("[rank{}]: RuntimeError: Detected mismatch between collectives on ranks. {}, but {}\n",
                       rank, print(rank), print(rank == 2 ? 0 : 2));
  EXPECT_EQ(culprits_in(read_text(log)), "collective-mismatch 2");
}

TEST(CallLogs, ThatLostALineOrTheirStartRaiseNoAlarm) {
  const JobPlan plan{.tp = 2, .dp = 2, .steps = 12};
  const SimulatedJob job(plan);
  std::string torn;
  std::string tail;
  for (int rank = 0; rank < plan.ranks(); ++rank) {
    const std::string log = job.call_log(rank);
    const std::size_t middle = log.find('\n', (log.size() / 2) + (static_cast<std::size_t>(rank) * 150));
    torn += rank == 1 ? log.substr(0, middle - 40) + log.substr(middle + 1) : log;
    tail += log.substr(middle + 1);
  }
  EXPECT_EQ(culprits_in(read_text(torn)), "no-failure-found");
  EXPECT_EQ(culprits_in(read_text(tail)), "no-failure-found");
}

TEST(CallLogs, NameTheRankThatNeverStartedNccl) {
  std::string log;
  for (const int rank : {0, 1, 3})
    log += fmt::format(
        "n1:1{0}:1 [{0}] NCCL INFO ncclCommInitRank comm 0x1 rank {0} nranks 4 cudaDev {0} busId 1 commId "
        "0xabc - Init START\n",
        rank);
  EXPECT_EQ(culprits_in(read_text(log)), "rank-missing 2");
}

Result read_hang(const Strings& names) {
  Files files;
  for (const std::string& name : names) files.emplace_back(name, sample("hang/" + name));
  return read_texts(files);
}

TEST(RasReports, ShowAHangOnlyIfTwoAgree) {
  EXPECT_EQ(culprits_in(read_hang({"ras1.txt"})), "cannot-tell");
  EXPECT_THAT(top_finding(read_hang({"ras1.json"})).message, HasSubstr("rank 2"));
  EXPECT_EQ(culprits_in(read_hang({"ras1.txt", "ras2.txt"})), "rank-missing 2");
  EXPECT_EQ(culprits_in(read_hang({"ras1.txt", "ras1.json"})), "rank-missing 2");
  EXPECT_EQ(culprits_in(read_text(sample("hang/ras1.txt") + sample("hang/ras2.txt"))), "rank-missing 2");
  EXPECT_EQ(culprits_in(read_text(sample("hang/ras1.txt") +
                                  replaced(sample("hang/ras2.txt"), "operation ", "operation 1"))),
            "no-failure-found");
}

TEST(RasReports, NameAProcessThatDoesNotAnswer) {
  EXPECT_EQ(culprits_in(read_hang({"ras-frozen.txt"})), "rank-missing 3");
  EXPECT_EQ(culprits_in(read_hang({"ras-frozen.json"})), "rank-missing 3");
  // NCCL 2.28 leaves out a comma.
  EXPECT_EQ(
      culprits_in(read_text(replaced(sample("hang/ras-frozen.json"), "\"nvml_dev\": 0,", "\"nvml_dev\": 0"))),
      "rank-missing 3");
}

using HangFiles = InFolder;

TEST_F(HangFiles, CheckExplainsARealHangFromEachKindOfEvidence) {
  const std::string enter = fmt::format("cd {} && ", shell_command({in_source("tests/samples/hang")}));
  for (const char* inputs : {"job.log", "dumps", "json", "dumps/* json job.log ras1.txt ras2.txt"}) {
    const Outcome outcome = shell(enter + "commroof check " + inputs);
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.out, ::testing::StartsWith("Verdict: Not normal: rank-missing (rank 2).\n"))
        << inputs;
  }
  expect_snapshot("check-hang.txt", shell(enter + "commroof check dumps job.log").out);
}

TEST_F(HangFiles, TheEvidenceOfAHangIsImportedAndReportedButNeverOverwritten) {
  shell(fmt::format("cp -r {} hang", shell_command({in_source("tests/samples/hang/dumps")})));
  EXPECT_EQ(shell("commroof import hang -o hang.json").code, 0);
  EXPECT_EQ(shell("commroof check hang.json").out, shell("commroof check hang").out);
  EXPECT_EQ(shell("commroof import hang --csv").code, 1);
  EXPECT_EQ(shell("commroof import hang -o hang/rank_0 --overwrite").code, 2);
  expect_snapshot("report-hang.txt", shell("commroof report hang").out);
}

TEST_F(HangFiles, DumpsThatAreNamedOneByOneMayBeEmptyOrDamaged) {
  for (const auto& [name, content] : dumps_of(kStuckJob)) write(name, content);
  write("out/trace_0", "");
  write("out/trace_1", read("out/trace_1").substr(0, 500));
  const Outcome outcome = shell("commroof check out/*");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("(rank 5)"), HasSubstr("out/trace_0"), HasSubstr("out/trace_1")));
  EXPECT_EQ(shell("commroof check out/trace_1").code, 2);
}

TEST(RasReports, AnEntryDoesNotReachIntoAReportThatStartsInItsMiddle) {
  const Result result = read_text(
      "Job summary\n#0-0 (1a2b) MISMATCH\n  Nodes  Processes\n"
      "  Communicator ranks have different AllReduce operation counts\n");
  ASSERT_EQ(result.ras_reports.size(), 2);
  EXPECT_THAT(result.ras_reports[1].disagreements, IsEmpty());
}

}  // namespace
}  // namespace commroof::test
