// A log of a job that failed must never pass, and that of a healthy job must raise no alarm.

#include "diagnosis/verdict.hpp"
#include "report/export/csv.hpp"
#include "support/answers.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

std::string warning_line(std::string_view message) {
  return fmt::format("n1:7:8 [0] x.cc:1 NCCL WARN {}\n", message);
}

constexpr const char* kStarted =
    "n1:7:7 [0] NCCL INFO ncclCommInitRank comm 0x1 rank 0 nranks 2 cudaDev 0 - Init START\n";
constexpr const char* kStartedUp =
    "n1:7:7 [0] NCCL INFO ncclCommInitRank comm 0x1 rank 0 nranks 2 cudaDev 0 - Init COMPLETE\n";

rc::Gen<std::string> any_error_line() {
  return rc::gen::element<std::string>(
      warning_line("Cuda failure 700 'an illegal memory access was encountered'"),
      warning_line("NET/IB : Got completion from peer 10.0.0.2<1> with error 12, opcode 0 via mlx5_0"),
      warning_line("NET/Socket : peer 10.0.0.2<1> message truncated : receiving 8 bytes instead of 4"),
      warning_line("hipIpcGetMemHandle failed : invalid argument"),
      "[rank3]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:268, unhandled system "
      "error\n",
      "RuntimeError: NCCL Error 1: unhandled cuda error\n",
      "torch.AcceleratorError: CUDA error: unspecified launch failure\n",
      "jaxlib.xla_extension.XlaRuntimeError: INTERNAL: NCCL operation ncclGroupEnd() failed: internal "
      "error\n",
      "RuntimeError: Triton Error [CUDA]: an illegal memory access was encountered\n",
      "cupy.NcclError: NCCL_ERROR_UNHANDLED_CUDA_ERROR: unhandled cuda error\n",
      "[TensorRT-LLM][ERROR] CUDA runtime error in cudaStreamSynchronize(stream): launch failed\n",
      "ERROR [executor.py:14] Worker proc VllmWorker-2 died unexpectedly, shutting down executor.\n",
      "torch.multiprocessing.spawn.ProcessExitedException: process 2 terminated with signal SIGSEGV\n",
      "ssh: connect to host n4 port 22: No route to host\n",
      "kernel: NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n",
      "srun: error: n4: tasks 0-7: Exited with exit code 1\n");
}

RC_GTEST_PROP(FailedLogs, AreErrorsThatQuoteTheLineWhateverSurroundsIt, ()) {
  std::string log =
      *rc::gen::element<std::string>("", std::string(kStarted) + kStartedUp, MadeUpLog{}.text());
  for (int count = *rc::gen::inRange(0, 60); count > 0; --count) {
    const std::string word(static_cast<std::size_t>(count), 'x');
    log += warning_line(count % 2 == 0 ? "Something new about " + word : word + " is deprecated");
  }
  const std::string error = *any_error_line();
  log += error + *rc::gen::element<std::string>("", warning_line("Something else"), MadeUpLog{}.text());
  const diagnosis::Finding top = top_finding(read_text(log));
  RC_ASSERT(top.level == diagnosis::Level::error);
  RC_ASSERT(contains(evidence_of(top), trim(std::string_view(error).substr(error.size() - 20))));
}

TEST(FailedLogs, ATracebackCountsOnlyIfItPassesThroughACollective) {
  const auto traceback = [](const char* call) {
    return fmt::format(
        "{}{}Traceback (most recent call last):\n  File \"fit.py\", line 4, in <module>\n    {}\n"
        "RuntimeError: Socket Timeout\n",
        kStarted, kStartedUp, call);
  };
  EXPECT_THAT(evidence_of(top_finding(read_text(traceback("dist.all_reduce(x)")))),
              HasSubstr("log:6: RuntimeError"));
  EXPECT_EQ(answer_to(traceback("upload(metrics)") + "step 1\nstep 2\n"), "info: no-failure-found");
}

TEST(FailedLogs, AStartUpThatNeverFinishesIsAnError) {
  EXPECT_THAT(evidence_of(top_finding(read_text(kStarted))), HasSubstr("Init START"));
  EXPECT_EQ(answer_to(std::string(kStarted) + kStartedUp + kStarted), "run-aborted");
  EXPECT_EQ(answer_to(kStarted + replaced(kStarted, "n1:", "n2:") + kStartedUp), "run-aborted");
  EXPECT_EQ(answer_to(std::string(kStarted) + kStartedUp), "info: no-failure-found");
}

TEST(FailedLogs, AnUnknownWarningIsShownAndIsNotNormal) {
  for (const std::string& log : {std::string(), MadeUpLog{}.text()}) {
    const diagnosis::Findings findings =
        diagnosis::diagnose(read_text(log + warning_line("The flux is low")));
    EXPECT_EQ(findings.at(0).id, FindingId::nccl_warning);
    EXPECT_THAT(evidence_of(findings.at(0)), HasSubstr("The flux is low"));
    EXPECT_EQ(diagnosis::verdict_of(findings).kind, diagnosis::Verdict::Kind::problem);
  }
}

TEST(FailedLogs, TheSameWordsCanHaveAnotherCause) {
  const std::string creating =
      warning_line("Error while creating shared memory segment /dev/shm/nccl-a (size 9)");
  EXPECT_EQ(culprits_in(read_text(creating)), "shm-too-small");
  EXPECT_EQ(culprits_in(read_text(warning_line("Call to shm_open failed : Permission denied") + creating)),
            "shm-permission");
  const std::string illegal = "RuntimeError: CUDA error: an illegal memory access was encountered\n";
  EXPECT_EQ(culprits_in(read_text(illegal)), "gpu-kernel-fault");
  EXPECT_EQ(culprits_in(read_text("NCCL version 2.26.2+cuda12.2\nUsing an RTX 5090\n" + illegal)),
            "nccl-version-bug");
}

TEST(FailedLogs, AnUnknownLastErrorIsQuotedFirst) {
  EXPECT_THAT(
      top_finding(read_text("ncclSystemError: x\nLast error:\nThe flux is low\n")).evidence.at(0).text,
      HasSubstr("The flux is low"));
}

TEST(FailedLogs, AnErrorInADebugFileBesideItsTableIsKept) {
  const std::string debug =
      "node1:100:100 [0] NCCL INFO Connected all rings\nRuntimeError: CUDA error: bad\n";
  EXPECT_EQ(answer_to(read_texts({{"table", MadeUpLog{}.text()}, {"debug", debug}})), "run-aborted");
}

TEST(FailedLogs, AScriptThatSearchesForErrorsIsNoFailure) {
  EXPECT_THAT(read_text("#!/bin/sh\ngrep 'Test NCCL failure' *.log\n").runs, IsEmpty());
}

TEST(FailedLogs, ATableWithoutAReadableRowIsNoSuccessAndOneDamagedRowIsNotNormal) {
  const Result unreadable = read_text(replaced(MadeUpLog{}.text(), "  -1  ", "  -1  ?"));
  EXPECT_EQ(answer_to(unreadable), "no-measurement");
  const Result damaged = read_text(replaced(sample("all_reduce.log"), "4464.79", "44xx.79"));
  EXPECT_NE(diagnosis::verdict_of(diagnosis::diagnose(damaged)).kind, diagnosis::Verdict::Kind::normal);
}

TEST(FailedLogs, StayFailedAfterATripThroughCsv) {
  const std::string log = MadeUpLog{}.text();
  const std::string old_style = replaced(sample("all_gather-2021.log"), "0e+00", "1e+00");
  const std::string unfooted = replaced(old_style, "# Out of bounds values : 0 OK\n", "");
  for (const std::string& text :
       {unfooted, replaced(log, "0 OK", "2 FAILED"), log.substr(0, log.find("     4194304")),
        log.substr(0, log.find("#  size")) + "n1: Test NCCL failure common.cu:1 'a, \"b\"'\n",
        log + "RuntimeError: CUDA error: bad\n"}) {
    const Result original = read_text(text);
    EXPECT_EQ(answer_to(read_text(report::render_csv(original))), answer_to(original)) << text;
  }
  EXPECT_THAT(answer_to(read_text(report::render_csv(read_text(old_style)))), ::testing::StartsWith("info"));
  Result killed = read_text(log);
  killed.failures.push_back({.message = "rank 1 was killed."});
  EXPECT_EQ(answer_to(read_text(report::render_csv(killed))), "run-aborted");
}

class Fleet : public InFolder {
 protected:
  void SetUp() override {
    for (const int node : {1, 2, 3})
      write(fmt::format("logs/n{}.log", node), MadeUpLog{.hosts = {fmt::format("n{}", node)}}.text());
  }
};

TEST_F(Fleet, ALogWithoutAMeasurementIsNamed) {
  for (const auto& [name, content] : {std::pair{"n4.log", ""},
                                      {"n4.log", "ssh: connect to host n4 port 22: No route to host\n"},
                                      {"n4.log", "srun: error: n4: task 0: Killed\n"},
                                      {"n4.log", "n4:1:1 [0] NCCL INFO Using network IB\n"},
                                      {"n4.log", "PK\x03\x04"},
                                      {"spare.log", ""}}) {
    write(fmt::format("logs/{}", name), content);
    const Outcome outcome = shell("commroof check logs");
    EXPECT_EQ(outcome.code, 1) << content;
    EXPECT_THAT(outcome.out.substr(0, outcome.out.find("info [")), HasSubstr(name)) << content;
    EXPECT_EQ(shell("commroof import logs -o all.json; commroof check all.json").code, 1) << content;
    shell(fmt::format("rm logs/{}", name));
  }
}

TEST_F(Fleet, NotesScriptsAndEmptyErrorFilesAreNoDeadNodes) {
  write("logs/README.md", "Measured on Monday.\n");
  write("logs/run.sh", "#!/bin/sh\n");
  write("logs/n1.err", "");
  write("logs/n1.stderr.log", "");
  EXPECT_THAT(shell("commroof check logs --json").out, HasSubstr(R"("verdict": "normal")"));
}

TEST_F(Fleet, TheSilentRanksOfOneJobAreNoDeadNodes) {
  for (int rank = 0; rank < 8; ++rank)
    write(fmt::format("job/rank{}.out", rank), rank == 0 ? MadeUpLog{}.text() : "");
  EXPECT_EQ(shell("commroof check job").code, 0);
}

TEST_F(Fleet, ANodeWithFewerGpusIsNamedButASweepOverGpuCountsIsNot) {
  write("logs/half.log", MadeUpLog{.hosts = {"n1"}, .gpus_per_host = 4}.text());
  EXPECT_EQ(shell("commroof check logs").code, 0);
  write("logs/n4.log", MadeUpLog{.hosts = {"n4"}, .gpus_per_host = 7}.text());
  const Outcome outcome = shell("commroof check logs");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("[missing-gpu]: n4 "));
  EXPECT_THAT(outcome.out.substr(outcome.out.find("[as-expected]")),
              AllOf(HasSubstr("n3.log"), Not(HasSubstr("n4.log"))));
}

TEST(HealthyLogs, MayMentionAnError) {
  for (const char* line :
       {"[health] CUDA error: none", "Hint: if you see \"CUDA error: out of memory\", lower it",
        "Received request 1: prompt: 'What is a Segmentation fault?'",
        "Batch 512 failed with CUDA out of memory, trying 256",
        "Not using it. ImportError: no CUDA extension was built"})
    EXPECT_EQ(answer_to(fmt::format("{}{}\n", MadeUpLog{}.text(), line)), "info: as-expected") << line;
}

TEST(FailedLogs, AreFoundInAJsonLinesException) {
  EXPECT_EQ(answer_to(MadeUpLog{}.text() + R"({"msg":"step failed","exc":"RuntimeError: CUDA error: bad"})"
                                           "\n"),
            "run-aborted");
}

TEST(FailedLogs, IncludeRanksThatChoseANetworkAndNeverMet) {
  const std::string chosen =
      "n1:7:7 [0] NCCL INFO NCCL version 2.21.5+cuda12.4\nn1:7:8 [0] NCCL INFO Using network IB\n";
  EXPECT_EQ(answer_to(chosen), "run-aborted");
  EXPECT_EQ(answer_to(chosen + kStarted + kStartedUp), "info: no-failure-found");
}

TEST(FailedLogs, KeepAnErrorOfNcclsThroughCsvThoughTheRunEnded) {
  const Result result = read_text(MadeUpLog{}.text() + warning_line("Cuda failure 700 'illegal access'"));
  const diagnosis::Finding top = top_finding(read_text(report::render_csv(result)));
  EXPECT_EQ(top.id, top_finding(result).id);
  EXPECT_EQ(top.level, diagnosis::Level::error);
}

using EmptyLogs = InFolder;

TEST_F(EmptyLogs, AnEmptyLogIsADeadNodeUnlessItIsNamedForErrors) {
  write("logs/apple.log", MadeUpLog{}.text());
  write("logs/stderr.log", "");
  EXPECT_EQ(shell("commroof check logs").code, 0);
  write("logs/cherry.log", "");
  EXPECT_THAT(shell("commroof check logs").out,
              AllOf(HasSubstr("[no-measurement]"), HasSubstr("cherry.log")));
}

}  // namespace
}  // namespace commroof::test
