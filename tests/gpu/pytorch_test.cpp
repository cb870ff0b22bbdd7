// The Python package, with the PyTorch that is on the PATH.

#include "gpu/on_gpu.hpp"

namespace commroof::test {
namespace {

class FromPyTorch : public OnSharedGpu {
 protected:
  void SetUp() override {
    OnSharedGpu::SetUp();
    if (!IsSkipped() && shell("command -v torchrun").code != 0) GTEST_SKIP() << "no torchrun";
  }

  Outcome torchrun(const std::string& script, const std::string& variables = "") {
    return shell(
        fmt::format("{} PYTHONPATH={} LD_PRELOAD={} NCCL_MULTI_RANK_GPU_ENABLE=1 NCCL_SOCKET_IFNAME=lo "
                    "GLOO_SOCKET_IFNAME=lo "
                    "NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0 timeout -k 1 200 torchrun --standalone --local-addr "
                    "127.0.0.1 --nproc-per-node 2 {}",
                    variables, built("python"), library(), script));
  }
};

TEST_F(FromPyTorch, EveryCaseHoldsWithExpandableSegments) {
  const Outcome outcome = torchrun(shell_command({in_source("tests/python/on_gpu.py"), "gloo"}),
                                   "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
}

TEST_F(FromPyTorch, ASmallModelGivesTheLogitsOfNccl) {
  const Outcome outcome = torchrun(shell_command({in_source("examples/torch/tensor_parallel.py")}));
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("The logits agree within rounding"));
}

}  // namespace
}  // namespace commroof::test
