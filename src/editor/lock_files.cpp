#include "editor/lock_files.h"

#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/address.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

constexpr std::size_t kMaxLockBytes = 1 << 20;

bool has_open(const Json& lock, const std::string& project) {
  return std::ranges::any_of(lock["workspaceFolders"].items(), [&](const Json& item) {
    const std::string named = item.text().value_or("");
    if (!named.starts_with('/')) return false;
    const std::string folder = resolve(named).path;
    return is_within(folder, project) || is_within(project, folder);
  });
}

// The editors' ports, best first.
std::vector<std::uint16_t> announced_ports(const std::string& folder,
                                           const std::string& preferred) {
  std::vector<std::tuple<bool, time_t, std::uint16_t>> found;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    const std::uint16_t port = number_at_start<std::uint16_t>(entry.name).value_or(0);
    struct stat status {};
    if (entry.name != std::to_string(port) + ".lock") continue;
    const std::string path = join_path(folder, entry.name);
    if (lstat(path.c_str(), &status) < 0) {
      throw_if_shortage("look at", path);
    } else if (S_ISREG(status.st_mode)) {
      found.emplace_back(std::to_string(port) == preferred, status.st_mtime, port);
    }
  }
  std::ranges::sort(found, std::greater());
  std::vector<std::uint16_t> ports;
  ports.reserve(found.size());
  for (const auto& each : found) ports.push_back(std::get<2>(each));
  return ports;
}

}  // namespace

std::optional<OpenEditor> connect_to_editor(const std::string& folder, const std::string& project,
                                            const std::string& preferred_port) {
  for (const std::uint16_t port : announced_ports(folder, preferred_port)) {
    const std::string path = join_path(folder, std::to_string(port) + ".lock");
    const std::optional<std::string> text = read_file(path, kMaxLockBytes);
    if (!text) throw_if_shortage("read", path);
    const Json lock = parse_message(text.value_or("")).value_or(Json());
    const std::string token = text_at(lock, "authToken");
    if (text_at(lock, "transport") != "ws" || printable(token) != token || !has_open(lock, project))
      continue;
    Fd link(check(socket(AF_INET, SOCK_STREAM, 0), "make a socket"));
    const SocketAddress to = Endpoint{IpAddress::v4(INADDR_LOOPBACK), port}.for_family(AF_INET);
    if (connect(link.get(), to.get(), to.length) == 0)
      return OpenEditor{std::move(link), port, text_at(lock, "ideName"), token};
    throw_if_shortage("connect to the editor");
  }
  return std::nullopt;
}

}  // namespace corral::editor
