#pragma once

#include "readers/reading.hpp"

namespace commroof::readers {

/// Whether commroof wrote a measurement there.
bool is_result_folder(const std::string& folder);

/// Every file in the folder and below it that holds something, and a last reading with notes on those that do
/// not. Throws InputError if no file holds anything.
std::vector<Reading> read_folder(const std::string& folder);

}  // namespace commroof::readers
