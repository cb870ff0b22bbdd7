// These tests check what the real binary refuses to tune.

#include "support/process.hpp"

namespace commroof::test {
namespace {

INSTANTIATE_TEST_SUITE_P(
    Tune, Refuses,
    ::testing::Values(
        Refusal{"Prose", "printf 'A=1\\nset it to 4\\n' >list; commroof tune --try list", 2, "list:2: "},
        Refusal{"ShellValue", "echo 'NCCL_A=$((1 << 24))' >list; commroof tune --try list", 2,
                "list:1: the value of NCCL_A needs a shell"},
        Refusal{"NameWithoutValue", "echo 'mpirun -x A=1 -x NCCL_ALGO app' >list; commroof tune --try list",
                2, "list:1: NCCL_ALGO gets no value"},
        Refusal{"LoneName", "echo '- name: A' >list; commroof tune --try list", 2,
                "list:1: no line with a value"},
        Refusal{"EarlierRules", "NCCL_TUNER_PLUGIN=/x/libnccl-tuner-commroof.so commroof tune", 2,
                "NCCL_TUNER_PLUGIN"},
        Refusal{"EmptyList", "echo '# none' >list; commroof tune --try list", 2, "there is no setting"},
        Refusal{"ShortBudget", "commroof tune --budget 5", 2, "30s to 24h"},
        Refusal{"Alltoall", "commroof tune --collective alltoall", 2, "--collective: alltoall"},
        Refusal{"ModelAndSizes", "commroof tune --model qwen3-8b --sizes 1K", 2, "--sizes"},
        Refusal{"ManySizes", "commroof tune --sizes 1K-1G --collective all_reduce,all_gather", 2, "40 sizes"},
        Refusal{"JobAndSizes", "commroof tune --from prof --sizes 1K", 2, "cannot be used with --from"},
        Refusal{"JobAndModel", "commroof tune --from prof --model qwen3-8b", 2, "cannot be used with --from"},
        Refusal{"Mpi", "commroof tune --backend mpi", 2, "--backend"}),
    [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace commroof::test
