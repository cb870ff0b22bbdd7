#include "core/result.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace commroof {

bool uses_gpu(const Run& run, const Gpu& gpu) {
  return std::ranges::any_of(run.devices, [&](const Device& device) { return device.uuid == gpu.uuid; });
}

std::string describe_mismatch(const Run& run, const Point& point) {
  const Mismatch& wrong = point.first_wrong.value();
  return textf("{} of {} ({}, {}) left {} on rank {} at index {}, where {} belongs; {} wrong in all",
               run.collective ? name_of(*run.collective) : "a collective", format_size(point.bytes),
               name_of(run.launch), in_prose(point.placement), wrong.found, wrong.rank, wrong.index,
               wrong.expected, counted(point.wrong.value_or(1), "element"));
}

std::string describe_choice(const Choice& choice) {
  return std::string(trim(choice.algorithm.value_or("") + " " + choice.protocol.value_or("")));
}

std::string_view product_version() { return "commroof " COMMROOF_VERSION; }

}  // namespace commroof
