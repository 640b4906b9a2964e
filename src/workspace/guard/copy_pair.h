#pragma once

// A guarded file or folder of the host's, and the private copy that the command has in its place.
// The host's changes go to the copy. The command's go to the host if they are approved, and are
// held otherwise.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "workspace/guard/state.h"

namespace corral::workspace {

class CopyPair {
 public:
  static constexpr std::size_t kMaxFiles = 5000;
  static constexpr std::size_t kMaxBytes = 32 << 20;

  enum class Kind : std::uint8_t { Files, GitConfig, Reflog };

  struct Side {
    Fd folder;
    std::string name;

    [[nodiscard]] std::string below(const std::string& inner) const {
      return inner.empty() ? name : name + "/" + inner;
    }
  };

  struct Setup {
    std::string path;  // on the host
    Kind kind = Kind::Files;
    Side host;
    Side copy;
    bool is_mounted = true;  // then the host's file must not be replaced
    bool hides_credentials = false;
    std::string reason;  // if the author of its first change is unknown, why that is held
  };

  CopyPair(GuardState& state, Setup setup);

  // Makes the copy. False if the host's is too large, or cannot be read.
  bool fill();
  // In place of that, where the copy has been made from a file that was taken off the host. If
  // it is another inode than that file, `original` is followed while somebody may be writing it.
  void adopt(Fd original = {}, FileBody copied = {});
  // Has the next sync() take what the host has for its change to this earlier version.
  void note_hosts_change(std::optional<FileBody> earlier) {
    entries_[""].host = {std::move(earlier)};
  }

  // Has the next sync() take back in the copy what the user has discarded. `corral apply` drops a
  // held file too, but replaces the host's first, so this comes before any look at that. True if
  // the whole file is among them.
  bool note_discards();

  void sync(bool is_last = false);
  void discard_held();
  void move_to(std::string path);
  // Calls `replace` unless a write would be lost by that: one that is going on, or that came after
  // the last sync(). False if it did not, or if `replace` says so.
  bool replace_hosts_file(const std::function<bool()>& replace);
  // Raises an event on the copy, so that a program that watches the file looks at its path again.
  void tell_copys_watchers() const;
  // Whether its changes on the host can only be the host's.
  void set_vouching(bool vouches) { vouches_ = vouches; }
  // The host's file has been without its cover, and the command may have kept it open.
  void note_exposure() { was_exposed_ = true; }

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] bool vouches() const { return vouches_; }
  [[nodiscard]] bool is_in_git_folder() const { return is_in_git_folder_; }
  [[nodiscard]] bool has_told() const { return has_told_; }
  [[nodiscard]] bool holds() const;
  [[nodiscard]] bool differs() const;
  [[nodiscard]] bool needs_another_look() const;  // though nothing changes

 private:
  struct Version {
    std::optional<FileBody> body;
    FileStamp stamp;
    bool is_settled = false;  // a later write would change the stamp
    bool is_odd = false;      // a special file, or too large
    int error = 0;            // if the last look failed, and this is what the one before it found
  };

  struct Entry {
    Version host;
    Version copy;
    std::optional<HeldFile> held;
    bool is_undecided = false;
    bool is_discarded = false;
    bool is_from_run = false;  // the host got it from the command
    FileMoment copy_changed = 0;
    std::optional<FileBody> taken_away;  // the host's version, which the command removed or emptied

    [[nodiscard]] bool is_open() const {
      return is_undecided || host.error != 0 || copy.error != 0;
    }
  };

  using Listing = std::map<std::string, struct stat>;
  using HostChanges = std::map<std::string, std::optional<FileBody>>;  // with what the host had

  [[nodiscard]] std::string path_of(const std::string& name) const;
  [[nodiscard]] FileBody as_shown(FileBody body) const;
  [[nodiscard]] std::optional<Listing> list(const Side& side, bool is_copy) const;
  bool list_into(const Side& side, const std::string& name, bool is_copy, Listing& all) const;
  static bool refresh(const Side& side, const std::string& name, const Listing& all,
                      Version& version);
  void follow_original();
  void attempt(bool is_last, const std::function<void()>& step);
  HostChanges refresh_entries(const Listing& host, const Listing& copy, bool is_last);

  void put_in_copy(const std::string& name, Entry& entry, const std::optional<FileBody>& body);
  void put_on_host(const std::string& name, Entry& entry, const std::optional<FileBody>& body);
  [[nodiscard]] std::optional<FileBody> merge_edits(const std::optional<FileBody>& base,
                                                    const std::optional<FileBody>& hosts,
                                                    const FileBody& commands) const;
  std::optional<FileBody> merge_latest(const std::string& name, Entry& entry,
                                       const std::optional<FileBody>& base,
                                       const std::optional<FileBody>& hosts);
  void take_hosts_change(const std::string& name, Entry& entry, const std::optional<FileBody>& was);
  void decide(const std::string& name, Entry& entry, bool is_last);
  void decide_config(Entry& entry);
  Approvals::Answer judge_file(const std::string& name, const Entry& entry, bool takes_away);
  bool decide_file(const std::string& name, Entry& entry, bool is_emptied, bool is_last);
  bool bring_back_nearest(const std::string& name, Entry& entry, bool is_last);
  void sync_reflog(Entry& entry, const std::string& host_was, const std::string& copy_was);
  void hold(const std::string& name, Entry& entry, Suspect suspect, const FileBody& body);
  void take_back_if_discarded(const std::string& name, Entry& entry,
                              const std::optional<FileBody>& hosts);
  void release_held(Entry& entry);
  void pass_on_event(const std::string& name, const Version& copy, const FileStamp& earlier,
                     bool has_changed) const;
  void repeat_event_if_due();
  void tell_if_due();

  GuardState& state_;
  Setup setup_;
  std::map<std::string, Entry> entries_;  // from the top, which is ""
  bool is_in_git_folder_;
  bool vouches_ = false;
  bool has_told_;
  bool awaits_writer_ = false;
  bool was_exposed_ = false;
  Fd original_;
  FileStamp original_stamp_;
  FileBody copied_;  // of the original
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::steady_clock::time_point> second_event_;
};

// Makes `copy` of a file that is about to be taken off the host. Where it can, it is the same
// inode, so that the command loses no write that it has yet to make.
void copy_for_sandbox(const FilePlace& file, const FileBody& body, const CopyPair::Side& copy,
                      GuardFolder& folder);

// The file that was taken off, if the copy is not that very one.
Fd open_unless_copied(const FilePlace& taken, const CopyPair::Side& copy);

}  // namespace corral::workspace
