#include "result/collective.hpp"

#include "util/text.hpp"

namespace commroof {

std::optional<Collective> find_collective(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
  if (letters == "bcast") return Collective::broadcast;
  for (const CollectiveTraits& collective : kCollectives) {
    if (letters == lowercase(collective.nccl_name)) return parse_name<Collective>(collective.name);
  }
  return std::nullopt;
}

}  // namespace commroof
