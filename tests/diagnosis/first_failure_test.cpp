// Among the errors of many ranks, the first failure must be told from those that follow from it.

#include "diagnosis/verdict.hpp"
#include "result/result_json.hpp"
#include "support/answers.hpp"
#include "support/property.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

std::string lost_peer(int rank) {
  return fmt::format(
      "[rank{}]: torch.distributed.DistBackendError: NCCL error: remote process exited or there was a "
      "network error, NCCL version 2.21.5\n",
      rank);
}

std::string exception_on(int rank, const char* exception = "KeyError: 'labels'") {
  return fmt::format(
      "[rank{0}]: Traceback (most recent call last):\n[rank{0}]:   File \"/srv/fit.py\", line 41, in "
      "step\n[rank{0}]:     run()\n[rank{0}]: {1}\n",
      rank, exception);
}

std::string timed_out(int rank, const char* time = "302 10:21:12") {
  return fmt::format(
      "[rank{0}]:[E{1}.1 ProcessGroupNCCL.cpp:632] [Rank {0}] Watchdog caught collective operation timeout: "
      "WorkNCCL(SeqNum=7, "
      "OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600010 milliseconds before "
      "timing out.\n",
      rank, time);
}

std::string torchrun_reports(int rank, int code, const char* time = "0302 10:11:13") {
  return fmt::format(
      "E{2}.1 9 torch/distributed/elastic/multiprocessing/api.py:874] failed (exitcode: {1}) local_rank: 0 "
      "(pid: 77) of binary: python\n"
      "  host      : node7\n  rank      : {0} (local_rank: 0)\n  exitcode  : {1} (pid: 77)\n",
      rank, code, time);
}

std::string training_output(int lines) {
  std::string log;
  for (int step = 0; step < lines; ++step) log += fmt::format("step {} loss 2.5\n", step);
  return log;
}

RC_GTEST_PROP(FirstFailure, IsFoundAmongItsVictimsInAnyOrderAndInAnyFiles, ()) {
  const int ranks = *rc::gen::inRange(3, 40);
  const int culprit = *rc::gen::inRange(0, ranks);
  const auto [lines, cause] = *rc::gen::element(
      std::pair(exception_on(culprit), "peer-exited application-error"),
      std::pair(torchrun_reports(culprit, -9), "peer-exited host-out-of-memory"),
      std::pair(exception_on(culprit, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"),
                "peer-exited gpu-out-of-memory"),
      std::pair(exception_on(culprit, "RuntimeError: CUDA error: uncorrectable ECC error encountered"),
                "gpu-xid run-aborted"));
  std::vector<std::pair<std::string, std::string>> files(*rc::gen::element(1U, 4U));
  const int first = *rc::gen::inRange(0, ranks);
  for (int i = 0; i < ranks; ++i) {
    const int rank = (first + i) % ranks;
    const std::size_t file = static_cast<std::size_t>(rank) % files.size();
    files[file] = {fmt::format("node{}.log", file),
                   files[file].second + (rank == culprit ? lines : lost_peer(rank))};
  }
  const Result result = result_from_json(result_to_json(read_texts(files)));
  RC_ASSERT(answer_to(result) == cause);
  RC_ASSERT(top_finding(result).ranks == std::vector{culprit});
}

TEST(FirstFailure, IsAttributedUnderEveryLauncher) {
  constexpr const char* kError = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n";
  for (const auto& [prefix, who] : std::vector<std::pair<std::string, std::string>>{
           {"[rank12]: ", "12 "},
           {"[default4]:[rank12]: ", "12 "},
           {"[rank4]:[rank12]: ", "12 "},
           {"12: ", "12 "},
           {" 1: [rank12]: ", "12 "},
           {"[1,12]<stderr>:", "12 "},
           {"gpu-07: [rank12]: ", "12 gpu-07"},
           {"10.0.0.7: ", " 10.0.0.7"},
           {"[pod/train-1/main] [rank12]: ", "12 train-1"},
           {"\x1b[36m(RayTrainWorker pid=9, ip=10.0.0.7)\x1b[0m [rank12]: ", "12 10.0.0.7"},
           {"(VllmWorker rank=12 pid=9) ERROR 03-02 10:11:12 [x.py:1] ", "12 "},
           {"(Worker_TP12 pid=9) ", "12 "},
           {"(Worker_PP1_TP4 pid=9) ", " "},
           {"[2026-03-02 10:11:12 TP12] ", "12 "},
           {"[2026-03-02 10:11:12 DP1 TP4] ", " "},
           {"Mar  2 10:11:12 node7 kernel: ", " node7"}}) {
    const diagnosis::Finding finding = top_finding(read_text(prefix + kError));
    EXPECT_EQ(comma_list(finding.ranks) + " " + join(finding.hosts, ","), who) << prefix;
  }
  EXPECT_EQ(culprits_in(read_texts({{"out/1/rank.12/stderr", kError}})), "gpu-xid 12");
  EXPECT_EQ(culprits_in(read_texts({{"node_rank1.log", kError}})), "gpu-xid");
}

TEST(FirstFailure, OfNcclGetsItsRankFromTheStartOfTheLargestCommunicator) {
  const diagnosis::Finding finding = top_finding(read_text(
      "n2:70:71 [4] NCCL INFO comm 0x1 rank 12 nranks 16 cudaDev 4 - Init COMPLETE\nn2:70:71 [4] NCCL INFO "
      "comm 0x2 rank 1 nranks 2 cudaDev 4 - Init COMPLETE\n"
      "n2:70:75 [4] x.cc:1 NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory\n"));
  EXPECT_THAT(finding.ranks, ElementsAre(12));
  EXPECT_THAT(finding.hosts, ElementsAre("n2"));
}

TEST(FirstFailure, ExplainsWhyARankIsMissing) {
  const std::string timeouts = timed_out(0) + timed_out(1) + timed_out(3);
  EXPECT_EQ(answer_to(exception_on(2) + timeouts), "rank-missing application-error");
  EXPECT_EQ(
      answer_to(read_texts(
          {{"job.log", timeouts},
           {"dmesg",
            "[Mon Mar  2 10:11:12 2026] NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n"}})),
      "gpu-xid rank-missing");
}

TEST(FirstFailure, IsTheDeadRankAndNotThoseThatItsLauncherEnded) {
  std::string log = "world_size=32\n" + exception_on(13);
  for (int rank = 0; rank < 32; ++rank) log += rank / 8 == 1 ? "" : timed_out(rank);
  EXPECT_THAT(diagnosis::diagnose(read_text(log)).at(0).ranks, ElementsAre(13));
}

TEST(FirstFailure, IsNoKernelLineOfAnotherTime) {
  const std::string log = exception_on(2) + torchrun_reports(2, 1);
  for (const char* line :
       {"Mar  2 11:20:00 node9 kernel: NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n",
        "[  812.123456] Memory cgroup out of memory: Killed process 3111 (fluent-bit) total-vm:412000kB\n"})
    EXPECT_THAT(answer_to(read_texts({{"job.log", log}, {"dmesg", line}})),
                testing::StartsWith("application-error "))
        << line;
}

TEST(FirstFailure, IsNoProcessThatDiedOnAnotherDay) {
  const auto verdict = [](const std::string& log, const char* date, const char* xid) {
    const std::string line = fmt::format("[{} 2026] NVRM: Xid (PCI:0000:1a:00): {}\n", date, xid);
    return diagnosis::verdict_of(diagnosis::diagnose(read_texts({{"job.log", log}, {"dmesg", line}}))).text;
  };
  const char* const fault = "13, pid=11, name=python, Graphics Exception: ESR 0x505648=0x117000e";
  const char* const lost_gpu = "79, GPU has fallen off the bus.";
  const std::string quiet = "[2026-03-02 09:00:00] epoch 0\n" + training_output(3);
  EXPECT_EQ(verdict(quiet, "Fri Feb 27 10:11:12", fault), "No crash or hang found.");
  EXPECT_EQ(verdict(quiet, "Fri Feb 27 10:11:12", lost_gpu), "Not normal: gpu-xid.");
  // The job may have hung without a word, and the two logs may be in different time zones.
  for (const char* date : {"Mon Mar  2 01:00:00", "Thu Mar  5 10:11:12"})
    EXPECT_EQ(verdict(quiet, date, fault), "Not normal: gpu-kernel-fault.") << date;
  const std::string stalled =
      quiet +
      "n1:44:45 [0] NCCL INFO ncclCommInitRank comm 0x1 rank 0 nranks 4 cudaDev 0 busId 1a000 - Init START\n";
  EXPECT_EQ(verdict(stalled, "Fri Feb 27 10:11:12", fault), "Not normal: run-aborted.");

  const std::string hung = timed_out(0) + timed_out(1) + timed_out(3);
  for (const char* date : {"Fri Feb 27 10:11:12", "Thu Mar  5 10:11:12"})
    EXPECT_EQ(verdict(hung, date, fault), "Not normal: rank-missing (rank 2).") << date;
  EXPECT_EQ(verdict(hung, "Mon Mar  2 10:11:12", lost_gpu), "Not normal: gpu-xid, rank-missing (rank 2).");
}

TEST(FirstFailure, KeepsItsRankAndHostWhenAKernelLogExplainsIt) {
  const auto fault_on = [](int rank, const char* host) {
    return fmt::format(
               "{0}:44{1}:45 [0] NCCL INFO comm 0x1 rank {1} nranks 4 cudaDev 0 busId 1a000 - Init "
               "COMPLETE\n",
               host, rank) +
           exception_on(rank, "RuntimeError: CUDA error: unspecified launch failure");
  };
  const auto culprits = [](const std::string& log, const std::string& prefix) {
    const diagnosis::Finding top = top_finding(
        read_texts({{"job.log", lost_peer(0) + log},
                    {"dmesg", prefix + " NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n"}}));
    return fmt::format("{} [{}] [{}]", id_of(top), comma_list(top.ranks), join(top.hosts, " "));
  };
  EXPECT_EQ(culprits(fault_on(3, "node2"), "[  812.123456]"), "gpu-xid [3] [node2]");
  EXPECT_EQ(culprits(fault_on(3, "node2"), "Mar  2 11:20:00 node2 kernel:"), "gpu-xid [3] [node2]");
  EXPECT_EQ(culprits(fault_on(3, "node2"), "Mar  2 11:20:00 node9 kernel:"), "gpu-xid [] [node9]");
  EXPECT_EQ(culprits(fault_on(3, "node2") + fault_on(1, "node1"), "[  812.123456]"), "gpu-xid [] []");
}

TEST(FirstFailure, GetsItsRankFromTheHeadingOfItsTracebackOrFromTheLauncher) {
  const std::string traceback =
      "[2026-03-02 10:15:03 TP2] Scheduler hit an exception: Traceback (most recent call last):\n  File "
      "\"a.py\", line 8, in f\nKeyError: 'a'\n";
  for (const std::string& log :
       {traceback,
        "terminate called after throwing an instance of 'std::bad_alloc'\n" + torchrun_reports(2, 1)})
    EXPECT_THAT(diagnosis::diagnose(read_text(log)).at(0).ranks, ElementsAre(2)) << log;
}

TEST(FirstFailure, IsNoDeathThatComesAfterATimeout) {
  const std::string timeouts = timed_out(0) + timed_out(1) + timed_out(3);
  for (const std::string& later : {torchrun_reports(2, -9, "0302 10:21:50"), exception_on(1),
                                   exception_on(0, "RuntimeError: CUDA error: unspecified launch failure")})
    EXPECT_EQ(answer_to(timeouts + later), "rank-missing run-aborted") << later;
}

TEST(FirstFailure, IsNoExceptionThatTheProgramCaughtLongBefore) {
  const std::string caught =
      "Traceback (most recent call last):\n  File \"log.py\", line 4, in upload\n    post()\nValueError: no "
      "route\n";
  EXPECT_EQ(answer_to("[rank0]: start\n" + caught + training_output(5)), "info: no-failure-found");
  EXPECT_EQ(answer_to(caught + training_output(100) + timed_out(0) + timed_out(1) + timed_out(3)),
            "rank-missing");
  EXPECT_EQ(answer_to(caught + torchrun_reports(0, 1)), "application-error");
  EXPECT_EQ(answer_to(training_output(5) + caught), "application-error");
  EXPECT_EQ(answer_to(training_output(5) + "Exception ignored in: <function __del__>\n" + caught),
            "info: no-failure-found");
}

TEST(FirstFailure, MayBeOfTheOnlyRankThatPrintedNothing) {
  EXPECT_EQ(culprits_in(read_text(lost_peer(0) + lost_peer(1) + lost_peer(3))), "peer-exited 2");
  EXPECT_EQ(culprits_in(read_text(lost_peer(9))), "peer-exited");
}

TEST(FirstFailure, MayBeOfThePeerThatAllVictimsName) {
  std::string log =
      "n3:1:1 [0] NCCL INFO Bootstrap : Using eth0:192.0.2.3<0>\nn3:1:1 [0] NCCL INFO Channel 00 : 0[0] -> "
      "1[1] via P2P/IPC\n";
  for (const char* host : {"n1", "n2"})
    log += fmt::format(
        "{}:1:2 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer 192.0.2.3<4> with error 12, "
        "opcode 0, len 0, vendor err 129\n",
        host);
  EXPECT_THAT(top_finding(read_text(log)).hosts, ElementsAre("n3"));
}

TEST(FirstFailure, IsKeptAfterAnyNumberOfOtherErrors) {
  std::string log;
  for (int i = 0; i < 3000; ++i)
    log +=
        exception_on(i % 50, fmt::format("ValueError: {}", std::string(static_cast<std::size_t>(1 + (i % 90)),
                                                                       static_cast<char>('a' + (i % 26))))
                                 .c_str());
  EXPECT_EQ(culprits_in(read_text(
                log + exception_on(77, "RuntimeError: CUDA error: uncorrectable ECC error encountered"))),
            "gpu-xid 77");
}

TEST(SeparateFailures, OfARestartedJobAreExplainedApartAndTheLatestComesFirst) {
  const std::string first = exception_on(1) + torchrun_reports(1, 1, "0302 09:00:00");
  const diagnosis::Findings findings = diagnosis::diagnose(
      read_text(first + training_output(50) + timed_out(0) + timed_out(1) + timed_out(3)));
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(fmt::format("{} {}", id_of(findings[0]), comma_list(findings[0].ranks)), "rank-missing 2");
  EXPECT_EQ(fmt::format("{} {}", id_of(findings[1]), comma_list(findings[1].ranks)), "application-error 1");
}

TEST(SeparateFailures, OfTwoJobsDoNotFillEachOthersGaps) {
  const auto hang = [](int silent, const char* time) {
    std::string log;
    for (int rank = 0; rank < 8; ++rank) log += rank == silent ? "" : timed_out(rank, time);
    return log;
  };
  const diagnosis::Findings findings = diagnosis::diagnose(
      read_texts({{"slurm-1.out", hang(2, "1231 23:40:00")}, {"slurm-2.out", hang(5, "0101 00:20:00")}}));
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_THAT(findings[0].ranks, ElementsAre(5));
  EXPECT_THAT(findings[1].ranks, ElementsAre(2));
}

TEST(SeparateFailures, IncludeAnXidOfLastWeek) {
  const Result result = read_texts(
      {{"job.log", timed_out(0) + timed_out(1) + timed_out(3)},
       {"dmesg",
        "[Mon Feb 23 10:11:12 2026] NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n"}});
  EXPECT_EQ(answer_to(result), "rank-missing gpu-xid");
}

TEST(OwnFailures, AreExplainedFromTheCatalogue) {
  const Result result{
      .failures = {
          {.kind = Failure::Kind::library_error,
           .message = "connecting the ranks failed: unhandled system error.",
           .rank = 3,
           .output = {"shmutils.cc:87 NCCL WARN Error: failed to extend /dev/shm/nccl-a to 9 bytes"}}}};
  EXPECT_EQ(answer_to(result), "shm-too-small run-aborted");
  EXPECT_THAT(top_finding(result).ranks, ElementsAre(3));
}

TEST(JobLogs, KeepSecretsOutOfAResult) {
  const std::string json = result_to_json(read_text(
      exception_on(0, "ValueError: bad HF_TOKEN=hunter2 for https://u:hunter2@example.com/hunter2") +
      fmt::format("{} api_key=hunter2 then CUDA out of memory\n", std::string(200, 'x'))));
  EXPECT_THAT(json,
              AllOf(HasSubstr("ValueError"), HasSubstr("CUDA out of memory"), Not(HasSubstr("hunter2"))));
}

using JobFiles = InFolder;

TEST_F(JobFiles, TheOutputOfAHealthyJobIsNoErrorAndNoAlarm) {
  write("job/rank0.log", training_output(3));
  write("job/train.py", "try:\n    step()\nexcept RuntimeError:\n    print('CUDA out of memory')\n");
  for (const char* input : {"job", "job/rank0.log"}) {
    const Outcome outcome = shell(fmt::format("commroof check {} --json", input));
    EXPECT_EQ(outcome.code, 0);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("no-failure-found"), HasSubstr(R"("verdict": "unknown")")));
  }
}

TEST_F(JobFiles, ACleanKernelLogBesideABenchmarkIsNoError) {
  write("a.log", MadeUpLog{}.text());
  write("dmesg.txt", "[    2.104211] nvidia: loading out-of-tree module taints kernel.\n");
  const Outcome outcome = shell("commroof check a.log dmesg.txt");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("dmesg.txt: nothing was recognised"));
}

TEST_F(JobFiles, CheckExplainsACrashWithItsVictims) {
  std::string log = torchrun_reports(5, -9);
  for (int rank = 0; rank < 16; ++rank) log += rank == 5 ? "" : lost_peer(rank);
  write("job.log", log);
  write("dmesg.txt",
        "Mar  2 10:11:12 node7 kernel: Memory cgroup out of memory: Killed process 77 (python) "
        "total-vm:91827364kB\n");
  expect_snapshot("check-crash.txt", shell("commroof check job.log dmesg.txt").out);
}

}  // namespace
}  // namespace commroof::test
