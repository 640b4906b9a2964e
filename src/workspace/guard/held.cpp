#include "workspace/guard/held.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "workspace/guard/approvals.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/moved_held.h"
#include "workspace/guard/run_folder.h"
#include "workspace/stored.h"

namespace corral::workspace {
namespace {

constexpr const char* kHeldFolder = "held";
constexpr std::string_view kNoteFormat = "corral held file 1";
constexpr std::string_view kNoteSuffix = ".note";

std::string stem_of(const std::string& note) {
  return note.substr(0, note.size() - kNoteSuffix.size());
}

std::string stored_path(const std::string& note) {
  return stem_of(note) + ".file";
}

// git runs no hook with this ending.
std::string path_beside(const std::string& path, const std::string& note) {
  return fmt::format("{}/corral-held-{}.sample", parent_of(path), name_of(stem_of(note)));
}

// Returns false, with errno as it was.
bool remove_after_failure(const std::string& path) {
  const int code = errno;
  unlink(path.c_str());
  errno = code;
  return false;
}

bool copy_to_record(const std::optional<FileBody>& body, const std::string& to, bool syncs) {
  if (!body) return false;
  if (S_ISLNK(body->mode)) return symlink(body->bytes.c_str(), to.c_str()) == 0;
  const Fd copy(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (copy && write_all(copy.get(), body->bytes) && fchmod(copy.get(), body->mode & 0777) == 0 &&
      (!syncs || fsync(copy.get()) == 0)) {
    return true;
  }
  return remove_after_failure(to);
}

bool put_replacement(const FilePlace& place, const Suspect& suspect) {
  try {
    if (suspect.replacement) place.write(*suspect.replacement);
    return suspect.replacement.has_value();
  } catch (const SystemError&) {
    return false;  // as on a full disk: no file is safer than the suspect
  }
}

// It is linked and then replaced, so that neither git nor a kill finds the path missing.
bool move_to_record(const FilePlace& place, const Suspect& suspect, const std::string& stored) {
  const int folder = place.folder.get();
  const char* name = place.name.c_str();
  const bool is_linked =
      suspect.replacement && linkat(folder, name, AT_FDCWD, stored.c_str(), 0) == 0;
  if (!is_linked && renameat(folder, name, AT_FDCWD, stored.c_str()) == 0) return true;
  if (!is_linked && !copy_to_record(place.read(kMaxHeldBytes), stored, true)) return false;
  if (put_replacement(place, suspect) || unlinkat(folder, name, 0) == 0) return true;
  unlink(stored.c_str());
  return false;
}

// On a full disk there may be room only now that the suspect has gone, or not even now.
HeldFile fill_place(const FilePlace& place, const Suspect& suspect, HeldFile file) {
  if (!suspect.replacement || place.status() || put_replacement(place, suspect)) return file;
  file.left.reset();
  file.reason += "; the earlier one could not be put back";
  return file;
}

std::optional<HeldFile> read_note(const std::string& project_state, const std::string& note) {
  const std::string bytes = read_file(note, kMaxHeldBytes).value_or("");
  FieldReader fields(bytes, kNoteFormat);
  HeldFile file{fields.text(),     fields.text(), fields.text(),
                stored_path(note), project_state, note};
  const bool has_left = fields.number() != 0;
  file.left = fields.text();
  if (!has_left) file.left.reset();
  file.settings = fields.text();
  file.is_removal = fields.has_more() && fields.number() != 0;
  if (!fields.is_sound() && has_entry(file.stored)) {
    report_damage(Error(note + " is damaged, so the place of a held file is not known",
                        {{"the file is", file.stored}, {"to remove it", "corral clean --held"}}));
  }
  if (!fields.is_sound()) return std::nullopt;
  if (has_entry(file.stored)) return file;
  file.stored = path_beside(file.path, note);
  if (FilePlace(file.stored).status()) return file;
  return std::nullopt;  // the note comes first, and corral was killed before the move
}

bool write_held_note(const HeldFile& file) {
  FieldWriter fields(kNoteFormat);
  fields.text(file.path).text(file.reason).text(file.run);
  fields.number(file.left ? 1 : 0).text(file.left.value_or("")).text(file.settings);
  if (file.is_removal) fields.number(1);
  const std::string folder(parent_of(file.note));
  mkdir(std::string(parent_of(folder)).c_str(), 0700);
  mkdir(folder.c_str(), 0700);
  const Fd note(open(file.note.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!note || write_all(note.get(), fields.bytes())) return static_cast<bool>(note);
  return remove_after_failure(file.note);
}

}  // namespace

// The state folder may lie behind the user's own links.
FilePlace place_of_stored(const HeldFile& file) {
  FilePlace place(file.stored);
  if (file.stored != stored_path(file.note)) return place;
  place.folder = make_folders(std::string(parent_of(file.stored)));
  return place;
}

bool is_guards_link(const HeldFile& file, const std::optional<FileBody>& body) {
  if (!body || !S_ISLNK(body->mode)) return false;
  const std::string state = resolve(std::string(parent_of(parent_of(file.project_state)))).path;
  return parent_of(body->bytes) == plan::GuardSpec{.state = state}.links_folder();
}

bool is_still_there(const Suspect& suspect) {
  const auto status = FilePlace(suspect.path).status();
  return status && status->st_ino == suspect.file.stamp.inode;
}

HeldFile Holder::write_note(const Suspect& suspect) {
  HeldFile file{.path = suspect.path,
                .reason = suspect.reason,
                .run = run_.id(),
                .project_state = run_.project_state,
                .settings = suspect.settings,
                .is_removal = suspect.is_removal};
  if (suspect.replacement) file.left = suspect.replacement->bytes;
  do {
    file.note = fmt::format("{}/{}/{}-{:07}{}", run_.project_state, kHeldFolder, run_.name,
                            ++number_, kNoteSuffix);
  } while (!write_held_note(file) && errno == EEXIST);
  file.stored = stored_path(file.note);
  return file;
}

HeldFile Holder::hold_copy(const Suspect& suspect, const FileBody& body) {
  HeldFile file = write_note(suspect);
  const int notes_error = errno;
  if (!has_entry(file.note))
    throw SystemError("keep the run's version of " + suspect.path, notes_error);
  if (!copy_to_record(body, file.stored, false)) {
    remove_after_failure(file.note);
    throw_errno("keep the run's version of", suspect.path);
  }
  return held_[file.note] = file;
}

HeldFile Holder::keep_as_taken(HeldFile file) {
  const std::string folder = run_.taken_folder();
  const std::string taken = fmt::format("{}/{}-{:.200}", folder, ++taken_, name_of(file.path));
  mkdir(folder.c_str(), 0700);
  if (copy_to_record(read_held(file), taken, false)) file.taken = taken;
  return file;
}

void Holder::discard(const HeldFile& file) {
  discard_held(file);
  held_.erase(file.note);
}

bool Holder::forget_settled() {
  const auto is_settled = [](const auto& it) {
    return it.second.stored == stored_path(it.first) && is_settled_by_user(it.second);
  };
  return std::erase_if(held_, is_settled) > 0;
}

void Holder::move(const FolderMove& move, const std::string& project_state) {
  for (auto& [note, file] : held_) move_held(file, move, project_state);
}

void move_held(HeldFile& file, const FolderMove& move, const std::string& project_state) {
  HeldFile moved = file;
  move.apply(moved.path);
  moved.project_state = project_state;
  moved.note = join_path(join_path(project_state, kHeldFolder), name_of(file.note));
  const bool lies_beside = file.stored != stored_path(file.note);
  moved.stored = lies_beside ? path_beside(moved.path, moved.note) : stored_path(moved.note);
  if (!write_held_note(moved)) return;
  if (!lies_beside && rename(file.stored.c_str(), moved.stored.c_str()) < 0) {
    unlink(moved.note.c_str());
    return;
  }
  unlink(file.note.c_str());
  file = std::move(moved);
}

std::vector<HeldFile> Holder::still_held() const {
  std::vector<HeldFile> files;
  for (const auto& [note, file] : held_) {
    if (has_entry(file.stored)) files.push_back(file);
  }
  std::ranges::stable_sort(files, {}, &HeldFile::path);
  return files;
}

std::optional<HeldFile> Holder::hold(const Suspect& suspect) {
  const FilePlace place(suspect.path);
  if (!place.status()) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
    throw_errno("hold", suspect.path);
  }
  HeldFile file = write_note(suspect);
  const std::string note = file.note;
  if (access(note.c_str(), F_OK) == 0 && move_to_record(place, suspect, file.stored)) {
    return held_[note] = fill_place(place, suspect, std::move(file));
  }

  file.stored = path_beside(suspect.path, note);
  const std::string name(name_of(file.stored));
  if (renameat(place.folder.get(), place.name.c_str(), place.folder.get(), name.c_str()) == 0) {
    return held_[note] = fill_place(place, suspect, std::move(file));
  }
  const int code = errno;
  unlink(note.c_str());
  if (code == ENOENT) return std::nullopt;
  throw SystemError("hold " + suspect.path, code);
}

std::vector<HeldFile> list_held(const std::string& project_state) {
  const std::string folder = join_path(project_state, kHeldFolder);
  std::vector<HeldFile> files;
  for (const auto& entry : entries_of(AT_FDCWD, folder)) {
    if (!entry.name.ends_with(kNoteSuffix)) continue;
    if (auto file = read_note(project_state, join_path(folder, entry.name))) {
      files.push_back(std::move(*file));
    }
  }
  std::ranges::sort(files, {}, &HeldFile::note);
  return files;
}

bool is_settled_by_user(const HeldFile& file) {
  return access(file.note.c_str(), F_OK) < 0 && errno == ENOENT;
}

bool is_of_a_live_run(const HeldFile& file) {
  const std::string_view name = name_of(file.note);
  return record::StoredRun{file.project_state, std::string(name.substr(0, name.rfind('-')))}
      .is_live();
}

std::optional<FileBody> read_held(const HeldFile& file) {
  return place_of_stored(file).read(kMaxHeldBytes);
}

std::optional<FileBody> read_hosts_version(const HeldFile& file) {
  std::optional<FileBody> there = FilePlace(file.path).read(kMaxHeldBytes);
  return is_guards_link(file, there) ? FilePlace(there->bytes).read(kMaxHeldBytes) : there;
}

void discard_held(const HeldFile& file) {
  const FilePlace place = place_of_stored(file);
  if (place.folder) remove_tree(place.folder.get(), place.name);
  unlink(file.note.c_str());
}

void clean_held(const std::string& project_state, bool discard) {
  KnownFiles::remove_stored(project_state);
  unlink(join_path(project_state, kDisplacedName).c_str());
  if (const std::string guard = join_path(project_state, kGuardStateName);
      entries_of(AT_FDCWD, guard).size() <= 1) {
    rmdir(join_path(guard, "links").c_str());
    rmdir(guard.c_str());
  }
  const std::vector<HeldFile> files = list_held(project_state);
  if (discard) {
    std::ranges::for_each(files, discard_held);
    const Fd project(open(project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (project) remove_tree(project.get(), kHeldFolder);  // with those whose notes are damaged
  }
  rmdir(join_path(project_state, kHeldFolder).c_str());
  if (discard || files.empty()) {
    unlink(join_path(project_state, kHeldOwnerName).c_str());
    return;
  }
  report(Error(
      fmt::format("kept {}, such as {}", count_of(files.size(), "held file"), files.back().path),
      {{"to restore it", "corral apply " + shell_quote(files.back().path)},
       {"to remove them", "corral clean --held"}}));
}

}  // namespace corral::workspace
