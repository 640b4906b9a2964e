#pragma once

// Changes to guarded files that wait for the user. They lie in a project's state folder, and
// outlast the pruning of their run's record:
//
//   held/TIME-ID-NUMBER.note   where it was, and why it is held
//   held/TIME-ID-NUMBER.file   the file itself, which may be a link or a special file

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/store.h"
#include "workspace/guard/known.h"

namespace corral::workspace {

inline constexpr std::size_t kMaxHeldBytes = 64 << 20;  // to read, or to move to another disk

// A file that is to be held.
struct Suspect {
  std::string path;  // absolute
  std::string reason;
  std::optional<FileBody> replacement;  // left in its place
  std::string settings;                 // of a git config: those that the replacement lacks
  bool is_removal = false;

  // What the classifier found out.
  Candidate::Kind kind = Candidate::Kind::Plain;
  std::string guarded_path;  // before links were followed
  KnownFile file;
  FileMoment changed = 0;  // when it came to be there, or 0
  std::string diversion;   // the name that it leads to, if it is one of the guard's own links
  std::string origin;      // as a Candidate's
};

// Whether its path still has the file that the classifier saw.
bool is_still_there(const Suspect& suspect);

struct HeldFile {
  std::string path;  // absolute
  std::string reason;
  std::string run;     // its id
  std::string stored;  // where it lies now
  std::string project_state;
  std::string note;                 // the path of its note
  std::optional<std::string> left;  // what was put in its place
  std::string settings;
  bool is_removal = false;  // the run removed it, and the host still has it
  std::string taken;        // only from Holder::keep_as_taken(): where that has put it
};

// Keeps one run's held files.
class Holder {
 public:
  explicit Holder(record::StoredRun run) : run_(std::move(run)) {}

  // Moves it off the host. Nothing if the file has gone. Where the record cannot take it, it is
  // renamed where it lies.
  std::optional<HeldFile> hold(const Suspect& suspect);

  // For a version that the host does not have. Throws if there is no room for it.
  HeldFile hold_copy(const Suspect& suspect, const FileBody& body);

  // Keeps this version with the run's record too, whatever the command does to the file later.
  [[nodiscard]] HeldFile keep_as_taken(HeldFile file);

  void discard(const HeldFile& file);
  // Those that the user has applied or discarded. False if there are none.
  bool forget_settled();

  void move(const FolderMove& move, const std::string& project_state);

  [[nodiscard]] std::size_t count() const { return held_.size(); }
  [[nodiscard]] std::vector<HeldFile> still_held() const;

 private:
  HeldFile write_note(const Suspect& suspect);

  record::StoredRun run_;
  std::size_t number_ = 0;
  std::size_t taken_ = 0;
  std::map<std::string, HeldFile> held_;  // by note
};

// To the state folder of the project under its new name. If that fails, it stays as it is.
void move_held(HeldFile& file, const FolderMove& move, const std::string& project_state);

// Of all the project's runs, oldest first.
std::vector<HeldFile> list_held(const std::string& project_state);

bool is_settled_by_user(const HeldFile& file);  // applied or discarded
bool is_of_a_live_run(const HeldFile& file);

FilePlace place_of_stored(const HeldFile& file);

// Whether `body`, found at the file's path, is a link that some run's guard has made.
bool is_guards_link(const HeldFile& file, const std::optional<FileBody>& body);

// Nothing if it is a folder, a special file, or over 64 MB.
std::optional<FileBody> read_held(const HeldFile& file);

// What the host has in its place. Behind one of a live run's links, that is the host's own version.
std::optional<FileBody> read_hosts_version(const HeldFile& file);

void discard_held(const HeldFile& file);

// For `corral clean`. It forgets the known files, and says so if it leaves any that are held.
void clean_held(const std::string& project_state, bool discard);

}  // namespace corral::workspace
