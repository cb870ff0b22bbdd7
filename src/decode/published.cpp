#include "decode/published.hpp"

#include "decode/fitted/published_times.hpp"

namespace commroof::decode {

std::span<const PublishedTimes> published_times() { return kPublishedTimes; }

static Curves curves_of_kernel(const System& system, std::optional<Kernel> kernel,
                               std::span<const PublishedTimes> table) {
  Curves curves;
  for (const PublishedTimes& times : table) {
    if (times.system != system.name || times.kernel != kernel.value_or(times.kernel)) continue;
    Curve& curve = curves.emplace_back(Curve{.kernel = std::string(in_prose(times.kernel)),
                                             .origin = fmt::format("NVIDIA aiconfigurator's {}", system.name),
                                             .launch = times.launch,
                                             .ranks = times.ranks,
                                             .most_ranks = system.most_gpus,
                                             .link = system.budget()});
    for (std::size_t i = 0; i < kPublishedSizes.size(); ++i)
      curve.samples.push_back({kPublishedSizes.at(i), times.us.at(i)});
  }
  return curves;
}

Curves published_curves(const System& system, std::optional<Kernel> kernel,
                        std::span<const PublishedTimes> table) {
  Curves curves = curves_of_kernel(system, kernel, table);
  if (curves.empty()) curves = curves_of_kernel(system, Kernel::nccl, table);
  return curves.empty() ? curves_of_kernel(system, std::nullopt, table) : curves;
}

}  // namespace commroof::decode
