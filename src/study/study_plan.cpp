#include "study/study_plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "protocol/call.hpp"
#include "study/external_programs.hpp"
#include "study/rank_shapes.hpp"
#include "util/error.hpp"

namespace commroof::study {
namespace {

constexpr std::size_t kMaxArms = 500;

struct LoadedLibrary {
  std::string name;
  Inventory inventory{};
  std::optional<std::string> error{};
};

/// An arm gets its name once all arms are known, since the name leaves out what they have in common.
struct UnnamedArm {
  Arm arm;
  std::array<std::string, 5> parts{};
};
enum NamePart : std::uint8_t { kLibraryPart, kShapePart, kRegistrationPart, kLaunchPart, kVariantPart };

template <class T>
std::vector<T> own_or_default(const std::vector<T>& own, const std::vector<T>& of_study) {
  return own.empty() ? of_study : own;
}

void check_arm_count(std::size_t count) {
  if (count > kMaxArms) throw InputError(fmt::format("a study can have at most {} arms.", kMaxArms));
}

/// Replaces each arm with one copy for each value.
template <class Values, class Apply>
void multiply(std::vector<UnnamedArm>& arms, const Values& values, Apply apply) {
  check_arm_count(arms.size() * values.size());
  for (const UnnamedArm& unnamed : std::exchange(arms, {})) {
    for (const auto& value : values) apply(arms.emplace_back(unnamed), value);
  }
}

bool sets_nccl_variable(const Arm& arm) {
  return std::ranges::any_of(arm.environment,
                             [](const Variable& variable) { return variable.name.starts_with("NCCL_"); });
}

/// The worker checks the rest, such as the datatype and peer access.
std::optional<std::string> why_not_own_kernel(const Arm& arm) {
  if (arm.layout.medium == Medium::host_memory) return "the kernel backend needs GPUs.";
  if (arm.registration != Registration::none || sets_nccl_variable(arm))
    return "the kernel backend supports neither buffer registration nor NCCL's settings.";
  return std::nullopt;
}

void require_rmsnorm_support(const Arm& arm) {
  if (arm.collective != Collective::all_reduce || !has_rmsnorm_kernels(arm.datatype))
    throw InputError(
        "an arm with rmsnorm needs the collective all_reduce, and the datatype bfloat16 or half.");
}

std::optional<std::string> why_no_rmsnorm(const Arm& arm) {
  if (arm.hidden_size == 0) return std::nullopt;
  if (arm.program) return "other programs cannot add an RMSNorm.";
  if (arm.layout.medium == Medium::host_memory) return "an RMSNorm needs a GPU.";
  return std::nullopt;
}

class StudyPlanner {
 public:
  StudyPlanner(const StudyDefinition& definition, const Testbed& testbed)
      : definition_(definition), testbed_(testbed), full_layout_(testbed.layout) {
    if (axes_.collectives.empty()) axes_.collectives = {Collective::all_reduce};
    if (axes_.shapes.empty()) axes_.shapes = {RankShape{}};
    if (axes_.launches.empty()) axes_.launches = {Launch::eager};
    if (axes_.registrations.empty()) axes_.registrations = {Registration::none};
    if (axes_.libraries.empty()) axes_.libraries = {""};
  }

  StudyPlan plan() {
    const std::vector<Variant> variants =
        definition_.variants.empty() ? std::vector<Variant>(1) : definition_.variants;
    for (const Variant& variant : variants)
      load_libraries(own_or_default(variant.axes.libraries, axes_.libraries));
    limit_sizes();
    std::vector<UnnamedArm> arms;
    for (const Variant& variant : variants) {
      for (UnnamedArm& unnamed : arms_of(variant)) {
        if (complete(unnamed.arm)) arms.push_back(std::move(unnamed));
      }
      check_arm_count(arms.size());
    }
    if (!skipped_shapes_.empty())
      add_once({NoteId::left_out, fmt::format("The arms with {} do not fit this machine or launcher.",
                                              join_in_prose(skipped_shapes_))});
    if (arms.empty())
      throw InputError(skipped_shapes_.empty()
                           ? "no arm can run: those that set kernel need mscclpp-test in --binaries."
                           : "no arm fits this machine. Change the study's ranks.");
    name_and_order(arms);
    return std::move(plan_);
  }

 private:
  /// If one library must time-slice the GPU, all do, since their times would otherwise not be comparable.
  void load_libraries(const Strings& entries) {
    for (const std::string& entry : entries) {
      if (entry.empty() || libraries_.contains(entry)) continue;
      if (full_layout_.medium == Medium::host_memory) throw InputError("a study of libraries needs a GPU.");
      LoadedLibrary& library = libraries_[entry] = {library_path(entry)};
      try {
        library.inventory = testbed_.probe_library(library_path(entry));
        const Library& found = library.inventory.library;
        library.name = fmt::format("{} {}", found.name.value_or(""), found.version.value_or(""));
      } catch (const Error& error) {
        library.error = error.what();
      }
      if (library_path(entry) != entry) library.name = entry.substr(0, entry.find('='));
      if (family_of(library.inventory.library) == LibraryFamily::nccl &&
          contains(lowercase(library.name), "msccl"))
        library.error = fmt::format("{} is plain NCCL, not MSCCL.", library_path(entry));
      if (!library.error && !library.inventory.ranks_can_share_gpu &&
          full_layout_.medium == Medium::shared_gpu) {
        full_layout_.medium = Medium::time_sliced_gpu;
        full_layout_.ranks = 2;
      }
    }
  }

  void limit_sizes() {
    std::optional<Bytes> limit = testbed_.max_bytes;
    std::string_view reason = "--max-bytes limits them";
    if (!limit && full_layout_.medium == Medium::time_sliced_gpu)
      std::tie(limit, reason) = std::pair(kMiB, "ranks that time-slice a GPU are slow");
    if (!limit && full_layout_.medium == Medium::host_memory)
      std::tie(limit, reason) = std::pair(16 * kMiB, "host memory is slow");
    sizes_ = definition_.sizes;
    for (const NamedSize& named : definition_.record.named_sizes)
      sizes_.push_back({named.bytes, named.bytes});
    if (!limit || std::ranges::max(sizes_, {}, &SizeRange::max).max <= *limit) return;
    plan_.notes.emplace_back(NoteId::sweep_limited, fmt::format("Sizes above {} were left out, because {}.",
                                                                format_size(*limit), reason));
    std::erase_if(sizes_, [&](const SizeRange& range) { return range.min > *limit; });
    for (SizeRange& range : sizes_) range.max = std::min(range.max, *limit);
    if (!sizes_.empty()) return;
    sizes_ = {{*limit, *limit}};
    plan_.notes.back().text += " That left no size, so the limit itself was measured.";
  }

  /// Returns the distinct layouts by their numbers of nodes and ranks.
  std::map<std::pair<int, int>, supervisor::Layout> layouts_for(const std::vector<RankShape>& shapes) {
    std::map<std::pair<int, int>, supervisor::Layout> distinct;
    for (const RankShape& shape : shapes) {
      const std::vector<supervisor::Layout> layouts = layouts_of(shape, full_layout_);
      if (layouts.empty()) add_unique(skipped_shapes_, describe_shape(shape));
      for (const supervisor::Layout& layout : layouts)
        distinct.try_emplace({layout.nodes, layout.ranks}, layout);
    }
    return distinct;
  }

  void use_library(UnnamedArm& unnamed, const std::string& entry) const {
    if (entry.empty()) return;
    const LoadedLibrary& library = libraries_.at(entry);
    supervisor::Layout& layout = unnamed.arm.layout;
    unnamed.parts[kLibraryPart] = library.name;
    unnamed.arm.unsupported = library.error;
    layout.library = library.inventory.library;
    if (layout.cluster)
      layout.worker_flags.insert(layout.worker_flags.end(), {"--nccl-lib", layout.library.path.value_or("")});
  }

  std::vector<UnnamedArm> arms_of(const Variant& variant) {
    const Axes& own = variant.axes;
    UnnamedArm first{{.environment = axes_.environment,
                      .sizes = sizes_,
                      .datatype = definition_.datatype,
                      .tails = definition_.tails,
                      .kernel = variant.kernel,
                      .hidden_size = variant.hidden_size}};
    std::ranges::copy(own.environment, std::back_inserter(first.arm.environment));
    first.parts[kVariantPart] = variant.name;
    std::vector<UnnamedArm> arms{first};
    multiply(arms, own_or_default(own.collectives, axes_.collectives),
             [](UnnamedArm& unnamed, Collective collective) { unnamed.arm.collective = collective; });
    multiply(arms, layouts_for(own_or_default(own.shapes, axes_.shapes)),
             [&](UnnamedArm& unnamed, const auto& entry) {
               const auto [nodes, ranks] = entry.first;
               unnamed.arm.layout = entry.second;
               if (variant.uses_own_kernel) unnamed.arm.layout.library = own_kernel_library();
               unnamed.parts[kShapePart] =
                   nodes > 1 ? fmt::format("{} × {}", nodes, ranks / nodes) : fmt::format("{} ranks", ranks);
             });
    // mscclpp-test brings its own library.
    if (!variant.kernel && !variant.uses_own_kernel)
      multiply(arms, own_or_default(own.libraries, axes_.libraries),
               [&](UnnamedArm& unnamed, const std::string& entry) { use_library(unnamed, entry); });
    // An axis with a single value stays out of the arm's name.
    const auto& launches = own_or_default(own.launches, axes_.launches);
    multiply(arms, launches, [&](UnnamedArm& unnamed, Launch launch) {
      unnamed.arm.launch = launch;
      if (launches.size() > 1) unnamed.parts[kLaunchPart] = name_of(launch);
    });
    const auto& registrations = own_or_default(own.registrations, axes_.registrations);
    multiply(arms, registrations, [&](UnnamedArm& unnamed, Registration registration) {
      unnamed.arm.registration = registration;
      if (registrations.size() > 1) unnamed.parts[kRegistrationPart] = name_of(registration);
    });
    return arms;
  }

  /// Finds the arm's program and checks that it is supported. Returns false to drop the arm silently.
  bool complete(Arm& arm) {
    arm.placement = traits(arm.collective).works_in_place ? definition_.placement : Placement::out_of_place;
    if (arm.hidden_size > 0) require_rmsnorm_support(arm);
    if (family_of(arm.layout.library) == LibraryFamily::own_kernel) {
      arm.unsupported = why_not_own_kernel(arm);
      return true;
    }
    arm.program = find_program(testbed_.binaries, arm.collective, arm.kernel.has_value());
    if (arm.kernel && !arm.program) return false;
    if (family_of(arm.layout.library) == LibraryFamily::mscclpp && !arm.kernel &&
        (arm.setting("NCCL_PROTO") || arm.setting("NCCL_ALGO")))
      return false;
    if (arm.layout.medium == Medium::host_memory) fit_to_mpi(arm);
    if (const auto reason = why_no_rmsnorm(arm)) arm.unsupported = reason;
    if (arm.collective == Collective::alltoallv) arm.unsupported = "commroof cannot measure alltoallv.";
    if (arm.program && !arm.kernel && !arm.layout.cluster &&
        family_of(arm.layout.library) == LibraryFamily::mscclpp)
      arm.unsupported = "MSCCL++ needs one process for each rank. With --binaries, pass --launcher mpirun.";
    if (!arm.program && (arm.setting("LD_PRELOAD") || arm.setting("LD_LIBRARY_PATH")))
      arm.unsupported =
          "an arm's env is set too late for the dynamic loader. Name its NCCL with the library key.";
    const auto has_all_reduce = [&](bool of_mscclpp) {
      return find_program(testbed_.binaries, Collective::all_reduce, of_mscclpp).has_value();
    };
    if (!arm.program && !testbed_.binaries.empty() && (has_all_reduce(false) || !has_all_reduce(true)))
      arm.unsupported = fmt::format("--binaries has no {}_perf.", name_of(arm.collective));
    return true;
  }

  /// Study-wide settings that MPI lacks are replaced. An arm whose own setting MPI lacks is unsupported.
  void fit_to_mpi(Arm& arm) {
    if (axes_.launches == std::vector{Launch::graph}) {
      arm.launch = Launch::eager;
      add_once({NoteId::no_graphs, "MPI has no CUDA graphs, so all arms use eager launches."});
    }
    if (!has_mpi_type(arm.datatype)) {
      add_once(
          {NoteId::left_out, fmt::format("MPI has no {}, so the arms use float.", name_of(arm.datatype))});
      arm.datatype = Datatype::float32;
    }
    if (arm.launch == Launch::graph || arm.registration != Registration::none || sets_nccl_variable(arm))
      arm.unsupported = "CUDA graphs, buffer registration and NCCL's settings need a GPU.";
  }

  void add_once(Note note) {
    if (std::ranges::find(plan_.notes, note) == plan_.notes.end()) plan_.notes.push_back(std::move(note));
  }

  void name_and_order(std::vector<UnnamedArm>& arms) {
    const bool has_shapes = std::ranges::any_of(arms, [&](const UnnamedArm& unnamed) {
      return unnamed.parts[kShapePart] != arms[0].parts[kShapePart];
    });
    std::array<Strings, 3> first_seen;
    const auto order_of = [&](const UnnamedArm& unnamed) {
      std::array<std::ptrdiff_t, 3> places{};
      const std::array keys{std::string(name_of(unnamed.arm.collective)), unnamed.parts[kLibraryPart],
                            unnamed.parts[kRegistrationPart]};
      for (std::size_t i = 0; i < keys.size(); ++i) {
        add_unique(first_seen.at(i), keys.at(i));
        places.at(i) = std::ranges::find(first_seen.at(i), keys.at(i)) - first_seen.at(i).begin();
      }
      return std::tuple(places[0], unnamed.arm.layout.nodes, unnamed.arm.layout.ranks, places[1], places[2]);
    };
    for (const UnnamedArm& unnamed : arms) order_of(unnamed);
    std::ranges::stable_sort(arms, {}, order_of);
    std::set<std::pair<Collective, std::string>> names;
    const std::string first_variant = definition_.variants.empty() ? "" : definition_.variants.front().name;
    std::map<std::pair<Collective, std::array<std::string, 5>>, std::string> of_first_library;
    for (auto& [arm, parts] : arms) {
      std::pair key(arm.collective, parts);
      key.second[kLibraryPart].clear();
      const std::string shape = std::exchange(parts[kShapePart], "");
      Strings words(parts.begin(), parts.end());
      std::erase(words, "");
      arm.variant = words.empty() ? "default" : join(words, ", ");
      arm.name = has_shapes ? fmt::format("{}, {}", shape, arm.variant) : arm.variant;
      if (!names.emplace(arm.collective, arm.name).second)
        throw InputError(fmt::format(
            "two arms are named '{}'. List each value once, or name the libraries, as in old=PATH.",
            arm.name));
      if (const auto [first, is_first] = of_first_library.try_emplace(key, arm.name);
          !is_first && parts[kVariantPart] == first_variant)
        arm.with_first_library = first->second;
      plan_.arms.push_back(std::move(arm));
    }
  }

  const StudyDefinition& definition_;
  const Testbed& testbed_;
  supervisor::Layout full_layout_;
  Axes axes_ = definition_.axes;
  std::map<std::string, LoadedLibrary> libraries_;
  std::vector<SizeRange> sizes_;
  Strings skipped_shapes_;
  StudyPlan plan_{definition_.record, definition_.pause_s};
};

}  // namespace

std::optional<std::string> Arm::setting(std::string_view variable) const {
  const auto last = std::ranges::find(environment.rbegin(), environment.rend(), variable, &Variable::name);
  return last == environment.rend() ? std::nullopt : std::optional(last->value);
}

StudyPlan plan_study(const StudyDefinition& definition, const Testbed& testbed) {
  return StudyPlanner(definition, testbed).plan();
}

}  // namespace commroof::study
