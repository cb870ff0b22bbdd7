// Lines of other tools that people paste beside a slow result.

#include "readers/formats.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::readers {
namespace {

class SystemLogReader final : public LineReader {
 public:
  explicit SystemLogReader(Reading& reading) : reading_(reading) {}

  bool take(const Line& line) override {
    static const Regex kOfInterest(
        R"(ACSCtl|Lnk|iommu|Link Width|Max +:|Current +:|MCW rank|[0-9a-f]{2}:[0-9a-f]{2}\.\d )");
    static const Regex kOneCore(R"(MCW rank \d+ bound to socket \d+\[core \d+\[hwt [\d-]+\]\]:)");
    static const Regex kDevice(
        R"((?:^|\s)(?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d ([A-Z3][\w -]+)(?: \[\w+\])?: (.*))");
    const std::string_view text = line.text;
    if (line.unfinished && !contains(text, "ACSCtl")) return false;
    if (!kOfInterest.matches(text)) return false;
    if (contains(text, "ACSCtl:")) return found(line, contains(text, "SrcValid+"), Clue::Kind::acs_on);
    if (contains(text, "iommu: Default domain type:"))
      return found(line, contains(text, "Translated"), Clue::Kind::iommu_translating);
    if (kOneCore.matches(text)) return found(line, true, Clue::Kind::one_core);
    if (const auto device = kDevice.search(text)) {
      is_gpu_ = contains((*device)[1], "3D") || contains((*device)[1], "VGA");
      matters_ = is_gpu_ ? contains(text, "NVIDIA")
                         : contains((*device)[1], "Infiniband") || contains(text, "Mellanox");
      capability_.reset();
      device_ = quote_of(reading_.file, line.number, (*device)[0]).text;
      return false;
    }
    return take_lspci_link(line) || take_smi_width(line);
  }

 private:
  struct Link {
    double speed;
    int width;
  };

  bool found(const Line& line, bool is_bad, Clue::Kind kind) {
    if (!reading_.topology.source.line) reading_.topology.source.line = line.number;
    if (is_bad) add_clue(reading_.topology.clues, {kind, quote_of(reading_.file, line.number, line.text)});
    return true;
  }

  /// Bridges often run below their capability, and idle GPUs lower their speed; neither is a fault.
  bool take_lspci_link(const Line& line) {
    static const Regex kLink(
        R"(Lnk(Cap|Sta):.*Speed ([\d.]+)GT/s( \(downgraded\))?.*Width x(\d+)( \(downgraded\))?)");
    const auto match = kLink.search(line.text);
    if (!match) return false;
    const Link link{parse_real((*match)[2]).value_or(0), parse_count((*match)[4]).value_or(0)};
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
    return found({text, line.number}, matters_ && link.width > 0 && (narrow || (slow && !may_be_idle)),
                 Clue::Kind::pcie_downgraded);
  }

  bool take_smi_width(const Line& line) {
    static const Regex kWidth(R"((Max|Current) +: (\d+)x)");
    const auto match = kWidth.search(line.text);
    if (!match) return false;
    const auto width = parse_count((*match)[2]);
    if ((*match)[1] == "Max") widest_ = width;
    return found(line, width < widest_, Clue::Kind::pcie_downgraded);
  }

  Reading& reading_;
  // Until a device is named, the lines are taken to be a GPU's, picked out with grep.
  bool matters_ = true;
  bool is_gpu_ = true;
  std::string device_;
  std::optional<Link> capability_;
  std::optional<int> widest_;
};

}  // namespace

std::unique_ptr<LineReader> system_log_reader(Reading& reading) {
  return std::make_unique<SystemLogReader>(reading);
}

}  // namespace commroof::readers
