#pragma once

#include "readers/nccl_tests/inference.hpp"
#include "util/text.hpp"

namespace commroof::readers {

/// Any one input, told apart by its content.
Reading read_input(const std::string& name, ByteSource bytes);

/// Joins debug logs to the tables of the same processes, and works out what the runs leave unsaid.
Result combine(std::vector<Reading> readings, const Given& given);

/// Files, folders and "-". A named file in which nothing is recognised is an InputError; within a folder it
/// gets a note. Of a folder that `commroof run` wrote, only result.json is read.
Result read_inputs(const Strings& paths, const Given& given);

}  // namespace commroof::readers
