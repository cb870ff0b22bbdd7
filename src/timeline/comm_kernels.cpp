#include "timeline/comm_kernels.hpp"

#include <toml++/toml.h>

#include <data/comm_kernels.hpp>

#include "util/regex.hpp"

namespace commroof::timeline {

const std::vector<CommKernel>& comm_kernels() {
  static const std::vector<CommKernel> kRows = [] {
    const toml::table table = toml::parse(kCommKernelTable.front().text);
    std::vector<CommKernel> rows;
    for (const toml::node& node : *table["kernel"].as_array()) {
      const toml::table& row = *node.as_table();
      const auto collective = row["collective"].value<std::string>();
      rows.push_back({row["library"].value<std::string>().value(), row["nccl"].value_or(false),
                      collective ? std::optional(require_name<Collective>(*collective)) : std::nullopt,
                      row["pattern"].value<std::string>().value(),
                      row["example"].value<std::string>().value()});
    }
    return rows;
  }();
  return kRows;
}

const CommKernel* find_comm_kernel(std::string_view name) {
  static const RegexSet kPatterns = [] {
    Strings patterns;
    for (const CommKernel& row : comm_kernels()) patterns.push_back(row.pattern);
    return RegexSet(patterns);
  }();
  const std::vector<int> rows = kPatterns.matching(name);
  return rows.empty() ? nullptr : &comm_kernels().at(static_cast<std::size_t>(rows.front()));
}

bool is_nccl_kernel(std::string_view name) {
  const CommKernel* const kernel = find_comm_kernel(name);
  return kernel != nullptr && kernel->is_nccl;
}

std::optional<Collective> collective_in_name(std::string_view name) {
  // A word stands before the shorter ones that it contains.
  constexpr auto kWords = std::to_array<std::pair<std::string_view, Collective>>({
      {"allreduce", Collective::all_reduce},
      {"barrier", Collective::all_reduce},
      {"allgather", Collective::all_gather},
      {"reducescatter", Collective::reduce_scatter},
      {"alltoall", Collective::alltoall},
      {"broadcast", Collective::broadcast},
      {"bcast", Collective::broadcast},
      {"send", Collective::sendrecv},
      {"recv", Collective::sendrecv},
      {"reduce", Collective::reduce},
      {"gather", Collective::gather},
      {"scatter", Collective::scatter},
  });
  const std::string letters = letters_and_digits(name);
  for (const auto& [word, collective] : kWords) {
    if (contains(letters, word)) return collective;
  }
  return std::nullopt;
}

}  // namespace commroof::timeline
