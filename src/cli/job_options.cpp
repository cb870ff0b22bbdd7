#include "cli/job_options.hpp"

namespace commroof::cli {

static Variable as_variable(const std::string& text) {
  if (auto variable = parse_variable(text)) return *variable;
  throw InputError("the form is NAME=VALUE.");
}

void JobOptions::add_to(std::vector<Option>& options) {
  add_section(
      options, "Where it runs",
      {value("-T,--timeout", "SECONDS", "Give up after this long without progress", timeout_s, as_real),
       repeated("--env", "NAME=VALUE", "Set a variable on every host", environment, as_variable),
       value("--rendezvous", "DIR", "Where ranks without MPI meet; all must see it", rendezvous, as_text),
       hidden(repeated("--inherit", "NAME=VALUE", "Set a variable that is unset", inherited, as_variable)),
       hidden(value("--processes", "N", "Refuse a job of another size", processes, as_integer(1))),
       hidden(flag("--records", "Report to a supervisor", records))});
}

}  // namespace commroof::cli
