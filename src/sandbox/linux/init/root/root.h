#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// Readable by its mode and its mount, and named in no Landlock rule.
inline constexpr const char* kLandlockCanary = "/dev/.corral/canary";
inline constexpr const char* kTemporaryStore = "/dev/.corral/temporary";

// An empty folder for plan/grant.h, from the root.
inline std::string spare_folder(std::size_t number) {
  return "dev/.corral/spare-" + std::to_string(number);
}

// The sandbox's file tree, in init. Each mount is found from the descriptor of the one around it,
// never from the top, so a rename by another sandbox cannot lead a cover astray.
class Root {
 public:
  // Where a mount lies: `path` is relative to `folder`, which is -1 while that is absent.
  struct Position {
    int folder = -1;
    std::string path;
  };

  // Builds the tree over the folder `site`: at launch, beside the host's.
  Root(const plan::LaunchSpec& spec, std::vector<Fd> sources, const std::string& site = "/");

  // Makes it the root, and lets go of the host's.
  void enter() const;

  [[nodiscard]] int top() const { return top_.get(); }
  [[nodiscard]] int mounted(std::size_t index) const { return nodes_[index].mount.get(); }
  [[nodiscard]] Position position(std::size_t index) const;
  [[nodiscard]] bool can_be_replaced(std::size_t index) const;
  [[nodiscard]] std::size_t end_of_subtree(std::size_t index) const { return nodes_[index].end; }

  // The kernel drops a mount when the host replaces the file beneath it. This puts a cover back.
  void restore(std::size_t index);

  // Covers a file that the plan did not know of, or gives a planned one another text. False if
  // nothing is at its path.
  bool cover_late(const plan::Mount& mount);

  // Moves a mount onto a cover, whose place it takes.
  void move_onto(std::size_t index, Fd mount);

 private:
  struct Node {
    std::optional<std::size_t> parent;
    std::size_t end = 0;      // the first mount that is not within this one
    bool is_private = false;  // the host has no part in it, so mount points may be made
    Fd mount;
    std::optional<std::uint64_t> mount_id;
  };

  void arrange();
  void make_cover_sources(const std::string& site);
  void close_folders_above_project() const;
  void place(std::size_t index, Fd source);
  void place_in_top(std::size_t index, Fd source);
  [[nodiscard]] bool lies_in_top(std::size_t index) const;
  [[nodiscard]] bool lies_in_private(std::size_t index) const;
  [[nodiscard]] bool is_there_in_overlay(std::size_t index) const;
  [[nodiscard]] Fd find_target(std::size_t index) const;
  Fd make_tree(std::size_t index, int target);
  Fd make_cover(plan::Mount::Kind kind, int target, const std::string& path) const;
  Fd make_late_text(const plan::Mount& mount, int target);
  Fd make_source_folder(int store, std::size_t index, mode_t mode) const;
  bool attach_at(std::size_t index, Fd tree, int target);

  const plan::LaunchSpec& spec_;
  std::vector<Node> nodes_;
  Fd top_;
  Fd cover_sources_;   // what covers and generated files are mounted from
  Fd writable_texts_;  // the same folder in a detached mount, if the project has masked files
  Fd temporary_;
  std::size_t late_texts_ = 0;
  std::map<std::string, std::string> late_names_;  // in the temporary store, by the masked path
};

}  // namespace corral::sandbox
