#pragma once

// The store of images that all projects share, and what a plan needs to know of one of them.
//
//   images.v1/sha256-DIGEST/root          its files
//                          /environment   NAME=VALUE, each ended by a NUL
//                          /glibc         the minor version of its glibc, or 0
//   images.v1/names/KEY                   the digest that a source last led to, and that source
//   images.v1/draft-*                     a fetch, under way while it is locked

#include <string>
#include <string_view>
#include <vector>

#include "base/resolved_path.h"
#include "host/locations.h"

namespace corral::policy {
struct Policy;
}  // namespace corral::policy

namespace corral::host {

struct HostFacts;

inline constexpr const char* kImagesFolder = "images.v1";
inline constexpr const char* kHostFolderInImage = "/run/corral/host";

struct ImageFacts {
  struct Entry {
    std::string path;  // in the sandbox
    FileKind kind = FileKind::Folder;
    std::string source;  // a link's target, or where the host has it
  };

  std::string root;
  std::vector<Entry> top;
  std::vector<Entry> from_host;    // the agent, and a C library for it if the image has none
  std::vector<std::string> agent;  // the words that start the host's agent, if it has one
  bool loads_git_help = false;     // its C library will do for corral's preloaded libraries
  bool loads_sudo = false;
};

bool is_image_digest(std::string_view text);  // "sha256:" and 64 digits
std::string image_folder(const Locations& locations, std::string_view digest);

// The highest N of the GLIBC_2.N that a program or library names, or 0.
int newest_glibc_named_in(std::string_view bytes);

// Puts the stored image in the place of the host's system: its accounts, shell and programs.
void survey_image(const policy::Policy& policy, bool runs_own_program, HostFacts& host);

}  // namespace corral::host
