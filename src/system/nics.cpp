#include "system/nics.hpp"

#include <algorithm>
#include <filesystem>

#include "core/files.hpp"
#include "core/text.hpp"

namespace commroof::system {
namespace {

Strings names_in(const std::string& folder) {
  Strings names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

/// Such as "400 Gb/sec (4X NDR)".
std::optional<double> leading_number(const std::string& path) {
  const std::string content = read_file(path).value_or("");
  const auto number = parse_real(split(trim(content), ' ').front());
  return number > 0 ? number : std::nullopt;
}

bool file_says(const std::string& path, std::string_view word) {
  return contains(read_file(path).value_or(""), word);
}

void add_rdma_ports(const std::string& folder, const std::string& device, std::vector<Nic>& nics) {
  const Strings ports = names_in(folder + "/ports");
  for (const std::string& number : ports) {
    const std::string port = textf("{}/ports/{}", folder, number);
    if (!file_says(port + "/state", ": ACTIVE")) continue;
    const char* kind = file_says(port + "/link_layer", "Ethernet") ? "RoCE" : "InfiniBand";
    if (real_path(folder + "/device/driver").ends_with("/efa")) kind = "EFA";
    nics.push_back({.name = ports.size() > 1 ? textf("{}:{}", device, number) : device,
                    .gigabits = leading_number(port + "/rate"),
                    .kind = kind});
  }
}

}  // namespace

std::vector<Nic> read_nics(const std::string& classes) {
  std::vector<Nic> nics;
  for (const std::string& device : names_in(classes + "/infiniband"))
    add_rdma_ports(textf("{}/infiniband/{}", classes, device), device, nics);
  for (const std::string& name : names_in(classes + "/net")) {
    const std::string folder = textf("{}/net/{}", classes, name);
    // Bridges and tunnels have no device, and an RDMA port's interface is that port again.
    if (!file_exists(folder + "/device") || file_exists(folder + "/device/infiniband") ||
        !file_says(folder + "/operstate", "up"))
      continue;
    const auto megabits = leading_number(folder + "/speed");
    nics.push_back({.name = name,
                    .gigabits = megabits ? std::optional(*megabits / 1000) : std::nullopt,
                    .kind = std::string(kPlainEthernet)});
  }
  return nics;
}

}  // namespace commroof::system
