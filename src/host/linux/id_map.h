#pragma once

// When root launches, the command gets an id that owns nothing on the host, and sees its grants
// through mounts that show their owner's files as its own.

#include <sys/types.h>

#include <string>

#include "base/fd.h"

namespace corral::host {

// The command's user and group id on the host.
uid_t unprivileged_id();

// Makes the owner of a detached mount's top unprivileged_id(). False, with errno, if it cannot.
bool map_owner(int tree);

// `process` is its name in /proc.
void write_id_maps(std::string_view process, const std::string& users, const std::string& groups);

}  // namespace corral::host
