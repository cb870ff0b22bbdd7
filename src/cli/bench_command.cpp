#include <memory>

#include "cli/bench_options.hpp"

namespace commroof::cli {
namespace {

Variable as_variable(const std::string& text) {
  if (auto variable = parse_variable(text)) return *variable;
  throw InputError("the form is NAME=VALUE.");
}

double as_percentage(const std::string& text) {
  return as_real(text.ends_with('%') ? text.substr(0, text.size() - 1) : text) / 100;
}

}  // namespace

Command bench_command() {
  constexpr int kMostOperations = 10'000'000;
  auto o = std::make_shared<BenchOptions>();
  Command command{
      .name = "bench",
      .summary = "Measure one configuration, with nccl-tests' flags and table",
      .examples =
          "  mpirun -np 8 commroof bench all_reduce -b 8 -e 8G -f 2\n"
          "  commroof bench all_gather -t 8 -b 1K -e 1M -f 2 --adaptive --launch graph\n"
          "  commroof bench all_reduce -t 4 --share-gpu\n",
      .options =
          {value("collective", "NAME", "Such as all_reduce; several with commas", o->collectives,
                 as_names<Collective>),
           value("-b,--minbytes", "SIZE", "Smallest size (32M)", o->sizes.min, as_size),
           value("-e,--maxbytes", "SIZE", "Largest size (32M)", o->sizes.max, as_size),
           value("-i,--stepbytes", "SIZE", "Step between sizes (1M)", o->sizes.step, as_size),
           value("-f,--stepfactor", "N", "Factor between sizes, in place of the step", o->sizes.factor,
                 [](const std::string& text) { return static_cast<Bytes>(as_integer(1)(text)); }),
           value("-t,--nthreads", "N", "Threads in this process, each a rank (1)", o->threads,
                 as_integer(1, 256)),
           value("-n,--iters", "N", "Timed operations (20)", o->iterations, as_integer(1, kMostOperations)),
           value("-w,--warmup_iters", "N", "Warm-up operations (1)", o->warmups,
                 as_integer(0, kMostOperations)),
           value("-c,--check", "N", "Verified operations per point (1)", o->checks, as_integer(0)),
           value("-G,--cudagraph", "N", "Capture a graph and launch it N times (0)", o->graph_launches,
                 as_integer(0)),
           value("-T,--timeout", "SECONDS", "Give up after this long without progress", o->timeout_s,
                 as_real),
           flag("--adaptive", "Sample until the median's interval is tight", o->adaptive),
           value("--precision", "PERCENT", "The interval's width to aim for (1)", o->rule.precision,
                 as_percentage),
           value("--point-time", "SECONDS", "How long to try for it (0.5)", o->rule.budget_s, as_real),
           value("--launch", "LIST", "eager, graph, or both with a comma", o->launches, as_names<Launch>),
           flag("--share-gpu", "Put all ranks of this host on one GPU", o->share_gpu),
           repeated("--env", "NAME=VALUE", "Set a variable before the library loads", o->environment,
                    as_variable),
           flag("--json", "Print the result as JSON", o->json),
           hidden(value("--rendezvous", "DIR", "Meet the other processes here", o->rendezvous, as_text)),
           hidden(flag("--records", "Report to a supervisor", o->records)),
           hidden(flag("--attribute", "Run each point once and log NCCL's choice", o->attribute))},
      .run = [o](const Strings& /*command_line*/) { return run_worker(*o); }};
  o->hardware.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
