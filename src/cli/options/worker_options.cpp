#include "cli/options/worker_options.hpp"

namespace commroof::cli {

static Variable as_variable(const std::string& text) {
  if (auto variable = parse_variable(text)) return *variable;
  throw InputError("the value must have the form NAME=VALUE.");
}

void add_options(std::vector<Option>& options, worker::ProcessOptions& process) {
  add_section(
      options, "Where it runs",
      {value("-T,--timeout", "SECONDS", "Give up after this long without progress", process.timeout_s,
             as_real),
       repeated("--env", "NAME=VALUE", "Set a variable on every host", process.environment, as_variable),
       value("--rendezvous", "DIR", "Shared folder through which ranks without MPI find each other",
             process.rendezvous, as_text),
       hidden(repeated("--inherit", "NAME=VALUE", "Set a variable that is unset", process.inherited,
                       as_variable)),
       hidden(value("--processes", "N", "Refuse a job of another size", process.processes, as_integer(1))),
       hidden(flag("--records", "Report to a supervisor", process.records))});
}

void add_options(std::vector<Option>& options, worker::HardwareOptions& hardware) {
  Strings choices;
  for (const backends::BackendRow& row : backends::kBackends)
    choices.push_back(fmt::format("{} ({})", row.name, row.help));
  add_section(
      options, "Where it runs",
      {value("--devices", "LIST", "GPUs to use, such as 0,1, among those visible", hardware.devices,
             as_devices),
       value("--nccl-lib", "PATH", "The NCCL to measure: a file or its folder", hardware.nccl_lib, as_text),
       value("--backend", "NAME", join(choices, ", "), hardware.backend,
             require_name<backends::BackendKind>)});
}

}  // namespace commroof::cli
