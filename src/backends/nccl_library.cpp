#include "backends/nccl_library.hpp"

#include <glob.h>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"

namespace commroof::backends {
namespace {

constexpr const char* kSoname = "libnccl.so.2";

/// Roots of installations that the dynamic loader does not search, the user's active ones first.
Strings installation_prefixes() {
  Strings prefixes;
  for (const char* variable : {"NCCL_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME"}) {
    if (auto prefix = environment_value(variable); prefix && !prefix->empty()) prefixes.push_back(*prefix);
  }
  if (const auto python = find_on_path("python3"))
    prefixes.push_back(python->substr(0, python->rfind('/')) + "/..");
  if (const auto home = environment_value("HOME")) prefixes.push_back(*home + "/.local");
  prefixes.insert(prefixes.end(), {"/usr/local/cuda", "/usr/local", executable_folder() + "/nccl"});
  return prefixes;
}

Strings libraries_under(const std::string& prefix) {
  std::string literal;
  for (const char c : prefix) literal += c == '/' ? "/" : std::string{'\\', c};
  Strings paths;
  for (const char* folder :
       {"", "lib/", "lib64/", "nvidia/nccl/lib/", "lib/python3*/*-packages/nvidia/nccl/lib/"}) {
    glob_t matches{};
    if (glob(textf("{}/{}{}", literal, folder, kSoname).c_str(), 0, nullptr, &matches) == 0) {
      paths.insert(paths.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    }
    globfree(&matches);
  }
  return paths;
}

SharedLibrary load_from(const std::string& location) {
  const Strings paths = is_folder(location) ? libraries_under(location) : Strings{real_path(location)};
  if (paths.empty()) throw InputError(textf("--nccl-lib: the folder {} holds no {}.", location, kSoname));
  SharedLibrary library(paths.front());
  if (!library) throw MeasurementError(textf("--nccl-lib: {}.", library.error()));
  return library;
}

SharedLibrary load_first_found() {
  if (SharedLibrary library(kSoname); library) return library;
  std::string unusable;
  for (const std::string& prefix : installation_prefixes()) {
    for (const std::string& path : libraries_under(prefix)) {
      SharedLibrary library(path);
      if (library) return library;
      unusable = textf(" One was found but does not load: {}.", library.error());
    }
  }
  throw MeasurementError(
      textf("NCCL ({}) is not on the library path, nor in the active pip or conda environment.{} Name it "
            "with --nccl-lib, "
            "or install it: pip install nvidia-nccl-cu12, or conda install -c conda-forge nccl.",
            kSoname, unusable));
}

nccl::Api find_functions(const SharedLibrary& library) {
  nccl::Api api{};
  Strings missing;
  const auto require = [&](const char* symbol, auto& function) {
    if (!library.find(symbol, function)) missing.emplace_back(symbol);
  };
  require("ncclGetVersion", api.get_version);
  require("ncclGetErrorString", api.get_error_string);
  require("ncclGetUniqueId", api.get_unique_id);
  require("ncclCommInitRank", api.comm_init_rank);
  require("ncclCommDestroy", api.comm_destroy);
  require("ncclAllReduce", api.all_reduce);
  require("ncclAllGather", api.all_gather);
  require("ncclReduceScatter", api.reduce_scatter);
  if (!missing.empty()) {
    throw MeasurementError(
        textf("{} is not a usable NCCL: it lacks {}.", library.path(), join_in_prose(missing)));
  }
  library.find("ncclCommGetAsyncError", api.comm_get_async_error);
  library.find("ncclGetLastError", api.get_last_error);
  if (library.find("ncclMemFree", api.mem_free)) library.find("ncclMemAlloc", api.mem_alloc);
  return api;
}

}  // namespace

NcclLibrary::NcclLibrary(const std::optional<std::string>& location) {
  const SharedLibrary library = location ? load_from(*location) : load_first_found();
  api_ = find_functions(library);
  int code = 0;
  check(api_.get_version(&code), "reading its version");
  version_ = NcclVersion::from_code(code);
  description_ = {.name = "NCCL", .version = version_.text(), .path = library.path()};
}

void NcclLibrary::check(nccl::Status status, std::string_view doing) const {
  if (status == nccl::kSuccess) return;
  const char* const last = api_.get_last_error != nullptr ? api_.get_last_error(nullptr) : nullptr;
  const std::string_view detail = trim(last != nullptr ? last : "");
  throw MeasurementError(textf("NCCL failed {}: {}{}{}", doing, api_.get_error_string(status),
                               detail.empty() ? "." : ": ", detail));
}

}  // namespace commroof::backends
