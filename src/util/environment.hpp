#pragma once

#include <optional>
#include <string>
#include <vector>

namespace commroof {

struct Variable {
  std::string name;
  std::string value;

  [[nodiscard]] std::string assignment() const { return name + "=" + value; }
};

/// Splits NAME=VALUE.
std::optional<Variable> parse_variable(std::string_view assignment);

std::optional<std::string> environment_value(const std::string& name);
std::vector<Variable> whole_environment();
/// Call it only while no other thread reads the environment.
void set_environment_value(const Variable& variable);

std::optional<std::string> find_on_path(const std::string& program);
/// Asks an mpirun for its version, to tell the launcher of MPICH and its relatives from that of Open MPI.
bool is_mpichs_launcher(const std::string& program);
bool is_open_mpis_launcher(const std::string& program);
std::string host_name();
/// The form is ISO 8601.
std::string utc_now();
/// The form is "2025-01-31 23:59:59", as nccl-tests prints it.
std::string local_time();

}  // namespace commroof
