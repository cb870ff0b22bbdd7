#include "backends/nccl_library.hpp"

#include <glob.h>

#include <algorithm>

#include "util/enum_names.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/secrets.hpp"
#include "util/shared_library.hpp"
#include "util/text.hpp"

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
    if (glob(fmt::format("{}/{}{}", literal, folder, kSoname).c_str(), 0, nullptr, &matches) == 0) {
      paths.insert(paths.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    }
    globfree(&matches);
  }
  return paths;
}

SharedLibrary load_from(const std::string& location) {
  const Strings paths = is_folder(location) ? libraries_under(location) : Strings{real_path(location)};
  if (paths.empty())
    throw InputError(fmt::format("cannot load that NCCL: the folder {} holds no {}.", location, kSoname));
  SharedLibrary library(paths.front());
  if (!library) throw MeasurementError(fmt::format("cannot load that NCCL: {}.", library.error()));
  return library;
}

bool is_chosen_by_environment() {
  const std::string folders = environment_value("LD_LIBRARY_PATH").value_or("");
  const auto has_nccl = [](std::string_view folder) {
    return file_exists(fmt::format("{}/{}", folder, kSoname));
  };
  return contains(environment_value("LD_PRELOAD").value_or(""), "libnccl.so") ||
         std::ranges::any_of(split(folders, ':'), has_nccl);
}

SharedLibrary load_first_found() {
  if (const auto prefix = pip_prefix(); prefix && !is_chosen_by_environment()) {
    // PyTorch prefers its own environment's NCCL to the system's, so that is the one to measure.
    for (const std::string& path : libraries_under(*prefix)) {
      if (SharedLibrary library(path); library) return library;
    }
  }
  if (SharedLibrary library(kSoname); library) return library;
  std::string unusable;
  for (const std::string& prefix : installation_prefixes()) {
    for (const std::string& path : libraries_under(prefix)) {
      SharedLibrary library(path);
      if (library) return library;
      unusable = fmt::format(" One was found but does not load: {}.", library.error());
    }
  }
  throw MeasurementError(fmt::format(
      "NCCL ({}) is not on the library path, nor in the active pip or conda environment.{} Name it with "
      "--nccl-lib, or install it: pip install nvidia-nccl-cu12, or conda install -c conda-forge nccl.",
      kSoname, unusable));
}

/// Recognises a library by a symbol that only it has. That of MSCCL++ is mscclpp::env().
LibraryFamily detect_family(const SharedLibrary& library, NcclVersion version) {
  void (*symbol)() = nullptr;
  if (library.find("_ZN7mscclpp3envEv", symbol) && version.release < 2) return LibraryFamily::mscclpp;
  return library.find("mscclRunAlgo", symbol) || library.find("ncclCustomCollective", symbol)
             ? LibraryFamily::msccl
             : LibraryFamily::nccl;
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
  require("ncclGroupStart", api.group_start);
  require("ncclGroupEnd", api.group_end);
  if (!missing.empty()) {
    throw MeasurementError(
        fmt::format("{} is not a usable NCCL: it lacks {}.", library.path(), join_in_prose(missing)));
  }
  library.find("ncclAllReduce", api.all_reduce);
  library.find("ncclAllGather", api.all_gather);
  library.find("ncclReduceScatter", api.reduce_scatter);
  library.find("ncclBroadcast", api.broadcast);
  library.find("ncclReduce", api.reduce);
  library.find("ncclAlltoAll", api.alltoall);
  if (api.alltoall == nullptr) library.find("ncclAllToAll", api.alltoall);  // MSCCL's spelling.
  library.find("ncclGather", api.gather);
  library.find("ncclScatter", api.scatter);
  // One function of a pair is useless without the other.
  if (library.find("ncclRecv", api.receive)) library.find("ncclSend", api.send);
  if (library.find("ncclRedOpDestroy", api.destroy_operator))
    library.find("ncclRedOpCreatePreMulSum", api.create_mulsum);
  if (library.find("ncclCommDeregister", api.deregister_buffer))
    library.find("ncclCommRegister", api.register_buffer);
  if (library.find("ncclCommWindowDeregister", api.deregister_window))
    library.find("ncclCommWindowRegister", api.register_window);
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
  check(api_.get_version(&code), {"reading its version"});
  version_ = NcclVersion::from_code(code);
  // A code below NCCL's first release comes from MSCCL++, which uses two digits for each part.
  if (code < 2000) version_ = {0, code / 100, code % 100};
  description_ = {.name = std::string(name_of(detect_family(library, version_))),
                  .version = version_.text(),
                  .path = library.path()};
}

bool NcclLibrary::has_call_for(Collective collective) const {
  switch (collective) {
    case Collective::all_reduce: return api_.all_reduce != nullptr;
    case Collective::all_gather: return api_.all_gather != nullptr;
    case Collective::reduce_scatter: return api_.reduce_scatter != nullptr;
    case Collective::broadcast: return api_.broadcast != nullptr;
    case Collective::reduce: return api_.reduce != nullptr;
    case Collective::alltoall: return api_.alltoall != nullptr;
    case Collective::gather: return api_.gather != nullptr;
    case Collective::scatter: return api_.scatter != nullptr;
    default: return false;
  }
}

std::optional<std::string> NcclLibrary::why_missing(std::string_view feature, NcclVersion since,
                                                    std::string_view symbol, bool has_symbol) const {
  const std::string& path = description_.path.value();
  // Other libraries with this ABI count their own versions, from 0.
  if (version_ >= NcclVersion{2, 0, 0} && version_ < since)
    return fmt::format("{} needs NCCL {}.{} or later, and {} is {}", feature, since.release, since.feature,
                       path, version_.text());
  if (!has_symbol) return fmt::format("{} needs {}, which {} lacks", feature, symbol, path);
  return std::nullopt;
}

std::optional<std::string> NcclLibrary::why_not(const Call& call) const {
  const CollectiveTraits& kind = traits(call.collective);
  if (family_of(description_) == LibraryFamily::mscclpp && call.collective != Collective::all_reduce &&
      call.collective != Collective::all_gather)
    return "MSCCL++ implements only all_reduce and all_gather";
  std::optional<std::string> reason;
  if (!has_call_for(call.collective)) {
    reason = kind.point_to_point
                 ? why_missing(kind.name, {2, 7, 0}, "ncclSend and ncclRecv", api_.send != nullptr)
                 : why_missing(kind.name, {}, fmt::format("nccl{}", kind.nccl_name), false);
  }
  if (!reason && call.datatype >= Datatype::bfloat16)
    reason = why_missing(name_of(call.datatype), {2, call.datatype == Datatype::bfloat16 ? 10 : 24, 0});
  if (!reason && call.reduction == Reduction::avg) reason = why_missing("avg", {2, 10, 0});
  if (!reason && call.reduction == Reduction::mulsum)
    reason = why_missing("mulsum", {2, 11, 0}, "ncclRedOpCreatePreMulSum", api_.create_mulsum != nullptr);
  return reason;
}

std::optional<std::string> NcclLibrary::why_not(Launch launch) const {
  return launch == Launch::graph ? why_missing("a CUDA graph", {2, 9, 0}) : std::nullopt;
}

std::optional<std::string> NcclLibrary::why_not(Registration registration) const {
  if (registration == Registration::none) return std::nullopt;
  return registration == Registration::local
             ? why_missing("-R 1", {2, 19, 0}, "ncclCommRegister", api_.register_buffer != nullptr)
             : why_missing("-R 2", {2, 27, 0}, "ncclCommWindowRegister", api_.register_window != nullptr);
}

void NcclLibrary::check(nccl::Status status, CallPurpose purpose) const {
  if (status == nccl::kSuccess) return;
  const char* const last = api_.get_last_error != nullptr ? api_.get_last_error(nullptr) : nullptr;
  throw_nccl_error(status, purpose, api_.get_error_string(status),
                   hide_secrets(trim(last != nullptr ? last : "")));
}

void throw_nccl_error(nccl::Status status, CallPurpose purpose, std::string_view error,
                      std::string_view detail) {
  const bool is_invalid = status == nccl::kInvalidUsage || status == nccl::kInvalidArgument;
  // Some versions call a missing algorithm an internal error. A name in NCCL_ALGO or NCCL_PROTO that this
  // version does not know is refused while connecting.
  const bool says_so =
      contains(lowercase(detail), "no algorithm") || contains(detail, "Unrecognized element");
  const std::string message =
      fmt::format("NCCL failed while {}: {}{}{}", purpose.doing, error, detail.empty() ? "." : ": ", detail);
  if (!says_so && !(is_invalid && purpose.may_be_refused)) throw LibraryError(message);
  throw Unsupported(detail.empty() ? message : fmt::format("NCCL says: {}", detail));
}

}  // namespace commroof::backends
