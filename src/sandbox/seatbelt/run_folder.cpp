#include "sandbox/seatbelt/run_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "plan/seatbelt/profile.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox {
namespace {

constexpr std::string_view kProvidedFolder = "/run/corral";
constexpr const char* kLinkList = ".corral-links";
constexpr std::size_t kMaxLinkListBytes = 1 << 20;

// The outermost grants in the real home, by their paths within it.
std::set<std::string> grants_in_home(const plan::LaunchSpec& spec) {
  std::set<std::string> paths;
  const std::string state = resolve(spec.locations.state).path;
  std::string_view outer;
  for (const plan::Mount& mount : spec.mounts) {
    const bool is_shown = mount.kind == plan::Mount::Kind::Host ||
                          mount.kind == plan::Mount::Kind::Link ||
                          mount.kind == plan::Mount::Kind::Socket;
    if (!is_shown || !is_within(mount.path, spec.locations.home)) continue;
    if (is_within(mount.path, state)) continue;  // corral's own folders, which differ in each run
    if (!outer.empty() && is_within(mount.path, outer)) continue;
    outer = mount.path;
    paths.emplace(relative_to(mount.path, spec.locations.home));
  }
  return paths;
}

// A link from an earlier run would keep a tool from making a folder of its own there. The command
// can write the list, and gains only the removal of a link in its own home.
void remove_stale_links(int home, const std::set<std::string>& wanted) {
  const std::string text = read_no_links(home, kLinkList, kMaxLinkListBytes).value_or("");
  for (const std::string_view path : split(text, '\0')) {
    if (path.starts_with('/') || wanted.contains(std::string(path))) continue;
    const Fd folder = open_no_links(home, std::string(parent_of(path)), O_RDONLY | O_DIRECTORY);
    const std::string name(name_of(path));
    struct stat status {};
    if (folder && fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode)) {
      unlinkat(folder.get(), name.c_str(), 0);
    }
  }
}

// Bazel reads neither HOME nor JAVA_TOOL_OPTIONS for these, and its own sandbox cannot nest.
std::string bazel_settings(const std::string& home) {
  return fmt::format(
      "# corral writes this file afresh at each launch.\n"
      "startup {}\n"
      "startup --host_jvm_args=-Djava.net.preferIPv4Stack=true\n"
      "build --spawn_strategy=worker,local\n",
      shell_quote("--output_user_root=" + home + "/.cache/bazel"));
}

void prepare_private_home(const std::string& path, plan::LaunchSpec& spec) {
  const Fd home = make_folders(path);
  const std::set<std::string> links = grants_in_home(spec);
  remove_stale_links(home.get(), links);
  std::string list;
  for (const std::string& link : links) list.append(link).push_back('\0');
  spec.home_files.fresh[kLinkList] = list;
  if (!links.contains(".bazelrc")) spec.home_files.fresh[".bazelrc"] = bazel_settings(path);
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind != plan::Mount::Kind::Text || !is_within(mount.path, spec.locations.home))
      continue;
    spec.home_files.fresh[std::string(relative_to(mount.path, spec.locations.home))] = mount.source;
  }
  furnish_home(home.get(), spec);
  for (const std::string& link : links) {
    make_private_link(home.get(), link, join_path(spec.locations.home, link));
  }
}

std::string java_property(std::string_view name, const std::string& value) {
  const char quote = value.find('"') == std::string::npos ? '"' : '\'';
  return fmt::format("-D{0}={1}{2}{1}", name, quote, value);
}

void point_variables(host::Environment& environment, const std::string& home,
                     const std::string& temporary) {
  environment["HOME"] = environment["CFFIXED_USER_HOME"] = home;
  // Each of these programs would otherwise use /tmp or /var/folders, whatever TMPDIR says.
  environment["TMPDIR"] = environment["CLAUDE_CODE_TMPDIR"] = temporary;
  environment["TMPPREFIX"] = temporary + "/zsh";
  environment["xcrun_db"] = temporary + "/xcrun_db";
  environment.emplace("CLANG_MODULE_CACHE_PATH", home + "/.cache/clang");
  // Seatbelt's "localhost" leaves out the IPv4-mapped addresses that Java would use.
  std::string& java = environment["JAVA_TOOL_OPTIONS"];
  java = fmt::format("{} {} -Djava.net.preferIPv4Stack=true{}{}", java_property("user.home", home),
                     java_property("java.io.tmpdir", temporary), java.empty() ? "" : " ", java);
}

}  // namespace

RunFolder::RunFolder()
    : path_(join_path(resolve(std::string(parent_of(plan::kRunFolderPrefix))).path,
                      std::string(name_of(plan::kRunFolderPrefix)) + "XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr) throw_errno("make", path_);
}

std::string RunFolder::temporary() const {
  return join_path(path_, plan::kRunWritable) + "/tmp";
}

std::string RunFolder::tag() const {
  return std::string(name_of(path_));
}

void RunFolder::move_in(plan::LaunchSpec& spec) const {
  make_folders(temporary());
  store_file(join_path(path_, kRunMark), "");
  store_file(join_path(path_, kRunDecoy), "");
  const std::string readable = join_path(path_, plan::kRunReadable);
  for (const plan::Mount& mount : spec.mounts) {
    if (mount.kind != plan::Mount::Kind::Text || !is_within(mount.path, kProvidedFolder)) continue;
    const std::string path = join_path(readable, relative_to(mount.path, kProvidedFolder));
    store_file(path, mount.source);
    for (auto& [name, value] : spec.command.environment) replace_all(value, mount.path, path);
    for (std::string& word : spec.command.words) replace_all(word, mount.path, path);
  }

  std::string home = spec.locations.named_home;
  const plan::Mount* mount = plan::mount_at(spec.mounts, spec.locations.home);
  const bool is_kept = mount != nullptr && mount->kind == plan::Mount::Kind::Home;
  if (is_kept || mount == nullptr || mount->kind == plan::Mount::Kind::Temporary ||
      mount->kind == plan::Mount::Kind::Hide) {
    home = is_kept ? mount->source : join_path(path_, plan::kRunWritable) + "/home";
    prepare_private_home(home, spec);
    if (spec.command.start_folder == spec.locations.home) spec.command.start_folder = home;
  }
  if (spec.command.environment.contains("PWD"))
    spec.command.environment["PWD"] = spec.command.start_folder;
  point_variables(spec.command.environment, home, temporary());
}

void RunFolder::remove() const noexcept {
  try {
    const Fd parent(open(std::string(parent_of(path_)).c_str(), O_RDONLY | O_CLOEXEC));
    remove_tree(parent.get(), tag());
  } catch (const std::exception& failure) {
    report(path_ + " is left: " + failure.what());
  }
}

}  // namespace corral::sandbox
