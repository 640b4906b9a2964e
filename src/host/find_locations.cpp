#include "host/find_locations.h"

#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/resolve.h"
#include "host/platform.h"

namespace corral::host {
namespace {

std::string absolute_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] == '/' ? normalise(value) : "";
}

std::string find_home() {
  std::string home = absolute_variable("HOME");
  if (home.empty()) {
    const passwd* account = getpwuid(getuid());
    if (account != nullptr && account->pw_dir[0] == '/') home = normalise(account->pw_dir);
  }
  if (home.empty() || home == "/") {
    throw Error("HOME does not name a home folder", {{"set it", "HOME=/home/you corral ..."}});
  }
  return home;
}

std::string own_folder(const char* variable, const std::string& fallback) {
  const std::string base = absolute_variable(variable);
  return join_path(base.empty() ? fallback : base, "corral");
}

// It outlasts `corral clean`, as a planted repository would.
std::string no_repository_mark(const Locations& locations, const std::string& project) {
  return join_path(locations.state, "no-repository.v1/" + state_name(project));
}

bool has_dot_git(const std::string& folder) {
  return has_entry(join_path(folder, ".git"));
}

// The search ends at the home and at shared folders such as /tmp: a repository there, be it the
// user's dotfiles or one that a sandbox planted, must not widen the project.
void find_project(Locations& locations) {
  locations.project = locations.current;
  for (std::string folder = locations.current; !is_within(locations.home, folder);
       folder = parent_of(folder)) {
    struct stat status {};
    if (stat(folder.c_str(), &status) < 0 || (status.st_mode & S_ISVTX) != 0) return;
    if (!has_dot_git(folder)) continue;
    const std::string mark = no_repository_mark(locations, folder);
    const bool is_doubted = folder != locations.current && access(mark.c_str(), F_OK) == 0;
    (is_doubted ? locations.doubted_repository : locations.project) = folder;
    return;
  }
}

// Under `sudo -E`, root's files in the user's state folder would lock the user out.
std::string home_for_state(const std::string& home) {
  struct stat status {};
  if (geteuid() != 0 || stat(home.c_str(), &status) < 0 || status.st_uid == 0) return home;
  const passwd* root = getpwuid(0);
  return root != nullptr ? root->pw_dir : "/root";
}

}  // namespace

// The hash is FNV-1a, of 128 bits.
std::string state_name(const std::string& project) {
  __extension__ using Wide = unsigned __int128;
  Wide hash = Wide{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d;
  for (const unsigned char byte : project) hash = (hash ^ byte) * (Wide{1} << 88 | 0x13b);
  std::string name(name_of(project).substr(0, 32));
  for (char& letter : name) {
    if (!is_alphanumeric(letter)) letter = '_';
  }
  return fmt::format("{}-{:016x}{:016x}", name, static_cast<std::uint64_t>(hash >> 64),
                     static_cast<std::uint64_t>(hash));
}

Locations with_project(Locations locations, const std::string& project) {
  locations.project = project;
  locations.project_state = join_path(locations.state, "projects/" + state_name(project));
  locations.doubted_repository.clear();
  return locations;
}

void note_repository(const Locations& locations) {
  const std::string mark = no_repository_mark(locations, locations.project);
  if (has_dot_git(locations.project)) {
    rmdir(mark.c_str());
  } else if (access(mark.c_str(), F_OK) < 0) {
    make_folders(mark);
  }
}

void doubt_repository(const Locations& locations, const std::string& folder) {
  Locations around = locations;
  around.current = parent_of(folder);
  find_project(around);
  const auto is_doubted = [&](const std::string& path) {
    return has_entry(no_repository_mark(locations, path));
  };
  if (has_dot_git(around.project) && !is_doubted(around.project)) return;
  make_folders(no_repository_mark(locations, folder));
}

static std::string helper_beside(const std::string& program, std::string_view name) {
  return normalise(join_path(program + "/../../" CORRAL_LIBEXEC_DIR, name));
}

std::string helper_program(std::string_view name) {
  return helper_beside(own_program(), name);
}

Locations find_locations() {
  std::array<char, PATH_MAX> current{};
  if (getcwd(current.data(), current.size()) == nullptr) throw_errno("find the current folder");
  Locations locations;
  locations.current = current.data();
  locations.named_home = find_home();
  locations.home = resolve(locations.named_home).path;
  locations.config = own_folder("XDG_CONFIG_HOME", join_path(locations.home, ".config"));
  locations.state =
      own_folder("XDG_STATE_HOME", join_path(home_for_state(locations.home), ".local/state"));
  find_project(locations);
  locations.project_state = join_path(locations.state, "projects/" + state_name(locations.project));
  locations.program = own_program();
  locations.gateway = helper_beside(locations.program, "corral-gateway");
  return locations;
}

}  // namespace corral::host
