#pragma once

#include "readers/parsed_file.hpp"

namespace commroof::readers {

/// Whether commroof wrote a measurement there.
bool is_result_folder(const std::string& folder);

/// Reads every file in the folder and below it. The last entry has only notes, on the files that hold
/// nothing. Throws InputError if no file holds anything.
std::vector<ParsedFile> read_folder(const std::string& folder);

/// The recorder's files, without those in subfolders.
Strings recordings_in(const std::string& folder);

}  // namespace commroof::readers
