#include "backends/gpu.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

class KernelFactory final : public BackendFactory {
 public:
  explicit KernelFactory(const BackendOptions& options) : settings_(options.kernel) {
    // The kernel gives up just before the watchdog does, since it can name the rank that it waits for.
    if (options.timeout_s > 0) settings_.deadline = Seconds(0.9 * options.timeout_s);
  }

  [[nodiscard]] LibraryInfo info() const override {
    return {.library = own_kernel_library(), .can_capture_graphs = true, .ranks_can_share_gpu = true};
  }

  void check_layout(const RankLayout& layout) const override {
    for (std::size_t process = 0; process < layout.groups.size(); ++process) {
      const int group = layout.groups[process];
      if (const int ranks = layout.ranks_in(group); ranks < 2 || ranks > kernel::kMostRanks)
        throw Unsupported(
            fmt::format("the kernel backend needs 2 to {} ranks, not {}.", kernel::kMostRanks, ranks));
      if (layout.world.hosts[process] != layout.world.hosts[layout.first_process_of(group)])
        throw Unsupported(
            "the kernel backend needs its ranks on one host. Pass --split NODE to measure each host "
            "separately.");
    }
  }

  [[nodiscard]] std::optional<std::string> why_not(const Call& call,
                                                   const RankLayout& /*layout*/) const override {
    if (call.collective != Collective::all_reduce) return "the kernel backend has only all_reduce";
    if (call.reduction != Reduction::sum) return "the kernel backend has only the operator sum";
    if (!kernel_element(call.datatype)) return "the kernel backend has only float, half and bfloat16";
    return std::nullopt;
  }

  std::unique_ptr<bench::Backend> open(const RankLayout& layout, bootstrap::RankGroup& threads,
                                       int thread) override {
    KernelSettings settings = settings_;
    // Processes that time-slice a GPU do not measure crossovers, and all groups of a split must do the same.
    if (layout.shares_gpu && layout.groups.size() > 1)
      settings.crossovers = settings.crossovers.value_or(
          kernel::detail::default_crossovers(layout.ranks_in(layout.own_group())));
    return open_kernel_backend(layout, threads, thread, settings);
  }

 private:
  KernelSettings settings_;
};

}  // namespace

std::unique_ptr<BackendFactory> make_kernel_factory(const BackendOptions& options) {
  return std::make_unique<KernelFactory>(options);
}

std::optional<kernel::Element> kernel_element(Datatype datatype) {
  switch (datatype) {
    case Datatype::float32: return kernel::Element::float32;
    case Datatype::float16: return kernel::Element::float16;
    case Datatype::bfloat16: return kernel::Element::bfloat16;
    default: return std::nullopt;
  }
}

Choice choice_of(const kernel::Plan& plan) {
  const bool is_direct = plan.algorithm == kernel::Algorithm::direct;
  return {plan.algorithm == kernel::Algorithm::one_shot ? "ONE_SHOT" : "TWO_SHOT",
          is_direct ? "DIRECT" : "LL", static_cast<int>(plan.blocks),
          is_direct ? 1 : double{kernel::detail::kPacketBytes} / kernel::detail::kPayloadBytes};
}

Note describe_crossovers(const kernel::Crossovers& crossovers) {
  Strings switches;
  if (crossovers.two_shot_from < crossovers.direct_from)
    switches.push_back("to two-shot from " + format_size(crossovers.two_shot_from));
  if (crossovers.direct_from != kernel::detail::kNever)
    switches.push_back("to direct from " + format_size(crossovers.direct_from));
  return {NoteId::kernel_crossovers,
          switches.empty()
              ? "The kernel uses one-shot at every size."
              : fmt::format("The kernel starts with one-shot, and switches {}.", join(switches, " and "))};
}

}  // namespace commroof::backends
