#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/children.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/rewrite.h"
#include "base/shortage.h"
#include "base/text.h"
#include "plan/network.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

constexpr std::size_t kMaxConfigBytes = 16 << 20;
// A container's /dev is no part of its image, so a build keeps nothing of these.
constexpr const char* kBundleInContainer = "/dev/.corral-ca.pem";
constexpr const char* kAptSettings = "/dev/.corral-apt.conf";

// Empty if it is missing.
std::string text_of(const std::string& path) {
  std::optional<std::string> text = read_file(path, kMaxConfigBytes);
  if (!text) throw_if_shortage("read", path);
  return std::move(text).value_or("");
}

// No limit can be raised here, and crun fails if it cannot set one.
Json within_limits(const Json& limits) {
  Json kept = Json::array();
  for (Json limit : limits.items()) {
    const std::string type = limit["type"].text().value_or("");
    rlimit own{RLIM_INFINITY, RLIM_INFINITY};
    if (type == "RLIMIT_NOFILE") getrlimit(RLIMIT_NOFILE, &own);
    if (type == "RLIMIT_NPROC") getrlimit(RLIMIT_NPROC, &own);
    if (type == "RLIMIT_MEMLOCK") getrlimit(RLIMIT_MEMLOCK, &own);
    for (const char* key : {"soft", "hard"})
      limit.set(key, std::min<std::uint64_t>(limit[key].whole_number().value_or(0), own.rlim_max));
    kept.push(std::move(limit));
  }
  return kept;
}

// A container's own value of a variable stays.
Json with_trust(Json variables, const std::vector<std::string>& trust) {
  for (const std::string& line : trust) {
    const auto has_name = [&](const Json& given) {
      return given.text().value_or("").starts_with(line.substr(0, line.find('=') + 1));
    };
    if (std::ranges::none_of(variables.items(), has_name)) variables.push(line);
  }
  return variables;
}

// By variables and not in the system's store, which a build would keep in its image.
std::vector<std::string> trust_variables() {
  const std::string text = text_of(kTrustFile);
  std::vector<std::string> variables;
  for (const std::string_view name : split(text, '\n'))
    variables.push_back(std::string(name) + "=" + kBundleInContainer);
  if (!variables.empty()) variables.push_back(std::string("APT_CONFIG=") + kAptSettings);
  return variables;
}

Json fit_process(Json process) {
  process.set("rlimits", within_limits(process["rlimits"]));
  if (!process["env"].is_null()) process.set("env", with_trust(process["env"], trust_variables()));
  return process;
}

Json read_only_mount(const std::string& source, const std::string& place) {
  const std::vector<std::string> options = {"rbind", "ro", "nosuid", "nodev"};
  return Json::object(
      {{"destination", place}, {"type", "bind"}, {"source", source}, {"options", options}});
}

// An older podman copies this word of Docker's into the file as it is.
void resolve_host_gateway(const std::string& hosts) {
  constexpr std::string_view kWord = "host-gateway\t";
  std::string text = text_of(hosts);
  const std::size_t end = text.find("\thost.containers.internal");
  if (end == std::string::npos || text.find(kWord) == std::string::npos) return;
  const std::size_t start = text.rfind('\n', end) + 1;
  const std::string address = text.substr(start, end + 1 - start);
  replace_all(text, kWord, address);
  const Fd file(open(hosts.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (!file || !write_all(file.get(), text)) throw_errno("write", hosts);
}

Json fit_container(Json config) {
  config.set("process", fit_process(config["process"]));
  Json mounts = Json::array();
  // The kernel gives a new sysfs only to who can see all of one.
  for (const Json& mount : config["mounts"].items()) {
    mounts.push(mount["type"].text() == "sysfs" ? read_only_mount("/sys", "/sys") : mount);
    const std::string source = mount["source"].text().value_or("");
    if (mount["destination"].text() == "/etc/hosts" && is_within(source, kOwnFolder))
      resolve_host_gateway(source);
  }
  if (!trust_variables().empty()) {
    const std::string bundle = kBundleInContainer;
    replace_file(make_folders(kOwnFolder).get(), "apt.conf",
                 "Acquire::https::CaInfo \"" + bundle + "\";\n", 0644);
    mounts.push(read_only_mount(std::string(plan::kCaBundlePath), bundle));
    mounts.push(read_only_mount(join_path(kOwnFolder, "apt.conf"), kAptSettings));
  }
  return config.set("mounts", std::move(mounts));
}

void edit_file(const std::string& path, Json (*edit)(Json)) {
  if (const auto config = Json::parse(text_of(path))) store_file(path, edit(*config).compact());
}

}  // namespace

void act_as_runtime(std::vector<std::string> words) {
  for (std::size_t at = 1; at + 1 < words.size(); ++at) {
    if (words[at] == "--bundle") edit_file(join_path(words[at + 1], "config.json"), fit_container);
    if (words[at] == "--process") edit_file(words[at + 1], fit_process);
    if (words[at] == "start") {
      write_all(Fd(open(kStartedPipe, O_WRONLY | O_NONBLOCK | O_CLOEXEC)).get(),
                words.back() + "\n");
    }
  }
  std::erase_if(words,
                [](const std::string& word) { return word.starts_with("--cgroup-manager="); });
  if (const auto own = std::ranges::find(words, "--cgroup-manager"); words.end() - own > 1)
    words.erase(own, own + 2);
  words.insert(words.begin() + 1, "--cgroup-manager=disabled");
  const std::optional<std::string> crun = read_link(kRealRuntimeLink);
  if (!crun) throw_errno("read", kRealRuntimeLink);
  words[0] = *crun;
  execv(words[0].c_str(), null_terminated(words).data());
  throw_errno("run", words[0]);
}

}  // namespace corral::sandbox::engine
