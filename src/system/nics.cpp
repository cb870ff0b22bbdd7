#include "system/nics.hpp"

#include <algorithm>
#include <filesystem>

#include "util/files.hpp"
#include "util/text.hpp"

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

/// Parses files that hold text such as "400 Gb/sec (4X NDR)".
std::optional<double> leading_number(const std::string& path) {
  const std::string content = read_file(path).value_or("");
  const auto number = parse_real(split(trim(content), ' ').front());
  return number > 0 ? number : std::nullopt;
}

bool file_says(const std::string& path, std::string_view word) {
  return contains(read_file(path).value_or(""), word);
}

/// Returns the payload rate of the slower end of the device's PCIe link. It uses the maximum and not the
/// current speed, because a link that has trained below its maximum is a fault to be found.
std::optional<double> pcie_gigabits(const std::string& pci_device) {
  constexpr double kPayloadShare = 0.8;
  // Virtual machines report fictitious slow links.
  constexpr double kMinLaneGigatransfers = 8;
  const auto of_both_ends = [&](const char* file) {
    const double own = leading_number(pci_device + file).value_or(0);
    return std::min(own, leading_number(pci_device + "/.." + file).value_or(own));
  };
  const double lane = of_both_ends("/max_link_speed");
  const double width = of_both_ends("/max_link_width");
  return lane >= kMinLaneGigatransfers && width > 0 ? std::optional(lane * width * kPayloadShare)
                                                    : std::nullopt;
}

/// With RoCE LAG, one RDMA device stands for all ports of a bond, but reports the rate of one.
std::optional<double> bond_gigabits(const std::string& classes, const std::string& interface) {
  const std::string members = read_file(interface + "/master/bonding/slaves").value_or("");
  const auto devices = std::ranges::count_if(split_words(trim(members)), [&](std::string_view member) {
    return !names_in(fmt::format("{}/net/{}/device/infiniband", classes, member)).empty();
  });
  const auto megabits = leading_number(interface + "/master/speed");
  return devices == 1 && megabits ? std::optional(*megabits / 1000) : std::nullopt;
}

struct RdmaPort {
  Nic nic;
  std::optional<double> wire_gigabits{};
  std::optional<double> pcie_gigabits{};
  std::string wire{};       ///< The same for both attachments of one port. Empty if unknown.
  std::string pcie_link{};  ///< The same for the ports of one card.
};

void add_rdma_ports(const std::string& classes, const std::string& device, std::vector<RdmaPort>& found) {
  const std::string folder = fmt::format("{}/infiniband/{}", classes, device);
  const std::string pci_device = real_path(folder + "/device");
  const bool is_efa = real_path(pci_device + "/driver").ends_with("/efa");
  const Strings interfaces = names_in(pci_device + "/net");
  const std::string interface =
      interfaces.empty() ? "" : fmt::format("{}/net/{}", pci_device, interfaces.front());
  const std::string card = read_file(folder + "/sys_image_guid").value_or("");
  const std::size_t function = std::min(pci_device.rfind('.'), pci_device.size());
  const Strings ports = names_in(folder + "/ports");
  for (const std::string& number : ports) {
    const std::string path = fmt::format("{}/ports/{}", folder, number);
    if (!file_says(path + "/state", ": ACTIVE")) continue;
    const char* const kind = file_says(path + "/link_layer", "Ethernet") ? "RoCE" : "InfiniBand";
    RdmaPort& port = found.emplace_back();
    port.nic = {.name = ports.size() > 1 ? fmt::format("{}:{}", device, number) : device,
                .gigabits = leading_number(path + "/rate"),
                .kind = is_efa ? "EFA" : kind};
    port.wire_gigabits = std::max(port.nic.gigabits, bond_gigabits(classes, interface));
    if (is_efa || file_exists(pci_device + "/physfn")) continue;
    port.pcie_gigabits = pcie_gigabits(pci_device);
    port.pcie_link = pci_device.substr(0, function);
    if (card.find_first_not_of("0:\n") == std::string::npos) continue;
    port.wire =
        card + number + read_file(interface + "/phys_port_name").value_or(pci_device.substr(function));
  }
}

Nic with_usable_rate(const RdmaPort& port, const std::vector<RdmaPort>& all) {
  Nic nic = port.nic;
  if (!port.wire_gigabits) return nic;
  const auto sharing = [&](std::string RdmaPort::* part) {
    return (port.*part).empty() ? 1 : static_cast<double>(std::ranges::count(all, port.*part, part));
  };
  double usable = *port.wire_gigabits / sharing(&RdmaPort::wire);
  if (port.pcie_gigabits) usable = std::min(usable, *port.pcie_gigabits / sharing(&RdmaPort::pcie_link));
  if (usable != nic.gigabits) nic.usable_gigabits = usable;
  return nic;
}

}  // namespace

std::vector<Nic> read_nics(const std::string& classes) {
  std::vector<RdmaPort> ports;
  for (const std::string& device : names_in(classes + "/infiniband")) add_rdma_ports(classes, device, ports);
  std::vector<Nic> nics;
  nics.reserve(ports.size());
  for (const RdmaPort& port : ports) nics.push_back(with_usable_rate(port, ports));
  for (const std::string& name : names_in(classes + "/net")) {
    const std::string folder = fmt::format("{}/net/{}", classes, name);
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
