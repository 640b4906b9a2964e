#pragma once

#include <span>
#include <string>
#include <vector>

#include "protocol/http.h"

namespace corral::protocol {

struct Swap {
  std::string placeholder;
  std::string value;
  bool used = false;
};

// Puts each value in place of its placeholder, where that is the whole credential of a credential
// header. Returns where the request holds some other credential, or nothing.
std::string swap_credentials(HttpHead& request, std::span<Swap> swaps);

// Whether a placeholder in a header of this name would be swapped.
bool is_credential_header(std::string_view name);

// The value, as it is and as a URL or JSON would spell it, and what of it shows in any Basic
// credential that holds it.
std::vector<std::string> forms_of(const std::string& value);

}  // namespace corral::protocol
