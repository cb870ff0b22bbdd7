#include "plugins/recorder/cupti_library.hpp"

#include <filesystem>

#include "plugins/recorder/loaded_libraries.hpp"

namespace commroof::recorder {
namespace {

std::optional<cupti::Api> open_cupti(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  cupti::Api api{};
  const auto find = [&](const char* name, auto*& function) { return find_function(library, name, function); };
  std::uint32_t version = 0;
  const bool is_usable =
      find("cuptiGetVersion", api.get_version) && api.get_version(&version) == 0 &&
      version >= cupti::kOldestVersion && version < cupti::kFirstUnknownVersion &&
      find("cuptiSubscribe", api.subscribe) && find("cuptiUnsubscribe", api.unsubscribe) &&
      find("cuptiEnableCallback", api.enable_callback) &&
      find("cuptiGetCallbackName", api.get_callback_name) && find("cuptiGetTimestamp", api.get_timestamp) &&
      find("cuptiGetGraphNodeId", api.get_graph_node_id) &&
      find("cuptiActivityRegisterCallbacks", api.register_callbacks) &&
      find("cuptiActivityEnable", api.enable) && find("cuptiActivityDisable", api.disable) &&
      find("cuptiActivityFlushAll", api.flush_all) &&
      find("cuptiActivityGetNextRecord", api.get_next_record) &&
      find("cuptiActivityGetNumDroppedRecords", api.get_dropped_records);
  return is_usable ? std::optional(api) : std::nullopt;
}

std::vector<std::string> folders_with_cupti() {
  std::vector<std::string> folders;
  for (const char* const neighbour : {"libcudart.so", "libnccl.so"}) {
    for (const std::filesystem::path library : loaded_libraries(neighbour)) {
      // These are the layouts of conda, of PyPI's packages for CUDA 12 and 13, and of a toolkit.
      for (const char* const place :
           {"/", "/../../cuda_cupti/lib/", "/../../cu13/lib/", "/../extras/CUPTI/lib64/"})
        folders.push_back(library.parent_path().string() + place);
    }
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"});
  return folders;
}

}  // namespace

std::optional<cupti::Api> load_cupti(const std::string& given_path, int driver_major_version) {
  if (const std::vector<std::string> own = loaded_libraries("libcupti"); !own.empty())
    return open_cupti(own.front());
  if (!given_path.empty()) return open_cupti(given_path);
  for (const std::string& folder : folders_with_cupti()) {
    // A driver also serves the CUPTI of the major version before its own.
    for (const int version : {driver_major_version, driver_major_version - 1}) {
      if (auto library = open_cupti(folder + "libcupti.so." + std::to_string(version))) return library;
    }
  }
  return std::nullopt;
}

}  // namespace commroof::recorder
