#include "cli/options/worker_options.hpp"

namespace commroof::cli {

static Variable as_variable(const std::string& text) {
  if (auto variable = parse_variable(text)) return *variable;
  throw InputError("the form is NAME=VALUE.");
}

void add_options(std::vector<Option>& options, worker::JobOptions& job) {
  add_section(
      options, "Where it runs",
      {value("-T,--timeout", "SECONDS", "Give up after this long without progress", job.timeout_s, as_real),
       repeated("--env", "NAME=VALUE", "Set a variable on every host", job.environment, as_variable),
       value("--rendezvous", "DIR", "Where ranks without MPI meet; all must see it", job.rendezvous, as_text),
       hidden(
           repeated("--inherit", "NAME=VALUE", "Set a variable that is unset", job.inherited, as_variable)),
       hidden(value("--processes", "N", "Refuse a job of another size", job.processes, as_integer(1))),
       hidden(flag("--records", "Report to a supervisor", job.records))});
}

void add_options(std::vector<Option>& options, worker::HardwareOptions& hardware) {
  add_section(
      options, "Where it runs",
      {value("--devices", "LIST", "GPUs to use, such as 0,1, among those visible", hardware.devices,
             as_devices),
       value("--nccl-lib", "PATH", "The NCCL to measure: a file or its folder", hardware.nccl_lib, as_text),
       value("--backend", "NAME", "nccl, kernel (our own all-reduce) or mpi", hardware.backend,
             require_name<BackendKind>)});
}

}  // namespace commroof::cli
