#include "backends/cuda/kernel_name.hpp"

#include <cuda.h>
#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "util/shared_library.hpp"
#include "util/text.hpp"

namespace commroof::backends::cuda {
namespace {

std::string plain_kernel_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : symbol;
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  for (std::size_t at = name.find(kAnonymous); at != std::string::npos; at = name.find(kAnonymous))
    name.erase(at, kAnonymous.size());
  name.resize(std::min(name.find_first_of("<("), name.size()));
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace

std::optional<std::string> first_kernel_name(cudaGraph_t graph) {
  // This uses the driver API, since the kernel belongs to another copy of the runtime.
  static const SharedLibrary driver("libcuda.so.1");
  CUresult (*parameters_of)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS*) = nullptr;
  CUresult (*name_of_function)(const char**, CUfunction) = nullptr;
  std::size_t count = 0;
  if (!driver || !driver.find("cuGraphKernelNodeGetParams_v2", parameters_of) ||
      !driver.find("cuFuncGetName", name_of_function) ||
      cudaGraphGetNodes(graph, nullptr, &count) != cudaSuccess || count == 0) {
    return std::nullopt;
  }
  std::vector<cudaGraphNode_t> nodes(count);
  if (cudaGraphGetNodes(graph, nodes.data(), &count) != cudaSuccess) return std::nullopt;
  for (cudaGraphNode_t node : nodes) {
    CUDA_KERNEL_NODE_PARAMS parameters{};
    const char* symbol = nullptr;
    if (parameters_of(node, &parameters) == CUDA_SUCCESS &&
        name_of_function(&symbol, parameters.func) == CUDA_SUCCESS)
      return plain_kernel_name(symbol);
  }
  return std::nullopt;
}

}  // namespace commroof::backends::cuda
