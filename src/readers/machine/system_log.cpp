// Lines of lspci, the kernel's log, `nvidia-smi -q` and mpirun's bindings, pasted beside a slow result.

#include "hardware/gpus.hpp"
#include "readers/formats.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

constexpr const char* kSystemLine =
    R"(ACSCtl|Lnk|iommu|Link Width|Product Name +: NVIDIA|Max +:|Current +:|MCW rank|[0-9a-f]{2}:[0-9a-f]{2}\.\d )";

class SystemLogReader final : public LineReader {
 public:
  using LineReader::LineReader;

  [[nodiscard]] Strings patterns() const override { return {kSystemLine}; }

  bool read_line(const InputLine& line) override {
    static const Regex kPrefilter(kSystemLine);
    static const Regex kOneCore(R"(MCW rank \d+ bound to socket \d+\[core \d+\[hwt [\d-]+\]\]:)");
    static const Regex kDevice(
        R"((?:^|\s)(?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d ([A-Z3][\w -]+)(?: \[\w+\])?: (.*))");
    const std::string_view text = line.text;
    if (line.unfinished && !contains(text, "ACSCtl")) return false;
    if (!kPrefilter.matches(text)) return false;
    if (contains(text, "ACSCtl:")) return record(line, contains(text, "SrcValid+"), Clue::Kind::acs_on);
    if (contains(text, "iommu: Default domain type:"))
      return record(line, contains(text, "Translated"), Clue::Kind::iommu_translating);
    if (kOneCore.matches(text)) return record(line, true, Clue::Kind::one_core);
    if (const auto device = kDevice.search(text)) {
      is_gpu_ = contains((*device)[1], "3D") || contains((*device)[1], "VGA");
      is_gpu_or_nic_ = is_gpu_ ? contains(text, "NVIDIA")
                               : contains((*device)[1], "Infiniband") || contains(text, "Mellanox");
      // Older lists of PCI devices know the GB10 only by its number.
      has_placeholder_link_ =
          is_gpu_ && (hardware::has_placeholder_pcie((*device)[2]) || contains(text, "Device 2e12"));
      capability_.reset();
      device_ = file_.quote({(*device)[0], line.number}).text;
      return false;
    }
    if (contains(text, "Product Name")) {
      has_placeholder_link_ = hardware::has_placeholder_pcie(text.substr(text.rfind(':') + 1));
      return false;
    }
    return read_lspci_link(line) || read_smi_width(line);
  }

 private:
  struct LinkState {
    double speed;
    int width;
  };

  bool record(const InputLine& line, bool is_bad, Clue::Kind kind) {
    if (!file_.topology.source.line) file_.topology.source.line = line.number;
    if (is_bad) add_clue(file_.topology.clues, {kind, file_.quote(line)});
    return true;
  }

  /// Bridges often run below their capability, and idle GPUs lower their speed; neither is a fault.
  bool read_lspci_link(const InputLine& line) {
    static const Regex kLink(
        R"(Lnk(Cap|Sta):.*Speed ([\d.]+)GT/s( \(downgraded\))?.*Width x(\d+)( \(downgraded\))?)");
    const auto match = kLink.search(line.text);
    if (!match) return false;
    const LinkState link{parse_real((*match)[2]).value_or(0), parse_count((*match)[4]).value_or(0)};
    if ((*match)[1] == "Cap") {
      capability_ = link;
      return true;
    }
    const bool narrow = !(*match)[5].empty() || (capability_ && link.width < capability_->width);
    const bool slow = !(*match)[3].empty() || (capability_ && link.speed < capability_->speed);
    const bool may_be_idle = is_gpu_ && link.speed <= 5;
    const std::string text = fmt::format(
        "{}{}{}{}", device_, device_.empty() ? "" : ": ", trim(line.text),
        capability_ ? fmt::format("; it can do {:g}GT/s x{}", capability_->speed, capability_->width) : "");
    const bool matters = is_gpu_or_nic_ && !has_placeholder_link_ && link.width > 0;
    return record({text, line.number}, matters && (narrow || (slow && !may_be_idle)),
                  Clue::Kind::pcie_downgraded);
  }

  bool read_smi_width(const InputLine& line) {
    static const Regex kWidth(R"((Max|Current) +: (\d+)x)");
    const auto match = kWidth.search(line.text);
    if (!match) return false;
    const auto width = parse_count((*match)[2]);
    if ((*match)[1] == "Max") max_width_ = width;
    return record(line, width < max_width_ && !has_placeholder_link_, Clue::Kind::pcie_downgraded);
  }

  // Until a device is named, the lines are taken to be a GPU's, picked out with grep.
  bool is_gpu_or_nic_ = true;
  bool is_gpu_ = true;
  bool has_placeholder_link_ = false;
  std::string device_;
  std::optional<LinkState> capability_;
  std::optional<int> max_width_;
};

}  // namespace

std::unique_ptr<LineReader> make_system_log_reader(ParsedFile& file) {
  return std::make_unique<SystemLogReader>(file);
}

}  // namespace commroof::readers
