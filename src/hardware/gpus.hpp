#pragma once

#include "hardware/links.hpp"
#include "result/model_shape.hpp"
#include "util/text.hpp"

namespace commroof::hardware {

inline constexpr int kUsualGpusPerHost = 8;

enum class GpuVendor : std::uint8_t { nvidia, amd, intel };
constexpr std::array<std::string_view, 3> names_of(GpuVendor /*tag*/) { return {"nvidia", "amd", "intel"}; }

/// An entry of data/gpus.toml, which explains the members, or one of its variants. A figure that the entry
/// leaves out is 0.
struct GpuSpec {
  std::string name{};
  Strings matches{};
  int nvlinks = 0;
  double nvlink_signalling_gbs = 0;
  bool has_optional_nvlinks = false;
  int xgmi_links = 0;
  double xgmi_gbs = 0;
  int mesh_gpus = 0;
  int small_board_gpus = 0;
  int bridge_links = 0;
  double bridge_signalling_gbs = 0;
  int bridge_gpus = 2;
  int rack_gpus = 0;
  int host_gpus = kUsualGpusPerHost;
  int max_host_gpus = kUsualGpusPerHost;
  PcieLink pcie{0, 16};
  bool is_integrated = false;
  std::optional<NodeNics> built_in_nics{};
  std::optional<NodeNics> efa_nics{};
  GpuVendor vendor = GpuVendor::nvidia;
  int compute_capability = 0;
  // The variants of an entry differ only in the members from here on.
  std::string system{};
  std::string published_as{};
  std::string variant{};
  Strings marks{};
  std::string not_printed_as{};
  double memory_gib = 0;
  double memory_gbs = 0;
  double bf16_tflops = 0;
  double fp8_tflops = 0;
  double fp4_tflops = 0;
  double vector_tflops = 0;

  /// The name for people, with the variant where there are several: "A100 SXM 40 GB", "H200 SXM".
  [[nodiscard]] const std::string& label() const { return variant.empty() ? name : variant; }
  /// The links between such GPUs: all of their NVLinks or xGMI links, or else PCIe.
  [[nodiscard]] LinkBudget link() const { return link_in_mesh(2, 2); }
  /// Those of the links that join this many of a node's GPUs.
  [[nodiscard]] LinkBudget link_among(int ranks) const { return link_in_mesh(ranks, mesh_gpus); }
  /// The same on a board that divides each GPU's links among its peers. With no more GPUs than ranks, all
  /// count.
  [[nodiscard]] LinkBudget link_in_mesh(int ranks, int gpus_of_board) const;
  /// The NVLinks that a card has if a bridge is fitted.
  [[nodiscard]] std::optional<LinkBudget> bridge() const;
  [[nodiscard]] int max_linked_gpus() const { return rack_gpus > 0 ? rack_gpus : kUsualGpusPerHost; }
  [[nodiscard]] bool lacks_units_for(Precision weights) const {
    return (weights == Precision::fp8 && fp8_tflops == 0) || (weights == Precision::fp4 && fp4_tflops == 0);
  }
};

/// Each entry is followed by its variants. Throws InputError for an unknown key, a figure without a source,
/// or an incomplete entry.
std::vector<GpuSpec> parse_gpu_table(std::string_view toml_text);

/// Looks a GPU up by its name, as nvidia-smi prints it or as people say it. An unknown GPU gives null.
/// All variants give the same entry, so its links hold for the name but its memory may not.
const GpuSpec* find_gpu(std::string_view gpu_name);
/// The same, but throws InputError with the nearest known names.
const GpuSpec& gpu_named(std::string_view gpu_name);
Strings gpu_names();
/// The variant that nvidia-smi's name stands for. Gives null if the table lacks that variant's figures.
const GpuSpec* find_system_of_gpu(std::string_view gpu_name);
/// The GPUs that NVLink joins in a rack of several hosts, or 0 if such GPUs do not come in racks.
int gpus_per_rack(std::string_view gpu_name);
/// Whether the PCIe link that NVML and lspci show for this GPU carries no data.
bool has_placeholder_pcie(std::string_view gpu_name);

/// The names that --system takes, in alphabetical order.
Strings system_names();
/// Takes a system's name or a GPU's. A name that states no variant gives the most common one. Throws
/// InputError for an unknown GPU or variant.
const GpuSpec& system_named(std::string_view name);

}  // namespace commroof::hardware
