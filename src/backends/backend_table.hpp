#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace commroof::backends {

class BackendFactory;
struct BackendOptions;

enum class BackendKind : std::uint8_t {
#define BACKEND(name, ...) name,
#include "backends/backends.def"
};

enum BackendFlag : std::uint8_t {
  kUsesGpus = 1,   ///< Each rank gets a GPU, and graphs, -t, -g and --share-gpu are allowed.
  kLoadsNccl = 2,  ///< -R, --nccl-lib and NCCL's configuration files apply.
  kNeedsMpi = 4,   ///< The processes must join through MPI.
};

using MakeFactory = std::unique_ptr<BackendFactory>(const BackendOptions& options);
#define BACKEND(name, function, ...) MakeFactory function;
#include "backends/backends.def"

struct BackendRow {
  std::string_view name;
  MakeFactory* make_factory;
  unsigned flags;
  std::string_view help;
};

inline constexpr auto kBackends = std::to_array<BackendRow>({
#define BACKEND(name, ...) {#name, __VA_ARGS__},
#include "backends/backends.def"
});

constexpr auto names_of(BackendKind /*tag*/) {
  std::array<std::string_view, kBackends.size()> names;
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = kBackends.at(i).name;
  return names;
}

constexpr const BackendRow& row_of(BackendKind kind) { return kBackends.at(static_cast<std::size_t>(kind)); }
constexpr bool has_flag(BackendKind kind, BackendFlag flag) { return (row_of(kind).flags & flag) != 0; }

}  // namespace commroof::backends
