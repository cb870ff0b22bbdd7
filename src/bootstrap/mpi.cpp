#include "bootstrap/mpi.hpp"

#include <algorithm>
#include <numeric>

#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/shared_library.hpp"
#include "util/text.hpp"

namespace commroof::bootstrap {
namespace {

const MpiModule* loaded_module = nullptr;

struct MpiImplementation {
  std::string_view name;
  std::string_view module;
  std::string_view packages;
  Strings sonames;
};

MpiImplementation implementation_of(MpiAbi abi) {
  return abi == MpiAbi::open_mpi
             ? MpiImplementation{"Open MPI", "openmpi", "openmpi-bin libopenmpi-dev", {"libmpi.so.40"}}
             : MpiImplementation{"MPICH", "mpich", "mpich libmpich-dev", {"libmpi.so.12", "libmpich.so.12"}};
}

std::string module_path(MpiAbi abi) {
  return companion_path(fmt::format("libcommroof-{}.so", implementation_of(abi).module));
}

/// A packaged module is not linked to any MPI. The library beside mpirun comes first, as that started the
/// ranks.
bool load_mpi_library(const MpiImplementation& mpi) {
  Strings folders;
  if (const auto launcher = find_on_path("mpirun")) {
    const std::string program = real_path(*launcher);
    for (const char* folder : {"lib", "lib64"})
      folders.push_back(fmt::format("{}/../{}/", program.substr(0, program.rfind('/')), folder));
  }
  folders.emplace_back();
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return std::ranges::any_of(mpi.sonames, [&](const std::string& soname) {
      return static_cast<bool>(SharedLibrary(folder + soname, SharedLibrary::Scope::global));
    });
  });
}

class MpiGroup final : public RankGroup {
 public:
  using RankGroup::RankGroup;

  Strings all_gather(std::string_view mine) override {
    const int length = static_cast<int>(mine.size());
    std::vector<int> lengths(static_cast<std::size_t>(size()));
    check_mpi(mpi_module().all_gather_int(length, lengths.data()), "exchanging lengths");
    std::vector<int> offsets(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
    std::string all(static_cast<std::size_t>(offsets.back()) + static_cast<std::size_t>(lengths.back()),
                    '\0');
    check_mpi(mpi_module().all_gather_bytes(mine.data(), length, all.data(), lengths.data(), offsets.data()),
              "exchanging data");
    Strings parts(lengths.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = all.substr(static_cast<std::size_t>(offsets[i]), static_cast<std::size_t>(lengths[i]));
    }
    return parts;
  }

  void barrier() override { check_mpi(mpi_module().barrier(), "waiting at a barrier"); }
  void leave() override { check_mpi(mpi_module().finish(), "finishing"); }
};

}  // namespace

MpiAbi usual_mpi_abi() {
  if (!file_exists(module_path(MpiAbi::mpich))) return MpiAbi::open_mpi;
  if (!file_exists(module_path(MpiAbi::open_mpi))) return MpiAbi::mpich;
  return !find_on_path("mpirun.openmpi") && is_mpichs_launcher("mpirun") ? MpiAbi::mpich : MpiAbi::open_mpi;
}

void load_mpi_module(std::optional<MpiAbi> wanted) {
  if (loaded_module != nullptr) return;
  const MpiAbi abi = wanted ? *wanted : usual_mpi_abi();
  const std::string path = module_path(abi);
  const MpiImplementation mpi = implementation_of(abi);
  if (!file_exists(path)) {
    throw MeasurementError(
        fmt::format("the MPI module {} is missing. Install {} (apt install {}) and build again.", path,
                    mpi.name, mpi.packages));
  }
  // Open MPI's own plugins look its symbols up globally.
  SharedLibrary library(path, SharedLibrary::Scope::global);
  if (!library && !load_mpi_library(mpi)) {
    throw MeasurementError(
        fmt::format("{0} ({1}) is not on the library path. Load its module, or install it: apt install {2}.",
                    mpi.name, join(mpi.sonames, " or "), split(mpi.packages, ' ').front()));
  }
  if (!library) library = SharedLibrary(path, SharedLibrary::Scope::global);
  if (!library) throw MeasurementError(fmt::format("{} cannot be loaded: {}.", mpi.name, library.error()));
  const MpiModule* (*entry)() = nullptr;
  if (!library.find(kMpiModuleSymbol, entry) || entry()->abi != kMpiModuleAbi) {
    throw MeasurementError(fmt::format("{} belongs to another version of commroof. Build both again.", path));
  }
  loaded_module = entry();
}

const MpiModule& mpi_module() { return *loaded_module; }

Library mpi_library() {
  // The text is like "Open MPI v4.1.4, package: ...", or has "MPICH Version:\t4.0.2" as its first line.
  const auto words = split_words(split(split(mpi_module().version(), '\n').front(), ',').front());
  Library library{.path = real_path(mpi_module().library_path())};
  Strings name;
  for (std::string_view word : words) {
    if (word.size() > 1 && word.front() == 'v' && is_digit(word[1])) word.remove_prefix(1);
    if (is_digit(word.front())) {
      library.version = word;
      break;
    }
    if (!word.starts_with("Version") && word != ":") name.emplace_back(word);
  }
  library.name = join(name, " ");
  return library;
}

void check_mpi(int code, std::string_view doing) {
  if (code != 0)
    throw LibraryError(fmt::format("MPI failed while {}: {}.", doing, mpi_module().error_text(code)));
}

std::unique_ptr<RankGroup> join_mpi_world() {
  int rank = 0;
  int size = 0;
  check_mpi(mpi_module().start(&rank, &size), "starting");
  return std::make_unique<MpiGroup>(rank, size);
}

}  // namespace commroof::bootstrap

#ifdef COMMROOF_SANITIZED
// Both MPIs leak, from plugins that are unloaded before a suppression could name them.
extern "C" int __lsan_is_turned_off() { return commroof::bootstrap::loaded_module != nullptr ? 1 : 0; }
// The tests preload a library that causes MPI's faults.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
#endif
