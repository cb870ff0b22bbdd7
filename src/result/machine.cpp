#include "result/machine.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof {

int nvlinks_to(const Gpu& gpu, std::string_view peer) {
  const auto found = std::ranges::find(gpu.nvlinks, peer, &NvLinks::peer);
  return found == gpu.nvlinks.end() || peer.empty() ? 0 : found->count;
}

std::int64_t count_nvlinks(const std::vector<Gpu>& gpus) {
  std::int64_t count = 0;
  for (const Gpu& gpu : gpus) {
    for (const NvLinks& links : gpu.nvlinks) count += links.count;
  }
  return count;
}

int nvlinks_between(const Gpu& a, const Gpu& b) {
  return nvlinks_to(a, b.bus_id) + std::min(nvlinks_to(a, kNvSwitch), nvlinks_to(b, kNvSwitch));
}

int links_between(const Gpu& from, const Gpu& to) {
  const auto column = static_cast<std::size_t>(to.index);
  if (from.bus_id.empty() && column < from.paths.size() && from.paths[column].starts_with("NV")) {
    return parse_count(std::string_view(from.paths[column]).substr(2)).value_or(0);
  }
  return &from == &to ? 0 : nvlinks_between(from, to);
}

bool are_joined_by_nvlink(const std::vector<const Gpu*>& gpus) {
  if (gpus.empty()) return false;
  std::vector<const Gpu*> reached{gpus.front()};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Gpu* gpu : gpus) {
      if (links_between(*reached[i], *gpu) > 0 && std::ranges::find(reached, gpu) == reached.end())
        reached.push_back(gpu);
    }
  }
  return reached.size() == gpus.size();
}

std::string format_cuda_version(int code) { return fmt::format("{}.{}", code / 1000, code % 1000 / 10); }

}  // namespace commroof
