#include "backends/own_kernel.hpp"

#include "util/text.hpp"

namespace commroof::backends {

std::optional<kernel::Element> kernel_element(Datatype datatype) {
  switch (datatype) {
    case Datatype::float32: return kernel::Element::float32;
    case Datatype::float16: return kernel::Element::float16;
    case Datatype::bfloat16: return kernel::Element::bfloat16;
    default: return std::nullopt;
  }
}

std::optional<std::string> why_kernel_cannot(const Call& call) {
  if (call.collective != Collective::all_reduce) return "the kernel backend has only all_reduce";
  if (call.reduction != Reduction::sum) return "the kernel backend has only sums";
  if (!kernel_element(call.datatype)) return "the kernel backend has only float, half and bfloat16";
  return std::nullopt;
}

Choice choice_of(const kernel::Plan& plan) {
  return {plan.algorithm == kernel::Algorithm::one_shot ? "ONE_SHOT" : "TWO_SHOT",
          plan.algorithm == kernel::Algorithm::direct ? "DIRECT" : "LL", static_cast<int>(plan.blocks)};
}

Note describe_crossovers(const kernel::Crossovers& crossovers) {
  const std::string direct = fmt::format("goes direct from {}", format_size(crossovers.direct_from));
  return {NoteId::kernel_crossovers, crossovers.two_shot_from < crossovers.direct_from
                                         ? fmt::format("The kernel takes two shots from {}, and {}.",
                                                       format_size(crossovers.two_shot_from), direct)
                                         : fmt::format("The kernel takes one shot, and {}.", direct)};
}

}  // namespace commroof::backends
