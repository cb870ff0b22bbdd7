#pragma once

// Tests that need a GPU skip without one. COMMROOF_TEST_NCCL names the library to test.

#include "support/process.hpp"
#include "system/host_state.hpp"
#include "util/environment.hpp"

namespace commroof::test {

class OnGpu : public InFolder {
 protected:
  void SetUp() override {
    if (!system::has_nvidia_gpu()) GTEST_SKIP() << "no NVIDIA GPU";
    static const Outcome probe = [&] {
      const auto named = environment_value("COMMROOF_TEST_NCCL");
      return shell("commroof probe" + (named ? " --nccl-lib " + shell_command({real_path(*named)}) : ""));
    }();
    ASSERT_EQ(probe.code, 0) << probe.err;
    inventory_ = std::get<Inventory>(records_in(probe.out).at(0));
  }

  [[nodiscard]] const Inventory& inventory() const { return inventory_; }
  [[nodiscard]] std::string library() const { return shell_command({inventory_.library.path.value()}); }
  Outcome commroof(const std::string& arguments, const std::string& variables = "") {
    return shell(fmt::format("{} commroof {} --timeout 15 --nccl-lib {}", variables, arguments, library()));
  }
  Outcome through_stand_in(const std::string& arguments, const std::string& fault = "none") {
    return shell(fmt::format("STAND_IN_FAULT={} STAND_IN_REAL_NCCL={} commroof {} --nccl-lib {}", fault,
                             library(), arguments, built("stand_ins/libnccl_stand_in.so")));
  }

 private:
  Inventory inventory_;
};

class OnSharedGpu : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (!IsSkipped() && !inventory().ranks_can_share_gpu) GTEST_SKIP() << "needs NCCL 2.30.3 or later";
  }
};

}  // namespace commroof::test
