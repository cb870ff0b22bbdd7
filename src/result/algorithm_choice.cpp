#include "result/algorithm_choice.hpp"

#include <algorithm>
#include <map>

#include "result/collective.hpp"
#include "util/enum_names.hpp"

namespace commroof {

AlgorithmKind algorithm_of(const Choice& choice) {
  using enum AlgorithmKind;
  static const std::map<std::string_view, AlgorithmKind> kKinds{{"TREE", tree},
                                                                {"RING", ring},
                                                                {"NVLS", nvls},
                                                                {"NVLS_TREE", nvls_tree},
                                                                {"PAT", pat},
                                                                {"Copy Engine", copy_engine},
                                                                {"Hierarchical CE", copy_engine},
                                                                {"ONE_SHOT", one_shot},
                                                                {"TWO_SHOT", two_shot}};
  if (!choice.algorithm) return unknown;
  const std::string& name = *choice.algorithm;
  if (const auto found = kKinds.find(name); found != kKinds.end()) return found->second;
  if (name.starts_with("COLLNET")) return collnet;
  if (contains(lowercase(name), "msccl")) return msccl;
  // NCCL names its symmetric kernels after their collective, as in AllReduce_AGxLL_R.
  const std::string_view prefix = std::string_view(name).substr(0, name.find('_'));
  return prefix != name && std::ranges::count(kCollectives, prefix, &CollectiveTraits::nccl_name) > 0
             ? symmetric
             : unknown;
}

std::optional<Protocol> protocol_of(const Choice& choice) {
  // The direct algorithm of commroof's own all-reduce sends its data without flags, as Simple does.
  if (choice.protocol == "DIRECT") return Protocol::simple;
  return parse_name<Protocol>(lowercase(choice.protocol.value_or("")));
}

std::string describe_choice(const Choice& choice) {
  return std::string(trim(choice.algorithm.value_or("") + " " + choice.protocol.value_or("")));
}

}  // namespace commroof
