#pragma once

#include "bootstrap/world.hpp"
#include "util/environment.hpp"

namespace commroof::bootstrap {

/// Whether ranks that differ in this setting would hang, or measure something that none of them asked for.
/// Settings that name a host's own devices and files, or that only control logging, may differ.
bool must_agree(std::string_view setting);

/// Collective. Unless all processes pass the same facts, all throw an InputError that names a difference.
void require_agreement(World& world, const std::vector<Variable>& facts);

}  // namespace commroof::bootstrap
