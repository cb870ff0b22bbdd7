#pragma once

#include "cli/command.hpp"
#include "cli/output/progress_line.hpp"
#include "cli/output/result_folder.hpp"
#include "worker/hardware_options.hpp"

namespace commroof::cli {

/// These options say where a measuring command puts its ranks.
struct PlacementOptions {
  worker::HardwareOptions hardware{};
  std::optional<int> ranks{};
  std::optional<std::string> launcher{};
  Strings hosts{};
  std::optional<int> per_node{};
  std::optional<std::string> rendezvous{};
  double timeout_s = 120;

  void add_to(std::vector<Option>& options);

  [[nodiscard]] bool uses_launcher() const { return launcher || !hosts.empty(); }
  /// The folder and the progress line must outlive it.
  [[nodiscard]] supervisor::JobContext job_context(const supervisor::Layout& layout,
                                                   const ResultFolder& folder, ProgressLine& progress) const;

  /// Probes the machines and adds the hosts to the result. The default rendezvous is in `output_folder`.
  supervisor::Layout lay_out(const std::string& output_folder, Result& result) const;
  /// Prints what will be measured, and where.
  void announce(const supervisor::Layout& layout, const std::string& what) const;
  void add_final_snapshots(const supervisor::Layout& layout, Result& result) const;
};

}  // namespace commroof::cli
