#pragma once

// Members of nested JSON objects.

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace corral::agent {

using FieldPath = std::vector<std::string>;

// "a.b.c". Empty text gives a path at which nothing is found and nothing is put.
FieldPath field_path(std::string_view dotted);

Json field_at(const Json& document, const FieldPath& path);  // null if it is missing
std::string text_at(const Json& document, std::string_view dotted);

// Null removes the member.
void put_field(Json& document, const FieldPath& path, Json value);

// Objects are merged, and any other value of `top` replaces.
Json overlaid(Json base, const Json& top);

}  // namespace corral::agent
