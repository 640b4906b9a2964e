#include "host/engine_facts.h"

#include <pwd.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxIdFileBytes = 16 << 20;

std::string own_user_name() {
  errno = 0;
  const passwd* entry = getpwuid(geteuid());
  if (entry == nullptr) throw_if_shortage("look up your user name");
  return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
}

}  // namespace

std::string find_on_path(const Environment& environment, std::string_view name) {
  const auto path = environment.find("PATH");
  if (path == environment.end()) return {};
  for (const std::string_view folder : split(path->second, ':')) {
    std::string program = join_path(folder, name);
    if (!folder.starts_with('/')) continue;
    if (access(program.c_str(), X_OK) == 0) return normalise(program);
    throw_if_shortage("look at", program);
  }
  return {};
}

std::uint32_t first_subordinate_id(std::string_view text, std::string_view name,
                                   std::uint32_t uid) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> cells = split(line, ':');
    if (cells.size() != 3 || (cells[0] != name && cells[0] != std::to_string(uid))) continue;
    if (number_at_start<std::uint32_t>(cells[2]) >= SubordinateIds::kCount)
      return number_at_start<std::uint32_t>(cells[1]).value_or(0);
  }
  return 0;
}

SubordinateIds find_subordinate_ids() {
  const std::string name = own_user_name();
  const auto first_in = [&](const char* file) {
    const std::optional<std::string> text = read_file(file, kMaxIdFileBytes);
    if (!text) throw_if_shortage("read", file);
    return first_subordinate_id(text.value_or(""), name, geteuid());
  };
  // These run outside, so the user's PATH has no say.
  const Environment system = {{"PATH", "/run/wrappers/bin:/usr/bin:/bin"}};
  return {first_in("/etc/subuid"), first_in("/etc/subgid"), find_on_path(system, "newuidmap"),
          find_on_path(system, "newgidmap")};
}

EngineFacts find_engine(const Environment& environment) {
  EngineFacts facts{find_subordinate_ids(), find_on_path(environment, "podman"),
                    find_on_path(environment, "crun")};
  const auto need = [&](bool is_there, std::string what, std::string fix) {
    if (!is_there) facts.missing.push_back({std::move(what), std::move(fix)});
  };
  need(!facts.podman.empty(), "podman",
       "sudo apt-get install podman netavark aardvark-dns catatonit iptables");
  need(!facts.crun.empty(), "crun", "sudo apt-get install crun");
  need(!facts.ids.map_users.empty() && !facts.ids.map_groups.empty(), "newuidmap",
       "sudo apt-get install uidmap");
  need(facts.ids.first_user != 0 && facts.ids.first_group != 0, "subordinate ids",
       "sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 " +
           shell_quote(own_user_name()));
  const bool has_fuse = access("/dev/fuse", R_OK | W_OK) == 0;
  if (!has_fuse) throw_if_shortage("look at", "/dev/fuse");
  need(has_fuse, "the use of /dev/fuse", "sudo modprobe fuse && sudo chmod 666 /dev/fuse");
  return facts;
}

}  // namespace corral::host
