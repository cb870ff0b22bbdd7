#pragma once

// What the kernel backend shares with code that is built without CUDA.

#include "commroof/communicator/plan.hpp"
#include "result/datatype.hpp"
#include "result/result.hpp"
#include "util/clock.hpp"

namespace commroof::backends {

struct KernelSettings {
  std::optional<int> blocks{};
  std::optional<kernel::Crossovers> crossovers{};
  std::optional<Seconds> deadline{};
};

std::optional<kernel::Element> kernel_element(Datatype datatype);
/// Names the plan as NCCL's log would, with blocks in place of channels.
Choice choice_of(const kernel::Plan& plan);
Note describe_crossovers(const kernel::Crossovers& crossovers);

}  // namespace commroof::backends
