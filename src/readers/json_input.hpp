#pragma once

// JSON as tools write it and people save it. It brings nlohmann/json: include this header from few files.

#include "result/evidence.hpp"
#include "util/json.hpp"

namespace commroof::readers {

/// The document without whatever follows it. If it is cut short, it is closed after its last whole list or
/// object.
struct WholeJson {
  std::string text;
  bool was_cut = false;
};
WholeJson whole_json(std::string_view text, const Source& source);

/// Skips what stands before the first brace, and reads Python's Infinity and NaN as null. Throws InputError.
Json parse_json(const WholeJson& whole, const std::string& where);

}  // namespace commroof::readers
