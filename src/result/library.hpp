#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace commroof {

struct Library {
  std::optional<std::string> name{};
  std::optional<std::string> version{};
  std::optional<std::string> path{};
};

/// `other` stands for every MPI, and for a library without a name.
enum class LibraryFamily : std::uint8_t { nccl, rccl, msccl, mscclpp, own_kernel, other };
/// As `Library::name` stores them.
constexpr std::array<std::string_view, 5> names_of(LibraryFamily /*tag*/) {
  return {"NCCL", "RCCL", "MSCCL", "MSCCL++", "commroof kernel"};
}
LibraryFamily family_of(const Library& library);

/// "NCCL 2.30.7", or empty.
std::string describe_library(const Library& library);

/// commroof's own all-reduce.
Library own_kernel_library();

/// With this variable set, MSCCL++ silently hands what it cannot do to NCCL.
inline constexpr const char* kMscclppFallback = "MSCCLPP_NCCL_LIB_PATH";

}  // namespace commroof
