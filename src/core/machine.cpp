#include "core/machine.hpp"

#include <algorithm>

#include "core/text.hpp"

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

bool is_rack_scale(std::string_view gpu_name) {
  return contains(gpu_name, "GB200") || contains(gpu_name, "GB300");
}

std::string format_cuda_version(int code) { return textf("{}.{}", code / 1000, code % 1000 / 10); }

}  // namespace commroof
