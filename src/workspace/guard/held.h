#pragma once

// Guarded files that were taken out of the host's way. They lie in a project's state folder, and
// outlast the pruning of their run's record:
//
//   held/TIME-ID-NUMBER.note   where it was, and why it is held
//   held/TIME-ID-NUMBER.file   the file itself, which may be a link or a special file

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/store.h"
#include "workspace/guard/file_state.h"

namespace corral {

// A file that is to be held.
struct Suspect {
  std::string path;  // absolute
  std::string reason;
  std::optional<FileBody> replacement;  // left in its place
  std::string settings;                 // of a git config: those that the replacement lacks
  bool concerns_git = false;
};

struct HeldFile {
  std::string path;  // absolute
  std::string reason;
  std::string run;     // its id
  std::string stored;  // where it lies now
  std::string project_state;
  std::string note;                 // the path of its note
  std::optional<std::string> left;  // what was put in its place
  std::string settings;
};

// Moves files into one run's record.
class Holder {
 public:
  explicit Holder(StoredRun run) : run_(std::move(run)) {}

  // Nothing if the file has gone. Where the record cannot take it, it is renamed where it lies.
  std::optional<HeldFile> hold(const Suspect& suspect);

 private:
  std::string write_note(const Suspect& suspect);

  StoredRun run_;
  std::size_t number_ = 0;
};

// Of all the project's runs, oldest first.
std::vector<HeldFile> list_held(const std::string& project_state);

// Nothing if it is a folder, a special file, or over 64 MB.
std::optional<FileBody> read_held(const HeldFile& file);

// Throws, and changes nothing, if something else is in its place. It follows no link.
void restore_held(const HeldFile& file);

// Restores what a run, or with no id any run, holds at an absolute path or under it, and says so.
// Of several versions of a file it takes the last. Returns how many it restored.
std::size_t restore_held_under(const std::string& project_state, std::string_view run,
                               const std::string& path);

void discard_held(const HeldFile& file);

// For `corral clean`. It forgets the known files, and says so if it leaves any that are held.
void clean_held(const std::string& project_state, bool discard);

}  // namespace corral
