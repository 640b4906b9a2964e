#pragma once

// The files that the kernel has asked the file server about. Each is kept as a name in a folder and
// found afresh from the top, so that a cover which comes later counts.

#include <linux/fuse.h>
#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/fd.h"

namespace corral::sandbox {

// All of it throws SystemError.
class FileNodes {
 public:
  using Id = std::uint64_t;
  using Name = std::pair<Id, std::string>;

  static constexpr std::size_t kMostOwners = 1'000'000;  // then a chown fails with ENOSPC
  static constexpr std::size_t kMostWatches = 16'384;    // further folders raise no events

  struct Owner {
    std::uint32_t user = 0;
    std::uint32_t group = 0;
  };

  struct Place {
    Fd folder;
    std::string name;
  };

  FileNodes();

  [[nodiscard]] Place place_of(Id node) const;
  [[nodiscard]] Place place_of(const Name& name) const;

  // Counts one more use of the node by the kernel. `maker` is given for a file that is new.
  fuse_entry_out look_up(const Name& name, const Owner* maker = nullptr);
  void forget(Id node, std::uint64_t uses);
  void note_removal(const Name& name);
  void note_rename(const Name& from, const Name& to, bool is_exchange);

  // On the host every file stays the user's. The owners that containers give are only shown.
  [[nodiscard]] fuse_attr_out attributes(Id node) const;
  void set_owner(Id node, Owner owner);

  // An open file is found by its descriptor, as it may have lost its name.
  int keep_open(Id node, Fd file);
  void close(Id node, int file);
  [[nodiscard]] int any_open(Id node) const;  // or -1

  // What others have changed, by path. A change that a container asked for is noted first.
  [[nodiscard]] int changes_fd() const { return changes_.get(); }
  void note_own_change(const Name& name) { own_changes_.insert(name); }
  void note_own_change(Id node) { note_own_change(at(node).name); }
  std::set<std::string> take_changes(bool is_readable);

 private:
  using Identity = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t, std::int64_t, unsigned>;

  struct Node {
    Name name;  // with folder 0 once it has none
    Identity identity;
    bool is_folder = false;
    std::uint64_t uses = 0;
    std::map<int, Fd> open;
    int watch = -1;
  };

  static Identity identity_in(const struct statx& file);
  [[nodiscard]] const Node& at(Id node) const;
  [[nodiscard]] std::string path_of(Id node) const;
  [[nodiscard]] struct statx status_of(Id node) const;
  [[nodiscard]] fuse_attr shown(const struct statx& file) const;
  void watch(Id node, const Place& place);

  std::map<Id, Node> nodes_;
  std::map<Name, Id> named_;
  Id next_ = FUSE_ROOT_ID + 1;
  std::map<Identity, Owner> owners_;
  Fd changes_;
  std::map<int, Id> watches_;
  std::set<Name> own_changes_;
};

}  // namespace corral::sandbox
