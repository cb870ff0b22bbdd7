#pragma once

namespace commroof::study {

/// From here on Ctrl-C, SIGTERM and SIGHUP only set a flag, so that finished points can be saved.
void catch_interrupts();
bool was_interrupted();

}  // namespace commroof::study
