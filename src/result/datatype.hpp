#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace commroof {

/// In NCCL's order, so a value is its ncclDataType_t.
enum class Datatype : std::uint8_t {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16,
  f8e4m3,
  f8e5m2
};

/// As nccl-tests spells them.
constexpr std::array<std::string_view, 12> names_of(Datatype /*tag*/) {
  return {"int8", "uint8", "int32",  "uint32",   "int64",  "uint64",
          "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};
}

constexpr std::uint64_t size_of(Datatype type) {
  constexpr std::array<std::uint64_t, 12> kSizes{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  return kSizes.at(static_cast<std::size_t>(type));
}

/// Also in the spellings of early nccl-tests, rccl-tests and PyTorch.
std::optional<Datatype> find_datatype(std::string_view name);

/// The first five are in NCCL's order. `mulsum` is a sum in which each rank scales its input first.
enum class Reduction : std::uint8_t { sum, prod, max, min, avg, mulsum };
constexpr std::array<std::string_view, 6> names_of(Reduction /*tag*/) {
  return {"sum", "prod", "max", "min", "avg", "mulsum"};
}

/// How buffers are made known to the library, in the order of nccl-tests' -R.
enum class Registration : std::uint8_t { none, local, symmetric };
constexpr std::array<std::string_view, 3> names_of(Registration /*tag*/) {
  return {"none", "local", "symmetric"};
}

}  // namespace commroof
