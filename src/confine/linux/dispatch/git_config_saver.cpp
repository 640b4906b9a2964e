#include "confine/linux/dispatch/git_config_saver.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/files.h"
#include "base/layers.h"
#include "base/open_files.h"
#include "base/path.h"
#include "host/git_vetting.h"

namespace corral {
namespace {

using Told = std::function<void(const SavedConfig&)>;

constexpr int kTriesWhileRead = 500;  // about a second

std::string read_regular(const Fd& file) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) throw CallFailed{errno};
  if (!S_ISREG(status.st_mode)) throw CallFailed{EPERM};
  auto text = read_all(file.get(), kMaxGitFileBytes);
  if (!text) throw CallFailed{errno};
  return std::move(*text);
}

// A reader who got half of each text could be made to see a setting that is in neither. A lease is
// granted only while nobody has the file open, and whoever opens it then waits for its end.
bool keep_readers_out(const Fd& config) {
  fcntl(config.get(), F_SETSIG, SIGURG);  // which is ignored, unlike SIGIO
  return fcntl(config.get(), F_SETLEASE, F_WRLCK) == 0 || errno != EAGAIN;
}

// In place: a new file under the name would make the kernel drop the read-only mount.
void overwrite_config(const Fd& config, const SavedConfig& change) {
  const auto put = [&](std::string text, std::size_t other_size) {
    const auto size = static_cast<off_t>(text.size());
    // Were corral killed before the cut, the rest would be blank lines.
    if (text.size() < other_size) text.resize(other_size, '\n');
    return lseek(config.get(), 0, SEEK_SET) == 0 && write_all(config.get(), text) &&
           ftruncate(config.get(), size) == 0;
  };
  // On a full disk it must fail before any of the old text is gone.
  if (change.after.size() > change.before.size() &&
      !write_all(config.get(), std::string(change.after.size() - change.before.size(), '\n'))) {
    const int code = errno;
    std::ignore = ftruncate(config.get(), static_cast<off_t>(change.before.size()));
    throw CallFailed{code};
  }
  if (!put(change.after, change.before.size())) throw CallFailed{errno};
}

Reply save_config(const std::string& path, const Told& told, int tries) {
  constexpr int kFlags = O_NONBLOCK | O_NOCTTY;
  const Fd folder = open_no_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
  const std::string name(name_of(path));
  const std::string lock = name + ".lock";
  SavedConfig change{path};
  change.after = read_regular(open_no_links(folder.get(), lock, O_RDONLY | kFlags));
  Fd config = open_no_links(folder.get(), name, O_RDWR | kFlags);
  if (config ? !keep_readers_out(config) : errno == EAGAIN) {
    if (tries == kTriesWhileRead) return Reply::done(-EBUSY);
    return Reply::later(-1, [=] { return save_config(path, told, tries + 1); });
  }
  change.before = read_regular(config);
  if (!is_dropped("git-vetting")) {
    change.objection = object_to_config_change(change.before, change.after);
  }
  if (change.objection.empty()) overwrite_config(config, change);
  config.reset();
  if (told) told(change);
  if (!change.objection.empty()) return Reply::done(-EPERM);
  unlinkat(folder.get(), lock.c_str(), 0);
  return Reply::done(0);
}

}  // namespace

RenameHelper git_config_saver(std::vector<std::string> configs, Told told) {
  return [all = std::move(configs), tell = std::move(told)](
             const Call& call, const RenameCall& rename) -> std::optional<Reply> {
    if (rename.flags != 0 || rename.from != rename.to + ".lock") return std::nullopt;
    for (const std::string& path : all) {
      if (name_of(path) != name_of(rename.to)) continue;
      const Fd meant = open_for_caller(call, rename.to_folder, std::string(parent_of(rename.to)));
      const Fd vetted = open_no_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
      if (is_same_inode(meant.get(), vetted.get())) {
        call.confirm();
        return save_config(path, tell, 0);
      }
    }
    return std::nullopt;
  };
}

}  // namespace corral
