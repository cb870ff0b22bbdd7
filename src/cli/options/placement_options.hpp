#pragma once

#include "cli/command.hpp"
#include "cli/output/progress_line.hpp"
#include "cli/output/result_folder.hpp"
#include "worker/hardware_options.hpp"

namespace commroof::cli {

/// The options of a supervising command that say where its ranks go.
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
  [[nodiscard]] supervisor::JobContext job_context(const supervisor::Layout& layout, const ResultFolder& folder,
                                            ProgressLine& progress) const;

  /// Probes the machines, and describes the hosts in the result. Workers that
  /// need a shared folder get one in `output_folder`.
  supervisor::Layout lay_out(const std::string& output_folder, Result& result) const;
  /// Says what will be measured, and where.
  void announce(const supervisor::Layout& layout, const std::string& what) const;
  /// Takes the hosts' snapshots after the measurement.
  void add_final_snapshots(const supervisor::Layout& layout, Result& result) const;
};

}  // namespace commroof::cli
