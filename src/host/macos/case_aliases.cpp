#include "host/case_aliases.h"

namespace corral::host {

// Seatbelt judges a file by the name that it has on disk.
bool has_case_aliases(std::string /*folder*/) {
  return false;
}

}  // namespace corral::host
