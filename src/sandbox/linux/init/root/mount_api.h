#pragma once

// Mounts as descriptors: nothing here takes a path that someone else could change.

#include <sys/mount.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "base/fd.h"

namespace corral::sandbox {

using MountOptions = std::initializer_list<std::pair<const char*, std::string>>;

// Both give a mount that is not attached anywhere yet.
Fd new_file_system(const char* type, MountOptions options, unsigned attributes);
Fd clone_tree(int folder, const std::string& name, std::string_view what);  // "" for itself

// Adds the attributes, and ends the sharing of mount events with the host.
void restrict_tree(int tree, std::uint64_t attributes, std::string_view what);

// Makes the one mount read-only, and leaves those under it as they are.
void seal_mount(int mount, std::string_view what);

bool attach(int tree, int folder, const char* path = "");  // false, with errno

// The id of the mount whose top this is, if it is one.
std::optional<std::uint64_t> mount_id(int file);

}  // namespace corral::sandbox
