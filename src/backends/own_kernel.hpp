#pragma once

// What the product's own all-reduce can do, and how it is set up. No CUDA is needed for that.

#include "commroof/all_reduce/plan.hpp"
#include "protocol/call.hpp"
#include "result/result.hpp"
#include "util/clock.hpp"

namespace commroof::backends {

struct KernelSettings {
  std::optional<int> blocks{};
  std::optional<kernel::Crossovers> crossovers{};
  std::optional<Seconds> deadline{};
};

std::optional<kernel::Element> kernel_element(Datatype datatype);
std::optional<std::string> why_kernel_cannot(const Call& call);

/// In the manner of NCCL's log, with blocks for channels.
Choice choice_of(const kernel::Plan& plan);

Note describe_crossovers(const kernel::Crossovers& crossovers);

}  // namespace commroof::backends
