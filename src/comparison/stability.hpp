#pragma once

#include "comparison/change.hpp"

namespace commroof::comparison {

/// How one configuration fared over its repeats. Changes are fractions of its time.
struct Stability {
  struct Effect {
    double change;
    double low;
    double high;

    [[nodiscard]] bool is_real() const {
      return (low > 0 && change >= kMinChange) || (high < 0 && change <= -kMinChange);
    }
  };

  std::vector<double> levels{};     ///< Each repeat against the usual one, as the median over the sizes.
  std::vector<int> spikes{};        ///< In each repeat, beyond its own level.
  double spread = 0;                ///< The levels' standard deviation.
  std::optional<Effect> drift{};    ///< From the first repeat to the last.
  std::vector<Bytes> recurring{};   ///< Sizes that take longer than the next larger one in most repeats.
  std::vector<Bytes> spiked{};      ///< Sizes that have any of `spikes`.
  int loaded_repeats = 0;           ///< With other work on the GPUs or CPUs.
  std::optional<Effect> of_load{};  ///< On the mean over the sizes, which spikes do move.
};

/// Returns nothing for a run of fewer than three repeats.
std::optional<Stability> stability_of(const Run& run);

}  // namespace commroof::comparison
