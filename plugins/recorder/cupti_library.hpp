#pragma once

#include <optional>
#include <string>

#include "plugins/recorder/cupti_api.hpp"

namespace commroof::recorder {

/// Takes the job's own CUPTI if it has one, since a process can use only one. Next come `given_path`, the
/// folders of the job's other CUDA libraries, and the system's.
std::optional<cupti::Api> load_cupti(const std::string& given_path, int driver_major_version);

}  // namespace commroof::recorder
