#pragma once

#include "render/document.hpp"

namespace commroof::report {

// Every section of a report is written in the blocks of the document model.
using namespace render;

}  // namespace commroof::report
