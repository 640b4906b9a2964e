#include "host/case_aliases.h"

namespace corral::host {

// Seatbelt judges a file by the name that it has on disk.
// NOLINTNEXTLINE(performance-unnecessary-value-param): on Linux it is changed
bool has_case_aliases(std::string /*folder*/) {
  return false;
}

}  // namespace corral::host
