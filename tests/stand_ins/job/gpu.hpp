#pragma once

// What the made-up job tells the stand-in for CUDA's driver, which passes it on to the one for CUPTI.

#include <cstdint>

namespace stand_in {

struct Kernel {
  const char* name;
  std::int64_t start;
  std::int64_t end;
  std::uint32_t correlation;
  std::uint64_t graph_node;
};

struct Launch {
  std::uint32_t correlation;
  bool is_graph;
};

struct Gpu {
  void (*on_kernel)(const Kernel&) = nullptr;
  void (*on_launch)(const Launch&) = nullptr;
  std::uint64_t captured_node = 0;  ///< It is 0 outside a capture.
  int number = 0;                   ///< Its UUID is made of this.
};

}  // namespace stand_in

stand_in::Gpu& stand_in_gpu();
/// The job's own thread runs on a made-up clock, so that its results do not depend on the machine's load.
std::int64_t& stand_in_clock_of_thread();
extern "C" int cuInit(unsigned flags);
