#pragma once

// The physics of the decode model: how long one replica takes for its steps and its prefills.

#include "decode/work_per_token.hpp"

namespace commroof::decode {

struct FittedConstants {
#define CONSTANT(name, prior) double name = prior;
#include "decode/constants.def"
#undef CONSTANT
};

struct TpotParts {
  double weights_ms = 0;
  double kv_ms = 0;
  double arithmetic_ms = 0;
  double comm_fixed_ms = 0;
  double comm_bytes_ms = 0;
  double overhead_ms = 0;
  double prefill_ms = 0;
  double prefill_comm_ms = 0;  ///< This is a part of `prefill_ms`.

  [[nodiscard]] double total_ms() const {
    return weights_ms + kv_ms + arithmetic_ms + comm_fixed_ms + comm_bytes_ms + overhead_ms + prefill_ms;
  }
  [[nodiscard]] double comm_ms() const { return comm_fixed_ms + comm_bytes_ms + prefill_comm_ms; }
};

/// The time of all collectives.
struct CommTimes {
  // These are of one decode step.
  double fixed_us = 0;
  double bytes_us = 0;
  // These are of one prompt. Other attention groups can do the first part for their prompts at the same time.
  double prompt_in_group_us = 0;
  double prompt_across_groups_us = 0;
};

/// One replica, with the requests that run in it.
struct ReplicaLoad {
  Deployment deployment;
  DecodeWorkload workload;
  GpuWork work;
  CommTimes comm{};
};

/// The tokens of a step in one stage, and of those the ones in the busiest attention group.
int micro_batch(const Split& split, int requests);
int group_batch(const Split& split, int requests);

TpotParts tpot_of(const ReplicaLoad& load, const FittedConstants& constants);
/// The TPOT that one of the requests would have on its own.
double tpot_alone_ms(const ReplicaLoad& load, const FittedConstants& constants);

struct PrefillTime {
  double own_ms;      ///< One prompt takes this long.
  double waiting_ms;  ///< It first waits this long for the current step and for other prompts.
};
PrefillTime prefill_of(const ReplicaLoad& load, const FittedConstants& constants);

}  // namespace commroof::decode
