#pragma once

#include "bootstrap/job.hpp"
#include "util/environment.hpp"

namespace commroof::bootstrap {

/// Whether ranks that differ in this setting would hang, or measure something that none of them asked for.
/// Those that name a host's own devices and files, or only steer logging, may differ.
bool must_agree(std::string_view setting);

/// Collective. Throws InputError on all processes, naming one that differs from the first, unless all have
/// the same facts.
void require_agreement(Job& job, const std::vector<Variable>& facts);

}  // namespace commroof::bootstrap
