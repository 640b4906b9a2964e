#pragma once

// Programs outside the system's folders, which a command may read and run.

#include <string>
#include <string_view>

#include "host/facts.h"

namespace corral::host {

// Adds the toolchains in the home that PATH leads to, their credential files, and the package of
// `program` if PATH finds it anywhere else. The system's folders must be known already.
void find_toolchains(HostFacts& host, std::string_view program);

// If the path is an interpreter, or a program in a virtual environment, adds what lies around it
// and the interpreter that it rests on.
void add_interpreter(HostFacts& host, const std::string& path);

// Adds one file or folder, less the credential files in it. `why` is its origin in `explain`.
void add_read_only(HostFacts& host, ResolvedPath where, std::string why = {});

// The paths given to these are free of links.
bool is_system_path(const HostFacts& host, std::string_view path);
bool is_shown_by_default(const HostFacts& host, std::string_view path);  // so far
bool is_writable_place(const HostFacts& host, std::string_view path);    // the project, or once
bool has_writable_link(const HostFacts& host, const ResolvedPath& where);

// Enough of a regular file for its magic number or its "#!" line.
std::string start_of_file(const std::string& path);

}  // namespace corral::host
