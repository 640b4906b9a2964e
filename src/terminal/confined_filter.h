#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/confined.h"
#include "terminal/output_filter.h"

namespace corral::terminal {

// OutputFilter::feed(), as the worker runs it: the filter's next state, and the output.
std::pair<OutputFilter, std::string> filter_output(const OutputFilter& before,
                                                   std::string_view bytes);
inline constexpr Confined kFilterOutput{"terminal", WorkerKind::Terminal, filter_output};

}  // namespace corral::terminal
