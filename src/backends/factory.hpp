#pragma once

#include "backends/backend_table.hpp"
#include "backends/own_kernel.hpp"
#include "backends/rank_layout.hpp"
#include "bench/backend.hpp"
#include "util/environment.hpp"

namespace commroof::backends {

struct BackendOptions {
  std::optional<std::string> nccl_lib{};
  std::vector<Launch> launches{};
  Registration registration = Registration::none;
  bool parallel_init = false;
  bool is_timed = true;  ///< False in an attribution pass.
  double timeout_s = 0;
  KernelSettings kernel{};
};

struct LibraryInfo {
  Library library;
  bool can_capture_graphs = false;
  bool ranks_can_share_gpu = false;  ///< Ranks can be threads whose kernels run at the same time.
  bool hides_choices = false;        ///< Only the name of a kernel shows which algorithm the library chose.
  std::optional<Note> note{};        ///< What the user should know about how the library was loaded.
};

/// Sets up one collective library in one process. The constructor loads the library, and the worker then
/// calls the functions in the order below. The layout outlives the factory and its backends.
class BackendFactory {
 public:
  /// Runs a step on all processes. If it fails on one, all exit with its error.
  using RunStep = std::function<void(const std::string& activity, const std::function<void()>& step)>;

  virtual ~BackendFactory() = default;

  [[nodiscard]] virtual LibraryInfo info() const = 0;
  /// Throws Unsupported if the library cannot run on this number or placement of ranks.
  virtual void check_layout(const RankLayout& /*layout*/) const {}
  /// Returns the reason why the library cannot run the call. It is asked before and after GPUs are chosen.
  [[nodiscard]] virtual std::optional<std::string> why_not(const Call& call,
                                                           const RankLayout& layout) const = 0;
  /// Returns the variables that the library needs when ranks share a GPU.
  [[nodiscard]] virtual std::vector<Variable> settings_for_sharing(const RankLayout& /*layout*/) const {
    return {};
  }
  /// Collective over the processes, on the main thread. `run` holds the settings that are in effect.
  virtual void prepare(const RankLayout& /*layout*/, const Run& /*run*/, const RunStep& /*run_step*/) {}
  /// Collective over `threads`, which are all threads of the job. The backend belongs to the calling thread.
  virtual std::unique_ptr<bench::Backend> open(const RankLayout& layout, bootstrap::RankGroup& threads,
                                               int thread) = 0;
};

/// Gives any exception of a backend its exit code and its kind of failure.
Error as_error(const std::exception& error);

}  // namespace commroof::backends
