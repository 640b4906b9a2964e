#include "sandbox/linux/command/gvisor/bundle.h"

#include <unistd.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "protocol/encoding.h"

namespace corral::sandbox {
namespace {

// JSON holds only UTF-8, and a command's words may be any bytes.
std::string encode_inner_plan(const plan::LaunchSpec& spec) {
  const auto& max_fds = spec.limits.resources.max_fds;
  ByteWriter writer;
  writer.number(static_cast<std::uint8_t>(spec.identity.mode))
      .number<std::uint32_t>(spec.identity.uid)
      .number<std::uint32_t>(spec.identity.gid)
      .number<std::uint32_t>(max_fds && !is_dropped("max_fds") ? max_fds->value : 0)
      .number<std::uint64_t>(spec.limits.inherited_max_fds)
      .sized(spec.command.search_path)
      .sized(spec.command.start_folder)
      .number(static_cast<std::uint32_t>(spec.command.environment.size()));
  for (const auto& [name, value] : spec.command.environment) writer.sized(name).sized(value);
  for (const std::string& word : spec.command.words) writer.sized(word);
  return protocol::to_base64(writer.bytes());
}

// runsc follows links, and another run may swap one in wherever the two can write. A mount that
// it so steered onto /dev would cover the helper, which sets the command's filter.
bool lies_where_others_write(const plan::LaunchSpec& spec, const std::string& path) {
  return std::ranges::any_of(spec.mounts, [&](const plan::Mount& around) {
    const bool is_shared =
        around.kind == plan::Mount::Kind::Host || around.kind == plan::Mount::Kind::Home;
    return is_shared && around.writable && around.path != path && is_within(path, around.path);
  });
}

// All of the sandbox's tree comes with its root, and the host's kernel refuses what the plan does.
// These are named as well so that `access` and `statfs` tell the truth about them.
bool is_told_to_gvisor(const plan::LaunchSpec& spec, const plan::Mount& mount) {
  using Kind = plan::Mount::Kind;
  if (mount.kind == Kind::Freeze) {
    const host::Locations& locations = spec.locations;
    return mount.path == locations.program || mount.path == locations.config ||
           mount.path == parent_of(locations.gateway);
  }
  return (mount.kind == Kind::Host && !is_within(mount.path, "/sys")) || mount.kind == Kind::Home ||
         mount.kind == Kind::Temporary;
}

Json gvisor_mounts(const plan::LaunchSpec& spec) {
  Json mounts = Json::array();
  const auto show = [&](const std::string& path, bool writable) {
    const std::vector<std::string> options = {"rbind", "nosuid", writable ? "rw" : "ro"};
    mounts.push(Json::object(
        {{"type", "bind"}, {"source", path}, {"destination", path}, {"options", options}}));
  };
  for (const plan::Mount& mount : spec.mounts) {
    if (is_told_to_gvisor(spec, mount) && !lies_where_others_write(spec, mount.path) &&
        access(mount.path.c_str(), F_OK) == 0) {
      show(mount.path, mount.writable);
    }
  }
  show(kHeldHelper, false);
  show(std::string(kHeldHelper) + ".so", false);
  return mounts;
}

}  // namespace

std::string gvisor_spec(const plan::LaunchSpec& spec, bool is_on_terminal) {
  const std::vector<std::string> words = {kHeldHelper, "inside", encode_inner_plan(spec)};
  const Json process = Json::object({{"terminal", is_on_terminal},
                                     {"user", Json::object({{"uid", 0}, {"gid", 0}})},
                                     {"args", words},
                                     {"cwd", "/"},
                                     {"capabilities", Json::object()},
                                     {"noNewPrivileges", true}});
  return Json::object({{"ociVersion", "1.0.0"},
                       {"hostname", plan::kHostName},
                       {"root", Json::object({{"path", "/"}})},
                       {"mounts", gvisor_mounts(spec)},
                       {"process", process},
                       {"linux", Json::object()}})
      .compact();
}

plan::LaunchSpec spec_inside_gvisor(std::string_view encoded) {
  const std::string bytes = protocol::from_base64(encoded).value_or("");
  ByteReader reader(bytes);
  plan::LaunchSpec spec;
  spec.identity.mode = static_cast<plan::Identity::Mode>(reader.number<std::uint8_t>());
  spec.identity.uid = reader.number<std::uint32_t>();
  spec.identity.gid = reader.number<std::uint32_t>();
  if (const auto max_fds = reader.number<std::uint32_t>())
    spec.limits.resources.max_fds = {max_fds};
  spec.limits.inherited_max_fds = reader.number<std::uint64_t>();
  spec.command.search_path = reader.sized();
  spec.command.start_folder = reader.sized();
  for (auto count = reader.number<std::uint32_t>(); count > 0 && reader.ok(); --count) {
    const std::string name(reader.sized());
    spec.command.environment[name] = reader.sized();
  }
  while (!reader.rest().empty()) spec.command.words.emplace_back(reader.sized());
  return spec;
}

}  // namespace corral::sandbox
