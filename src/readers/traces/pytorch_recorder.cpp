#include "readers/traces/pytorch_recorder.hpp"

#include "timeline/comm_kernels.hpp"
#include "util/rank_list.hpp"

namespace commroof::readers {
namespace {

/// Takes PyTorch's names of types and those of C++, such as BFloat16, c10::BFloat16 and long int.
std::optional<Bytes> bytes_of_tensor(std::optional<double> elements, std::string_view type) {
  // A word stands before the shorter ones that it contains.
  constexpr auto kSizes = std::to_array<std::pair<std::string_view, double>>({{"complexdouble", 16},
                                                                              {"complexfloat", 8},
                                                                              {"float8", 1},
                                                                              {"float4", 1},
                                                                              {"float16", 2},
                                                                              {"half", 2},
                                                                              {"double", 8},
                                                                              {"float", 4},
                                                                              {"long", 8},
                                                                              {"int64", 8},
                                                                              {"short", 2},
                                                                              {"int16", 2},
                                                                              {"int8", 1},
                                                                              {"int", 4},
                                                                              {"char", 1},
                                                                              {"byte", 1},
                                                                              {"bool", 1}});
  constexpr double kMaxElements = 1e12;
  if (!(elements >= 0 && elements <= kMaxElements)) return std::nullopt;
  const std::string letters = letters_and_digits(type);
  for (const auto& [word, size] : kSizes) {
    if (contains(letters, word)) return static_cast<Bytes>(*elements * size);
  }
  return std::nullopt;
}

/// Early versions write "stream 7" where later ones write 7.
std::int64_t last_number_in(std::string_view text) {
  return parse_integer(text.substr(text.rfind(' ') + 1)).value_or(0);
}

}  // namespace

timeline::CallFacts PytorchRecorder::facts_in_arguments(const TraceEvent& event) {
  const std::string& name = event[TraceEvent::collective];
  timeline::CallFacts facts{.collective = timeline::collective_in_name(name),
                            .group = printable(event[TraceEvent::group_name]),
                            .bytes = bytes_of_tensor(std::max(parse_real(event[TraceEvent::input_elements]),
                                                              parse_real(event[TraceEvent::output_elements])),
                                                     event[TraceEvent::datatype]),
                            .datatype = find_datatype(lowercase(event[TraceEvent::datatype])),
                            .sequence = parse_integer(event[TraceEvent::sequence]),
                            .id = parse_integer(event[TraceEvent::external_id])};
  if (name == "send" || name == "recv") {
    facts.is_send = name == "send";
    facts.peer_in_job =
        parse_count(event[name == "send" ? TraceEvent::destination_rank : TraceEvent::source_rank]);
  }
  if (facts.group.empty()) return facts;
  file_.require_room(recording_.common.groups.size(), kMaxGroupsPerFile, "process groups", std::nullopt);
  timeline::Group& group = recording_.group_named(facts.group);
  if (group.size) return facts;
  group.size = parse_ranks(event[TraceEvent::group_size]);
  if (!event[TraceEvent::group_description].empty())
    group.description = printable(event[TraceEvent::group_description]);
  // PyTorch shortens a long list.
  if (const std::vector<int> ranks = ranks_in(event[TraceEvent::group_ranks]);
      group.size == std::ssize(ranks))
    group.members = pack_ranks(ranks);
  return facts;
}

void PytorchRecorder::add_gpu_event(const TraceEvent& event, bool is_copy) {
  const auto time = event.time();
  if (!time) {
    ++untimed_events_;
    return;
  }
  const auto either = [&](TraceEvent::Key first, TraceEvent::Key second) {
    return last_number_in(event[event[first].empty() ? second : first]);
  };
  const auto device = std::clamp<std::int64_t>(either(TraceEvent::device, TraceEvent::process), 0, kMaxRanks);
  timeline::GpuEvents& gpu = recording_.gpus[static_cast<int>(device)];
  file_.require_room(recording_.gpus.size() - 1, kMaxGpusPerFile, "GPUs", std::nullopt);
  if (!is_copy && !event[TraceEvent::collective].empty())
    gpu.facts[gpu.events.size()] = facts_in_arguments(event);
  gpu.events.push_back({.time = *time,
                        .correlation = parse_integer(event[TraceEvent::correlation]).value_or(-1),
                        .stream = either(TraceEvent::stream, TraceEvent::thread),
                        .name = recording_.index_of_name(event[TraceEvent::name]),
                        .is_copy = is_copy});
  ++kept_;
}

void PytorchRecorder::add_launch(const TraceEvent& event) {
  const std::string& name = event[TraceEvent::name];
  if (!launches_gpu_work(name)) return;
  const auto time = event.time();
  const auto correlation = parse_integer(event[TraceEvent::correlation]);
  if (!time || !correlation) return;
  recording_.launches[*correlation] = {last_number_in(event[TraceEvent::thread]), time->start,
                                       contains(name, "GraphLaunch")};
  ++kept_;
}

void PytorchRecorder::add_cpu_range(const TraceEvent& event) {
  const std::string& name = event[TraceEvent::name];
  // The kernel of a batch of sends and receives has no arguments, so they are taken from the calls before it.
  const bool is_message = event[TraceEvent::collective] == "send" || event[TraceEvent::collective] == "recv";
  const bool is_on_cpu = name.starts_with("gloo:");
  if (!is_message && !is_on_cpu && !is_range_of_pytorch_call(name) && !timeline::marks_a_step(name)) return;
  const auto time = event.time();
  if (!time) return;
  ++kept_;
  const std::int64_t thread = last_number_in(event[TraceEvent::thread]);
  if (is_message) {
    recording_.queued_calls.push_back({thread, *time, facts_in_arguments(event)});
  } else if (timeline::marks_a_step(name)) {
    recording_.add_step(name, *time);
  } else {
    timeline::CallFacts facts = facts_in_range_name(name);
    facts.bytes = bytes_of_tensor(event.first_input_elements, event[TraceEvent::first_input_type]);
    facts.bytes_are_per_rank = facts.collective == Collective::all_gather;
    if (!is_on_cpu) {
      recording_.enclosing_calls.push_back({thread, *time, std::move(facts)});
    } else if (facts.collective != Collective::sendrecv) {
      recording_.common.calls.push_back({.time = *time,
                                         .kernel = timeline::find_comm_kernel(name),
                                         .collective = facts.collective,
                                         .bytes = facts.bytes,
                                         .bytes_are_per_rank = facts.bytes_are_per_rank});
    }
  }
}

void PytorchRecorder::add(const TraceEvent& event) {
  if (event[TraceEvent::phase] != "X") return;
  file_.require_room(kept_, kMaxEventsPerFile, "kernels and launches", std::nullopt);
  const std::string category = lowercase(event[TraceEvent::category]);
  if (category == "kernel") {
    add_gpu_event(event, false);
  } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
    add_gpu_event(event, true);
  } else if (category.ends_with("runtime") || category == "cuda_driver") {
    add_launch(event);
  } else if (category != "gpu_user_annotation" && category != "python_function") {
    add_cpu_range(event);
  }
}

}  // namespace commroof::readers
