#pragma once

// Taking credentials out of one text. Each function adds the names of the placeholders that it
// put in to `names`.

#include <string>
#include <string_view>
#include <vector>

namespace corral::agent {

using MaskedNames = std::vector<std::string>;

// The value of a setting, variable, header or flag, which may also be a URL or a command.
void mask_value(std::string_view name, std::string& value, MaskedNames& names);

// The whole value, but for a scheme such as "Bearer", unless it only refers to a credential.
void mask_whole(std::string_view name, std::string& value, MaskedNames& names);

// Prose or a script, in which a name alone proves nothing: the value must look like a credential.
void mask_prose(std::string& text, MaskedNames& names);

// The lines of a script that set a constant such as API_TOKEN to a literal.
void mask_assignments(std::string& script, MaskedNames& names);

// Only what has the form of a well-known issuer's token, or of a private key. JSON stays valid.
void mask_issued_tokens(std::string& text, MaskedNames& names);

}  // namespace corral::agent
