#pragma once

// Walks over what everyone may read of the host's system folders. No link is followed.

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/digest.h"

namespace corral::sandbox {

struct HostEntry {
  int folder;  // the one that holds it
  const std::string& name;
  const std::string& path;  // absolute
  const struct stat& status;
};

enum class HostEntries { Folders, All };
inline constexpr int kWholeDepth = 64;

// SessionServer a folder before what it holds, in the order of names, and enters it if told so.
void walk_host(const std::string& top, HostEntries wanted, int depth,
               const std::function<bool(const HostEntry&)>& visit);

// Makes the entry at its own path under `destination`, as the user's. Its folder must be there.
void copy_entry(const HostEntry& entry, int destination);

// Tells one state of the host from another. It is no defence: the host is trusted.
class HostStamp {
 public:
  void add(std::string_view text);
  void add(std::string_view path, const struct stat& status);
  void add_file(const std::string& path);
  [[nodiscard]] std::string text() const;

 private:
  std::uint64_t hash_ = kDigestStart;
};

}  // namespace corral::sandbox
