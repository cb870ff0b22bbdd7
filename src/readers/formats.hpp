#pragma once

// The readers of formats other than the tests' own text, one file each.

#include <memory>

#include "readers/nccl_tests/command_hints.hpp"
#include "readers/reading.hpp"

namespace commroof::readers {

std::unique_ptr<LineReader> osu_reader(Reading& reading, CommandHints& commands);
/// commroof's own CSV, and any other with columns for size and time.
std::unique_ptr<LineReader> csv_reader(Reading& reading);
/// The JSON of mscclpp-test and rccl-tests.
std::unique_ptr<LineReader> json_rows_reader(Reading& reading);
/// The blocks that vLLM's and SGLang's serving benchmarks print.
std::unique_ptr<LineReader> serving_text_reader(Reading& reading);
/// The CSV of `load`, and any other with columns for concurrency and tokens per second.
std::unique_ptr<LineReader> serving_csv_reader(Reading& reading);
/// `nvidia-smi topo -m` and `nvidia-smi nvlink --status`.
std::unique_ptr<LineReader> nvidia_smi_reader(Reading& reading);
std::unique_ptr<LineReader> topology_xml_reader(Reading& reading);
/// lspci, the kernel's log, `nvidia-smi -q` and mpirun's bindings.
std::unique_ptr<LineReader> system_log_reader(Reading& reading);

inline constexpr std::size_t kDeepestNesting = 64;

/// Whether an input that starts like this is one JSON document of a known kind.
bool starts_json_document(std::string_view start);
/// Whether it is a result that commroof wrote.
bool starts_own_result(std::string_view start);
/// A result of commroof's, nccl-tests' JSON, or the reference study's tp_latency.json.
void read_json_document(std::string_view text, Reading& reading);

bool starts_serving_json(std::string_view start);
/// Any number of vLLM's and SGLang's results, one after the other or in a list.
void read_serving_json(std::string_view text, Reading& reading);

}  // namespace commroof::readers
