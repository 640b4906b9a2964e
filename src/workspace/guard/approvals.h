#pragma once

// Which content may be on the host with no question, whoever put it there.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "workspace/guard/history.h"
#include "workspace/guard/known.h"

namespace corral::workspace {

class Approvals {
 public:
  enum class Answer : std::uint8_t { Yes, No, NotYet };

  Approvals(const host::Locations& locations, KnownFiles& known, History& history)
      : locations_(locations), known_(known), history_(history) {}

  // `before` is the host's version.
  Answer judge(const std::string& path, const std::optional<FileBody>& before,
               const FileBody& after);

  // Changes `now` to what the host should have while `edited` is held: the version that the edit
  // was made to. The run may have switched branches just before it. False if git has yet to answer.
  bool bring_back_nearest(const std::string& path, std::optional<FileBody>& now,
                          const FileBody& edited, bool waits);

  // The host's version is now this, or nothing. What it replaces may come back, as from a stash.
  // `guarded_path` is the name that makes it guarded, if that is a link to it.
  void accept(const std::string& path, std::optional<KnownFile> file,
              const std::string& guarded_path = "");

  // The host has made this change itself, so what it took out no longer counts, unless it has only
  // gone back to a commit's version, as `git stash` does.
  void accept_from_host(const std::string& path, KnownFile file);

  // Where another run is live, what looks like the host's change may be that run's checkout. The
  // version that it replaces is then still the user's.
  void keep_approved(const std::string& path, const std::optional<FileBody>& earlier);

  void note_displaced(const std::string& path, const KnownFile& earlier);
  void save();

 private:
  struct Displaced {
    std::string path;
    FileBody body;
    bool is_by_this_run = false;  // and the host has not written the file since
  };

  struct HostsChange {
    FileBody before;
    std::string after;
  };

  std::deque<Displaced>& displaced();
  std::optional<std::vector<FileBody>> checked_out(const std::string& path,
                                                   const std::optional<FileBody>& now, bool waits);

  const host::Locations& locations_;
  KnownFiles& known_;
  History& history_;
  std::optional<std::deque<Displaced>> displaced_;    // read when first needed
  std::map<std::string, HostsChange> hosts_changes_;  // the last one of each file
  bool is_saved_ = true;
};

inline constexpr const char* kDisplacedName = "displaced.v1";  // in the project's state folder

}  // namespace corral::workspace
