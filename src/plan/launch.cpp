#include "plan/launch.hpp"

#include <bit>

namespace commroof::plan {
namespace {

using decode::Engine;

/// The flags are those of vLLM's arg_utils.py, SGLang's server_args.py and TensorRT-LLM's serve.py.
class CommandWriter {
 public:
  CommandWriter(const decode::ServingSetup& setup, const decode::Forecast& plan)
      : setup_(setup),
        plan_(plan),
        split_(plan.split),
        nodes_(decode::divide_rounding_up(split_.replica_gpus(), setup.gpus_per_node())) {}

  LaunchCommands write() {
    LaunchCommands commands{.servers = split_.replicas() / replicas_in_server(),
                            .nodes_per_server = nodes_,
                            .first_node = command_on(0),
                            .names_model = model() != kModelPlaceholder};
    if (nodes_ > 1 && setup_.engine != Engine::trtllm) commands.second_node = command_on(1);
    if (setup_.engine == Engine::vllm) commands.max_model_len = shorter_context();
    if (setup_.engine == Engine::vllm && has_whole_groups_on_nodes()) {
      commands.rank_flag = "--data-parallel-start-rank";
      commands.rank_step = setup_.gpus_per_node() / split_.tp;
    }
    return commands;
  }

 private:
  /// On one node an engine can run the replicas itself, except that vLLM would then share a model's experts.
  [[nodiscard]] int replicas_in_server() const {
    const bool engine_can = setup_.engine == Engine::sglang
                                ? !split_.has_dp_attention()
                                : setup_.engine == Engine::vllm && !decode::has_experts(setup_.model);
    return engine_can && split_.pp == 1 && split_.gpus() <= setup_.gpus_per_node() ? split_.replicas() : 1;
  }

  [[nodiscard]] bool has_whole_groups_on_nodes() const {
    return split_.has_dp_attention() && split_.tp <= setup_.gpus_per_node();
  }

  /// Weights of another precision come from another checkpoint.
  [[nodiscard]] std::string model() const {
    const Model& model = setup_.model;
    const bool is_same = model.precision == setup_.weights ||
                         (model.precision == Precision::bf16 && setup_.weights == Precision::fp16);
    return is_same && !model.hub_id.empty() ? model.hub_id : std::string(kModelPlaceholder);
  }

  /// vLLM does not start unless its cache holds one request of the model's full length.
  [[nodiscard]] std::optional<std::uint64_t> shorter_context() const {
    const auto request = static_cast<std::uint64_t>(plan_.workload.input_tokens) +
                         static_cast<std::uint64_t>(plan_.workload.output_tokens);
    const auto held = request * static_cast<std::uint64_t>(plan_.memory.value().max_requests / split_.dp);
    // The engine's own figure for its cache may be lower than ours.
    const std::uint64_t safe = held / 2;
    const auto full = static_cast<std::uint64_t>(setup_.model.max_position_embeddings);
    // An unknown length is 0. Any limit could then be above it, which vLLM refuses, or needlessly low.
    if (safe >= full) return std::nullopt;
    return std::max(std::bit_floor(safe), request);
  }

  [[nodiscard]] bool asks_for_fp8_cache() const {
    return setup_.cache == Precision::fp8 &&
           decode::default_cache_precision(setup_.model, setup_.weights, setup_.engine,
                                           &setup_.gpu.value()) != Precision::fp8;
  }

  void add(const char* flag, const auto& value) {
    words_.insert(words_.end(), {flag, fmt::format("{}", value)});
  }
  void add_degree(const char* flag, int degree) {
    if (degree > 1) add(flag, degree);
  }
  void add_if(bool applies, const char* flag) {
    if (applies) words_.emplace_back(flag);
  }

  void add_vllm_node(int node) {
    if (has_whole_groups_on_nodes()) {
      const int groups_on_node = setup_.gpus_per_node() / split_.tp;
      add("--data-parallel-size-local", groups_on_node);
      add("--data-parallel-address", kAddressPlaceholder);
      add("--data-parallel-rpc-port", 13345);
      if (node > 0) add("--data-parallel-start-rank", node * groups_on_node);
    } else {
      add("--nnodes", nodes_);
      add("--node-rank", node);
      add("--master-addr", kAddressPlaceholder);
    }
    add_if(node > 0, "--headless");
  }

  void write_vllm(int node) {
    constexpr int kMinDefaultMaxNumSeqs = 256;
    words_ = {"vllm", "serve", model()};
    if (split_.uses_deepep && split_.ep <= setup_.gpu.value().rack_gpus)
      words_.insert(words_.begin(), {"env", "VLLM_DEEPEP_LOW_LATENCY_USE_MNNVL=1"});
    add_degree("--tensor-parallel-size", split_.tp);
    add_degree("--pipeline-parallel-size", split_.pp);
    add_degree("--data-parallel-size", split_.attention_groups() * replicas_in_server());
    add_if(split_.ep > 1, "--enable-expert-parallel");
    if (split_.uses_deepep) add("--all2all-backend", "deepep_low_latency");
    if (asks_for_fp8_cache()) add("--kv-cache-dtype", "fp8");
    if (const auto length = shorter_context()) add("--max-model-len", *length);
    if (const int requests = decode::divide_rounding_up(plan_.running_batch, split_.dp);
        requests > kMinDefaultMaxNumSeqs)
      add("--max-num-seqs", requests);
    if (nodes_ > 1) add_vllm_node(node);
  }

  void write_sglang(int node) {
    constexpr int kDefaultDispatchTokens = 128;
    words_ = {"python3", "-m", "sglang.launch_server", "--model-path", model()};
    if (const int tokens = decode::divide_rounding_up(plan_.running_in_replica(), split_.ep);
        split_.uses_deepep && tokens > kDefaultDispatchTokens) {
      words_.insert(words_.begin(), {"env", fmt::format("SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK={}",
                                                        std::bit_ceil(static_cast<unsigned>(tokens)))});
    }
    // Its TP size counts all GPUs of a stage.
    add_degree("--tp-size", split_.stage_gpus());
    add_degree("--pp-size", split_.pp);
    add_degree("--dp-size", split_.attention_groups() * replicas_in_server());
    add_if(split_.has_dp_attention(), "--enable-dp-attention");
    add_degree("--ep-size", split_.ep);
    if (split_.uses_deepep) add("--moe-a2a-backend", "deepep");
    if (asks_for_fp8_cache()) add("--kv-cache-dtype", "fp8_e4m3");
    // By default it sets memory aside for graphs of 512 requests in every group.
    if (split_.has_dp_attention())
      add("--cuda-graph-max-bs", decode::group_batch(split_, plan_.running_in_replica()));
    // This limit is what divides the requests evenly among a pipeline's micro-batches.
    if (split_.pp > 1)
      add("--max-running-requests", split_.pp * decode::micro_batch(split_, plan_.running_in_replica()));
    if (nodes_ == 1) return;
    add("--nnodes", nodes_);
    add("--node-rank", node);
    add("--dist-init-addr", fmt::format("{}:20000", kAddressPlaceholder));
  }

  void write_trtllm() {
    words_ = {"trtllm-serve", model()};
    if (nodes_ > 1) {
      words_.insert(words_.begin(), {"srun", fmt::format("--nodes={}", nodes_),
                                     fmt::format("--ntasks={}", split_.replica_gpus()), "--mpi=pmix",
                                     "trtllm-llmapi-launch"});
    }
    add_degree("--tp_size", split_.stage_gpus());
    add_degree("--pp_size", split_.pp);
    add_degree("--ep_size", split_.ep);
    add_if(split_.has_dp_attention(), "--enable_attention_dp");
    if (asks_for_fp8_cache()) add("--kv_cache_dtype", "fp8");
    add_if(plan_.workload.input_tokens >= decode::prefill_chunk_tokens(setup_.deployed(split_)),
           "--enable_chunked_prefill");
  }

  std::string command_on(int node) {
    if (setup_.engine == Engine::sglang) {
      write_sglang(node);
    } else if (setup_.engine == Engine::trtllm) {
      write_trtllm();
    } else {
      write_vllm(node);
    }
    return shell_command(words_);
  }

  const decode::ServingSetup& setup_;
  const decode::Forecast& plan_;
  const decode::Split& split_;
  int nodes_;
  Strings words_{};
};

}  // namespace

LaunchCommands launch_commands(const decode::ServingSetup& setup, const decode::Forecast& plan) {
  return CommandWriter(setup, plan).write();
}

}  // namespace commroof::plan
