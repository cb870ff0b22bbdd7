#include "study/arms.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "study/binaries.hpp"
#include "study/shapes.hpp"
#include "util/error.hpp"

namespace commroof::study {
namespace {

constexpr std::size_t kMaxArms = 500;

struct LoadedLibrary {
  std::string name;
  Inventory inventory{};
  std::optional<std::string> error{};
};

/// An arm in the making, with the parts of its name: the library, the ranks, and so on.
struct Draft {
  Arm arm;
  std::array<std::string, 5> parts{};
};
enum Part : std::uint8_t { kLibraryPart, kShapePart, kRegistrationPart, kLaunchPart, kVariantPart };

template <class T>
const std::vector<T>& in_force(const std::vector<T>& own, const std::vector<T>& of_study) {
  return own.empty() ? of_study : own;
}

/// Each draft once for each value.
template <class Values, class Apply>
void multiply(std::vector<Draft>& drafts, const Values& values, Apply apply) {
  if (drafts.size() * values.size() > kMaxArms)
    throw InputError(fmt::format("a study has at most {} arms.", kMaxArms));
  for (const Draft& draft : std::exchange(drafts, {})) {
    for (const auto& value : values) apply(drafts.emplace_back(draft), value);
  }
}

bool sets_nccl_variable(const Arm& arm) {
  return std::ranges::any_of(arm.environment,
                             [](const Variable& variable) { return variable.name.starts_with("NCCL_"); });
}

/// The rest, such as a datatype or GPUs without peer access, the worker refuses.
std::optional<std::string> why_not_own_kernel(const Arm& arm) {
  if (arm.layout.medium == Medium::host_memory) return "the kernel backend needs GPUs.";
  if (arm.registration != Registration::none || sets_nccl_variable(arm))
    return "the kernel backend has no registration modes, and reads none of NCCL's settings.";
  return std::nullopt;
}

class Planner {
 public:
  Planner(const Definition& definition, const Bench& bench)
      : definition_(definition), bench_(bench), whole_(bench.layout) {
    plan_ = {definition.record, definition.pause_s};
    if (axes_.collectives.empty()) axes_.collectives = {Collective::all_reduce};
    if (axes_.shapes.empty()) axes_.shapes = {Shape{}};
    if (axes_.launches.empty()) axes_.launches = {Launch::eager};
    if (axes_.registrations.empty()) axes_.registrations = {Registration::none};
    if (axes_.libraries.empty()) axes_.libraries = {""};
  }

  StudyPlan plan() {
    const std::vector<Variant> variants =
        definition_.variants.empty() ? std::vector<Variant>(1) : definition_.variants;
    for (const Variant& variant : variants) load_libraries(in_force(variant.axes.libraries, axes_.libraries));
    limit_sizes();
    std::vector<Draft> drafts;
    for (const Variant& variant : variants) {
      for (Draft& draft : drafts_of(variant)) {
        if (complete(draft.arm)) drafts.push_back(std::move(draft));
      }
      if (drafts.size() > kMaxArms) throw InputError(fmt::format("a study has at most {} arms.", kMaxArms));
    }
    if (!unfit_.empty())
      plan_.notes.push_back(
          {NoteId::left_out, fmt::format("Left out, as this machine or launcher has no room for them: {}.",
                                         join_in_prose(unfit_))});
    if (drafts.empty())
      throw InputError(unfit_.empty() ? "no arm of this study can run. One with a kernel needs --binaries "
                                        "with mscclpp-test's programs."
                                      : "no arm of this study fits this machine. Choose other ranks.");
    name_and_order(drafts);
    return std::move(plan_);
  }

 private:
  /// All arms must share a GPU in the same way, or their times would not compare.
  void load_libraries(const Strings& entries) {
    for (const std::string& entry : entries) {
      if (entry.empty() || libraries_.contains(entry)) continue;
      if (whole_.medium == Medium::host_memory) throw InputError("a study of libraries needs a GPU.");
      LoadedLibrary& library = libraries_[entry] = {library_path(entry)};
      try {
        library.inventory = bench_.probe_library(library_path(entry));
        const Library& found = library.inventory.library;
        library.name = fmt::format("{} {}", found.name.value_or(""), found.version.value_or(""));
      } catch (const Error& error) {
        library.error = error.what();
      }
      if (library_path(entry) != entry) library.name = entry.substr(0, entry.find('='));
      if (family_of(library.inventory.library) == LibraryFamily::nccl &&
          contains(lowercase(library.name), "msccl"))
        library.error = fmt::format("{} is plain NCCL.", library_path(entry));
      if (!library.error && !library.inventory.ranks_can_share_gpu && whole_.medium == Medium::shared_gpu) {
        whole_.medium = Medium::time_sliced_gpu;
        whole_.ranks = 2;
      }
    }
  }

  void limit_sizes() {
    std::optional<Bytes> limit = bench_.max_bytes;
    std::string_view reason = "--max-bytes says so";
    if (!limit && whole_.medium == Medium::time_sliced_gpu)
      std::tie(limit, reason) = std::pair(kMiB, "ranks that take turns on a GPU are slow");
    if (!limit && whole_.medium == Medium::host_memory)
      std::tie(limit, reason) = std::pair(16 * kMiB, "host memory is slow");
    sizes_ = definition_.sizes;
    for (const NamedSize& named : definition_.record.named_sizes)
      sizes_.push_back({named.bytes, named.bytes});
    if (!limit || std::ranges::max(sizes_, {}, &SizeRange::max).max <= *limit) return;
    plan_.notes.push_back({NoteId::sweep_limited,
                           fmt::format("Sizes above {} are left out: {}.", format_size(*limit), reason)});
    std::erase_if(sizes_, [&](const SizeRange& range) { return range.min > *limit; });
    for (SizeRange& range : sizes_) range.max = std::min(range.max, *limit);
    if (!sizes_.empty()) return;
    sizes_ = {{*limit, *limit}};
    plan_.notes.back().text += " As that leaves none, this size is measured in their place.";
  }

  std::vector<supervisor::Layout> layouts_for(const std::vector<Shape>& shapes) {
    std::map<std::pair<int, int>, supervisor::Layout> distinct;
    for (const Shape& shape : shapes) {
      const std::vector<supervisor::Layout> layouts = layouts_of(shape, whole_);
      if (layouts.empty()) add_unique(unfit_, describe_shape(shape));
      for (const supervisor::Layout& layout : layouts)
        distinct.try_emplace({layout.nodes, layout.ranks}, layout);
    }
    std::vector<supervisor::Layout> layouts;
    layouts.reserve(distinct.size());
    for (auto& [size, layout] : distinct) layouts.push_back(std::move(layout));
    return layouts;
  }

  void use_library(Draft& draft, const std::string& entry) const {
    if (entry.empty()) return;
    const LoadedLibrary& library = libraries_.at(entry);
    supervisor::Layout& layout = draft.arm.layout;
    draft.parts[kLibraryPart] = library.name;
    draft.arm.unsupported = library.error;
    layout.library = library.inventory.library;
    if (layout.cluster)
      layout.worker_flags.insert(layout.worker_flags.end(), {"--nccl-lib", layout.library.path.value_or("")});
  }

  std::vector<Draft> drafts_of(const Variant& variant) {
    const Axes& own = variant.axes;
    Draft first{{.environment = axes_.environment,
                 .sizes = sizes_,
                 .datatype = definition_.datatype,
                 .tails = definition_.tails,
                 .kernel = variant.kernel}};
    std::ranges::copy(own.environment, std::back_inserter(first.arm.environment));
    first.parts[kVariantPart] = variant.name;
    std::vector<Draft> drafts{first};
    multiply(drafts, in_force(own.collectives, axes_.collectives),
             [](Draft& draft, Collective collective) { draft.arm.collective = collective; });
    multiply(drafts, layouts_for(in_force(own.shapes, axes_.shapes)),
             [](Draft& draft, const supervisor::Layout& layout) {
               draft.arm.layout = layout;
               draft.parts[kShapePart] =
                   layout.nodes > 1 ? fmt::format("{} × {}", layout.nodes, layout.ranks / layout.nodes)
                                    : fmt::format("{} ranks", layout.ranks);
             });
    for (Draft& draft : drafts) {
      if (variant.uses_own_kernel) draft.arm.layout.library = own_kernel_library();
    }
    // mscclpp-test brings its own library.
    if (!variant.kernel && !variant.uses_own_kernel)
      multiply(drafts, in_force(own.libraries, axes_.libraries),
               [&](Draft& draft, const std::string& entry) { use_library(draft, entry); });
    // One value that a variant chooses for itself is part of what its name stands for.
    const auto& launches = in_force(own.launches, axes_.launches);
    multiply(drafts, launches, [&](Draft& draft, Launch launch) {
      draft.arm.launch = launch;
      if (launches.size() > 1) draft.parts[kLaunchPart] = name_of(launch);
    });
    const auto& registrations = in_force(own.registrations, axes_.registrations);
    multiply(drafts, registrations, [&](Draft& draft, Registration registration) {
      draft.arm.registration = registration;
      if (registrations.size() > 1) draft.parts[kRegistrationPart] = name_of(registration);
    });
    return drafts;
  }

  /// False for an arm that has no place in this study.
  bool complete(Arm& arm) {
    arm.placement = traits(arm.collective).works_in_place ? definition_.placement : Placement::out_of_place;
    if (family_of(arm.layout.library) == LibraryFamily::own_kernel) {
      arm.unsupported = why_not_own_kernel(arm);
      return true;
    }
    arm.program = find_program(bench_.binaries, arm.collective, arm.kernel.has_value());
    if (arm.kernel && !arm.program) return false;
    if (family_of(arm.layout.library) == LibraryFamily::mscclpp && !arm.kernel &&
        (arm.setting("NCCL_PROTO") || arm.setting("NCCL_ALGO")))
      return false;
    if (arm.layout.medium == Medium::host_memory) fit_to_mpi(arm);
    if (arm.collective == Collective::alltoallv) arm.unsupported = "alltoallv is not measured.";
    if (arm.program && !arm.kernel && !arm.layout.cluster &&
        family_of(arm.layout.library) == LibraryFamily::mscclpp)
      arm.unsupported = "MSCCL++ needs one process for each rank: with --binaries, give --launcher mpirun.";
    if (!arm.program && (arm.setting("LD_PRELOAD") || arm.setting("LD_LIBRARY_PATH")))
      arm.unsupported = "an arm's env is set too late for the loader. Name its NCCL with library.";
    const auto is_a_sweep_of = [&](bool of_mscclpp) {
      return find_program(bench_.binaries, Collective::all_reduce, of_mscclpp).has_value();
    };
    if (!arm.program && !bench_.binaries.empty() && (is_a_sweep_of(false) || !is_a_sweep_of(true)))
      arm.unsupported = fmt::format("--binaries has no {}_perf.", name_of(arm.collective));
    return true;
  }

  /// What the whole study asks for gives way, so that it still runs. What sets an arm apart cannot.
  void fit_to_mpi(Arm& arm) {
    if (axes_.launches == std::vector{Launch::graph}) {
      arm.launch = Launch::eager;
      add_once({NoteId::no_graphs, "MPI has no graphs, so the arms are eager."});
    }
    if (size_of(arm.datatype) < sizeof(float) && arm.datatype > Datatype::uint8) {
      add_once(
          {NoteId::left_out, fmt::format("MPI has no {}, so the data are float.", name_of(arm.datatype))});
      arm.datatype = Datatype::float32;
    }
    if (arm.launch == Launch::graph || arm.registration != Registration::none || sets_nccl_variable(arm))
      arm.unsupported = "graphs, registration and NCCL's settings need a GPU.";
  }

  void add_once(Note note) {
    if (std::ranges::find(plan_.notes, note) == plan_.notes.end()) plan_.notes.push_back(std::move(note));
  }

  void name_and_order(std::vector<Draft>& drafts) {
    const bool has_shapes = std::ranges::any_of(
        drafts, [&](const Draft& draft) { return draft.parts[kShapePart] != drafts[0].parts[kShapePart]; });
    std::array<Strings, 3> first_seen;
    const auto order_of = [&](const Draft& draft) {
      std::array<std::ptrdiff_t, 3> places{};
      const std::array keys{std::string(name_of(draft.arm.collective)), draft.parts[kLibraryPart],
                            draft.parts[kRegistrationPart]};
      for (std::size_t i = 0; i < keys.size(); ++i) {
        add_unique(first_seen.at(i), keys.at(i));
        places.at(i) = std::ranges::find(first_seen.at(i), keys.at(i)) - first_seen.at(i).begin();
      }
      return std::tuple(places[0], draft.arm.layout.nodes, draft.arm.layout.ranks, places[1], places[2]);
    };
    for (const Draft& draft : drafts) order_of(draft);
    std::ranges::stable_sort(drafts, {}, order_of);
    std::set<std::pair<Collective, std::string>> names;
    for (auto& [arm, parts] : drafts) {
      const std::string shape = std::exchange(parts[kShapePart], "");
      Strings words(parts.begin(), parts.end());
      std::erase(words, "");
      arm.variant = words.empty() ? "default" : join(words, ", ");
      arm.name = has_shapes ? fmt::format("{}, {}", shape, arm.variant) : arm.variant;
      if (!names.emplace(arm.collective, arm.name).second)
        throw InputError(fmt::format(
            "two arms are both '{}'. List a value once, and name like libraries, as in old=PATH.", arm.name));
      plan_.arms.push_back(std::move(arm));
    }
  }

  const Definition& definition_;
  const Bench& bench_;
  supervisor::Layout whole_;
  Axes axes_ = definition_.axes;
  std::map<std::string, LoadedLibrary> libraries_;
  std::vector<SizeRange> sizes_;
  Strings unfit_;
  StudyPlan plan_;
};

}  // namespace

std::optional<std::string> Arm::setting(std::string_view variable) const {
  const auto last = std::ranges::find(environment.rbegin(), environment.rend(), variable, &Variable::name);
  return last == environment.rend() ? std::nullopt : std::optional(last->value);
}

StudyPlan plan_study(const Definition& definition, const Bench& bench) {
  return Planner(definition, bench).plan();
}

std::string library_path(const std::string& entry) {
  const std::size_t equals = entry.find('=');
  return equals < entry.find('/') ? entry.substr(equals + 1) : entry;
}

}  // namespace commroof::study
