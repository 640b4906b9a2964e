#include "workspace/guard/held.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "record/remove_tree.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/known.h"
#include "workspace/stored.h"

namespace corral {
namespace {

constexpr const char* kHeldFolder = "held";
constexpr std::string_view kNoteFormat = "corral held file 1";
constexpr std::string_view kNoteSuffix = ".note";
constexpr std::size_t kMaxCopiedBytes = 64 << 20;  // to or from another file system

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

bool copy_to_record(const FilePlace& from, const std::string& to) {
  const auto body = from.read(kMaxCopiedBytes);
  if (!body) return false;
  if (S_ISLNK(body->mode)) return symlink(body->bytes.c_str(), to.c_str()) == 0;
  const Fd copy(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (copy && write_all(copy.get(), body->bytes) && fchmod(copy.get(), body->mode & 0777) == 0 &&
      fsync(copy.get()) == 0) {
    return true;
  }
  unlink(to.c_str());
  return false;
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
  if (!is_linked && !copy_to_record(place, stored)) return false;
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
  const std::string bytes = read_file(note, kMaxCopiedBytes).value_or("");
  FieldReader fields(bytes, kNoteFormat);
  HeldFile file{fields.text(),     fields.text(), fields.text(),
                stored_path(note), project_state, note};
  const bool has_left = fields.number() != 0;
  file.left = fields.text();
  if (!has_left) file.left.reset();
  file.settings = fields.text();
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

// The state folder may lie behind the user's own links.
FilePlace place_of_stored(const HeldFile& file) {
  FilePlace place(file.stored);
  if (file.stored != stored_path(file.note)) return place;
  place.folder = make_folders(std::string(parent_of(file.stored)));
  return place;
}

void make_missing_folders(const std::string& path) {
  const FilePlace place(path);
  if (place.open_error == ENOENT) {
    make_missing_folders(std::string(parent_of(path)));
    return make_missing_folders(path);
  }
  if (place.status() || errno != ENOENT) return;
  struct stat around {};
  check(fstat(place.folder.get(), &around), "create", path);
  check(mkdirat(place.folder.get(), place.name.c_str(), 0777), "create", path);
  if (geteuid() != 0) return;
  std::ignore = fchownat(place.folder.get(), place.name.c_str(), around.st_uid, around.st_gid,
                         AT_SYMLINK_NOFOLLOW);
}

void move_back(const HeldFile& file, const FilePlace& place) {
  const FilePlace from = place_of_stored(file);
  if (renameat(from.folder.get(), from.name.c_str(), place.folder.get(), place.name.c_str()) == 0) {
    return;
  }
  const auto body = errno == EXDEV ? from.read(kMaxCopiedBytes) : std::nullopt;
  if (!body) throw_errno("restore", file.path);
  place.write(*body);
}

// Before the file is back, or a run that is still live would hold it again on sight.
void note_as_kept(const HeldFile& file, std::optional<FileBody> body) {
  constexpr FileMoment kNever = std::numeric_limits<FileMoment>::max();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  KnownFiles known(file.project_state, kNever);
  known.remember(file.path, {.role = std::string(name_of(file.path)),
                             .stamp = {.changed = static_cast<FileMoment>(now.count())},
                             .body = std::move(body),
                             .is_git_config = !file.settings.empty(),
                             .was_kept = true});
  known.save(kNever);
}

}  // namespace

std::string Holder::write_note(const Suspect& suspect) {
  FieldWriter fields(kNoteFormat);
  fields.text(suspect.path).text(suspect.reason).text(run_.id());
  fields.number(suspect.replacement ? 1 : 0);
  fields.text(suspect.replacement ? suspect.replacement->bytes : "").text(suspect.settings);
  const std::string folder = join_path(run_.project_state, kHeldFolder);
  mkdir(run_.project_state.c_str(), 0700);
  mkdir(folder.c_str(), 0700);
  while (true) {
    std::string note = fmt::format("{}/{}-{:07}{}", folder, run_.name, ++number_, kNoteSuffix);
    const Fd file(open(note.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file && errno == EEXIST) continue;
    if (file && !write_all(file.get(), fields.bytes())) unlink(note.c_str());
    return note;
  }
}

std::optional<HeldFile> Holder::hold(const Suspect& suspect) {
  const FilePlace place(suspect.path);
  if (!place.status()) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
    throw_errno("hold", suspect.path);
  }
  const std::string note = write_note(suspect);
  HeldFile file{suspect.path,      suspect.reason,     run_.id(),
                stored_path(note), run_.project_state, note};
  if (suspect.replacement) file.left = suspect.replacement->bytes;
  file.settings = suspect.settings;
  if (access(note.c_str(), F_OK) == 0 && move_to_record(place, suspect, file.stored)) {
    return fill_place(place, suspect, std::move(file));
  }

  file.stored = path_beside(suspect.path, note);
  const std::string name(name_of(file.stored));
  if (renameat(place.folder.get(), place.name.c_str(), place.folder.get(), name.c_str()) == 0) {
    return fill_place(place, suspect, std::move(file));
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

std::optional<FileBody> read_held(const HeldFile& file) {
  return place_of_stored(file).read(kMaxCopiedBytes);
}

void restore_held(const HeldFile& file) {
  make_missing_folders(std::string(parent_of(file.path)));
  const FilePlace place(file.path);
  if (!place.folder) throw SystemError("restore " + file.path, place.open_error);
  std::optional<FileBody> there = place.read(kMaxCopiedBytes);
  if (!place.status() || (there && there->bytes == file.left)) {
    note_as_kept(file, place_of_stored(file).read(kMaxGitFileBytes));
    move_back(file, place);
  } else if (there && S_ISREG(there->mode) && !file.settings.empty()) {
    there->bytes += "\n" + file.settings;
    note_as_kept(file, there);
    place.write(*there);
  } else {
    throw Error(
        file.path + " has changed since it was held, so it is not replaced",
        {{"compare them", "diff " + shell_quote(file.path) + " " + shell_quote(file.stored)},
         {"or", "move it away, and try again"}});
  }
  discard_held(file);
}

std::size_t restore_held_under(const std::string& project_state, std::string_view run,
                               const std::string& path) {
  std::vector<HeldFile> files = list_held(project_state);
  std::ranges::reverse(files);
  std::set<std::string> restored;
  for (const HeldFile& file : files) {
    if (!is_within(file.path, path) || (!run.empty() && file.run != run)) continue;
    const bool is_last = restored.insert(file.path).second;
    // Each version of a config holds other settings.
    if (is_last || !file.settings.empty()) restore_held(file);
    if (is_last) report("restored " + file.path);
  }
  return restored.size();
}

void discard_held(const HeldFile& file) {
  const FilePlace place = place_of_stored(file);
  if (place.folder) remove_tree(place.folder.get(), place.name);
  unlink(file.note.c_str());
  rmdir(std::string(parent_of(file.note)).c_str());
}

void clean_held(const std::string& project_state, bool discard) {
  KnownFiles::remove_stored(project_state);
  const std::vector<HeldFile> files = list_held(project_state);
  if (discard) {
    std::ranges::for_each(files, discard_held);
    const Fd project(open(project_state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (project) remove_tree(project.get(), kHeldFolder);  // with those whose notes are damaged
  }
  if (discard || files.empty()) return;
  report(Error(
      fmt::format("kept {}, such as {}", count_of(files.size(), "held file"), files.back().path),
      {{"to restore it", "corral apply " + shell_quote(files.back().path)},
       {"to remove them", "corral clean --held"}}));
}

}  // namespace corral
