#include "report/sweeps/sections.hpp"

namespace commroof::report {

void add_glossary_section(Document& document, const Result& result, Bytes floor_limit) {
  if (result.runs.empty()) return;
  Strings items;
  for (const Run& run : result.runs) {
    if (!run.repeats.empty()) {
      add_unique(items,
                 "A study measures each arm in several processes, with operations queued back to back, and "
                 "shows their median. With six or more, the band in the charts is its 95% interval.");
    } else if (!run.points.empty() && run.points.front().time_low_us) {
      add_unique(items,
                 "A time with an interval is the median over batches of operations queued back to back, and "
                 "the slowest rank sets each batch's time. The band in the charts is the 95% interval within "
                 "one process. Another run can differ by more.");
    } else if (!run.points.empty() && !label_value(run, kPairLabel)) {
      add_unique(items,
                 "A time without an interval is the mean that its tool printed. Its spread is unknown.");
    }
  }
  items.insert(items.end(),
               {fmt::format("The latency floor is the median time of the sizes up to {}. Summaries and "
                            "charts use the out-of-place times where there are any.",
                            format_size(floor_limit)),
                "algbw is the message size divided by the time. busbw is algbw times nccl-tests' factor for "
                "the collective. It equals the traffic on a link only for the Ring algorithm with the Simple "
                "protocol. 1 GB/s is 10^9 bytes per second.",
                "Link traffic is what one GPU sends or receives, whichever is more. Across nodes, it is that "
                "of one node. It is derived from the algorithm and protocol that NCCL logged, not read from "
                "a counter. Between ranks that share a GPU, it stays in the GPU's memory.",
                "The fit is time = alpha + size / algbw. It minimises the relative error over all sizes.",
                "A row that ends in ! has a problem. What follows the mark names the finding or the fault."});
  document.add(Heading{"How to read this"});
  document.add(Bullets{std::move(items)});
}

}  // namespace commroof::report
