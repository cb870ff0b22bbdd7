#include "job/mpi.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"

namespace commroof::job {
namespace {

const MpiModule& load_module() {
  const std::string path = executable_folder() + "/libcommroof-openmpi.so";
  if (!file_exists(path)) {
    throw MeasurementError(
        textf("the MPI module {} is missing. Install Open MPI (apt install openmpi-bin libopenmpi-dev) and "
              "build again.",
              path));
  }
  // Open MPI's own plugins look its symbols up globally.
  const SharedLibrary library(path, SharedLibrary::Scope::global);
  if (!library) {
    throw MeasurementError(
        textf("Open MPI cannot be loaded: {}. Install it (apt install openmpi-bin).", library.error()));
  }
  const MpiModule* (*entry)() = nullptr;
  if (!library.find(kMpiModuleSymbol, entry) || entry()->abi != kMpiModuleAbi) {
    throw MeasurementError(textf("{} belongs to another version of commroof. Build both again.", path));
  }
  return *entry();
}

class MpiGroup final : public Group {
 public:
  using Group::Group;

  std::vector<std::string> all_gather(std::string_view mine) override {
    const int length = static_cast<int>(mine.size());
    std::vector<int> lengths(static_cast<std::size_t>(size()));
    check_mpi(mpi_module().all_gather_int(length, lengths.data()), "exchanging lengths");
    std::vector<int> offsets(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
    std::string all(static_cast<std::size_t>(offsets.back()) + static_cast<std::size_t>(lengths.back()),
                    '\0');
    check_mpi(mpi_module().all_gather_bytes(mine.data(), length, all.data(), lengths.data(), offsets.data()),
              "exchanging data");
    std::vector<std::string> parts(lengths.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = all.substr(static_cast<std::size_t>(offsets[i]), static_cast<std::size_t>(lengths[i]));
    }
    return parts;
  }

  void barrier() override { check_mpi(mpi_module().barrier(), "waiting at a barrier"); }
  void leave() override { check_mpi(mpi_module().finish(), "finishing"); }
};

}  // namespace

const MpiModule& mpi_module() {
  static const MpiModule& module = load_module();
  return module;
}

Library mpi_library() {
  // Such as "Open MPI v4.1.4, package: Debian OpenMPI, ...".
  const std::string_view banner = split(mpi_module().version(), ',').front();
  const std::size_t mark = banner.rfind(" v");
  Library library{.name = std::string(banner.substr(0, mark)),
                  .path = real_path(mpi_module().library_path())};
  if (mark != std::string_view::npos) library.version = banner.substr(mark + 2);
  return library;
}

void check_mpi(int code, std::string_view doing) {
  if (code != 0)
    throw MeasurementError(textf("MPI failed while {}: {}.", doing, mpi_module().error_text(code)));
}

std::unique_ptr<Group> join_mpi_world() {
  int rank = 0;
  int size = 0;
  check_mpi(mpi_module().start(&rank, &size), "starting");
  return std::make_unique<MpiGroup>(rank, size);
}

}  // namespace commroof::job
