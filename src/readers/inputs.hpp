#pragma once

#include "readers/nccl_tests/infer_run.hpp"

namespace commroof::readers {

/// Joins debug logs to the tables of the same processes, and works out what the runs leave unsaid.
Result combine(std::vector<ParsedFile> files, const RunDefaults& defaults);

/// Reads files, folders and "-". A file in which nothing is recognised is an InputError if it was named, and
/// gets a note if it lies in a folder. Of a folder that `commroof run` wrote, only result.json is read.
Result read_inputs(const Strings& paths, const RunDefaults& defaults);

}  // namespace commroof::readers
