#include "cli/proposal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/credential_stores.h"
#include "host/guard_list.h"
#include "plan/visibility.h"
#include "record/describe.h"
#include "record/scrub.h"

namespace corral::cli {
namespace {

// More entries of one folder than this become the folder, so that the lines stay readable.
constexpr std::size_t kMostSiblings = 8;

enum class Need { Look, Read, Write };
using Needs = std::map<std::string, Need>;

// Tools look for their caches and settings in the home, and make them if they are missing.
bool was_made_inside(const plan::Plan& plan, const std::string& path,
                     const std::set<std::string>& made) {
  const plan::Mount* mount = plan::mount_at(plan.launch.mounts, path);
  if (mount == nullptr || mount->kind != plan::Mount::Kind::Home) return made.contains(path);
  const std::string kept = join_path(mount->source, relative_to(path, mount->path));
  return static_cast<bool>(open_no_links(AT_FDCWD, kept, O_RDONLY | O_NONBLOCK));
}

void raise_need(Needs& needs, const std::string& path, Need need) {
  needs[path] = std::max(needs[path], need);
}

Needs needs_in(const plan::Plan& plan, const record::RunLog& log) {
  std::set<std::string> made;
  for (const auto& [number, tally] : log.tallies) {
    if (tally.event.allowed && tally.event.method == "write") made.insert(tally.event.path);
  }
  Needs needs;
  for (const auto& [number, tally] : log.tallies) {
    const record::Event& event = tally.event;
    if (event.kind != record::Event::Kind::File || event.allowed || !event.path.starts_with('/'))
      continue;
    const bool exists = resolve(event.path).kind != FileKind::Missing;
    if (event.method == "write") {
      // What the user cannot write is no concern of the policy's.
      const std::string path(exists ? event.path : parent_of(event.path));
      if (access(path.c_str(), W_OK) == 0) raise_need(needs, path, Need::Write);
    } else if (exists && !was_made_inside(plan, event.path, made)) {
      raise_need(needs, event.path, event.method == "look" ? Need::Look : Need::Read);
    }
  }
  return needs;
}

bool is_system_or_toolchain(const plan::Visibility& seen) {
  return seen.kind == plan::Visibility::Kind::ReadOnly && !seen.mount->is_cover() &&
         seen.row != nullptr && seen.row->origin.layer == policy::Origin::Layer::Default;
}

// A grant of a guarded file lifts its guard, and in a grant of .git or .claude no name gives it
// away.
bool is_among_settings(const std::string& path, const host::Locations& locations) {
  if (is_within(path, locations.project))
    return host::is_guarded(relative_to(path, locations.project));
  const std::string rest(relative_to(path, is_within(path, locations.home) ? locations.home : "/"));
  return rest.starts_with('.') || rest.find("/.") != std::string::npos || host::is_guarded(rest);
}

std::string warning_for(const plan::Plan& plan, const std::string& path, Need need) {
  const host::Locations& locations = plan.locations;
  const ResolvedPath where = resolve(path);
  const plan::Visibility seen = plan::visibility_of(plan, path, where);
  if (need == Need::Write && is_system_or_toolchain(seen)) return "the host runs what lies there";
  if (const auto store = credentials_at(plan, path)) {
    return abbreviate(*store, locations.home) + " may hold credentials";
  }
  if (is_within(path, locations.state) || is_within(path, locations.config))
    return "it is corral's own";
  const bool is_covered = seen.mount != nullptr && seen.mount->is_cover();
  if (is_covered && seen.row != nullptr)
    return "it would undo " + plan::cite_row(*seen.row, locations);
  if (where.kind == FileKind::Socket) return "its server acts outside the sandbox";
  if (where.kind == FileKind::Device) return "it is a device";
  if (is_within(locations.home, where.path) || parent_of(where.path) == "/" ||
      is_within(where.path, "/dev")) {
    return "it is very wide";
  }
  if (need == Need::Write && is_among_settings(where.path, locations)) {
    return "the host may run or obey what is written there";
  }
  const bool is_plain = printable(path) == path && path.find_first_of("*?[]{}\\\"$") == path.npos;
  return is_plain ? "" : "its name has to be escaped";
}

// A folder that was only looked up is the way to something else, if anything within it was wanted.
void drop_folders_on_the_way(Needs& needs) {
  std::erase_if(needs, [&](const auto& entry) {
    const auto within = needs.lower_bound(entry.first + "/");
    return entry.second == Need::Look && within != needs.end() &&
           is_within(within->first, entry.first);
  });
}

void gather_siblings(const plan::Plan& plan, Needs& needs) {
  std::map<std::pair<std::string, Need>, std::size_t> counts;
  for (const auto& [path, need] : needs) {
    ++counts[{std::string(parent_of(path)), std::max(need, Need::Read)}];
  }
  for (const auto& [key, count] : counts) {
    if (count > kMostSiblings && warning_for(plan, key.first, key.second).empty()) {
      raise_need(needs, key.first, key.second);
    }
  }
}

Proposed propose_path(const plan::Plan& plan, const std::string& path, Need need) {
  const FileKind kind = resolve(path).kind;
  Proposed proposed{need == Need::Write ? "--rw" : "--ro", path, "", warning_for(plan, path, need)};
  if (kind == FileKind::Socket) proposed.flag = "--socket";
  if (kind == FileKind::Device) proposed.flag = "--device";
  if (kind == FileKind::Folder && need == Need::Look) {
    proposed.remark = "only looked for: name less of it if you can";
  }
  return proposed;
}

// A folder sorts before what it holds.
void propose_paths(const plan::Plan& plan, const record::RunLog& log, std::vector<Proposed>& all) {
  Needs needs = needs_in(plan, log);
  drop_folders_on_the_way(needs);
  gather_siblings(plan, needs);
  Needs granted;
  for (const auto& [path, need] : needs) {
    const auto covers = [&, &inner = path, wanted = need](const auto& outer) {
      return is_within(inner, outer.first) && std::max(outer.second, Need::Read) >= wanted;
    };
    if (std::ranges::any_of(granted, covers)) continue;
    all.push_back(propose_path(plan, path, need));
    if (all.back().warning.empty()) granted[path] = need;
  }
}

Proposed propose_host(const record::Event& event) {
  if (!record::is_safe_to_paste(event.fix)) {
    return {"--allow", event.host, "", event.rule.empty() ? event.reason : "against " + event.rule};
  }
  const std::size_t space = event.fix.find(' ');
  Proposed proposed{event.fix.substr(0, space), event.fix.substr(space + 1)};
  std::erase(proposed.subject, '\'');
  if (proposed.flag != "--allow" || event.host == "localhost" || IpAddress::parse(event.host)) {
    proposed.warning = "it may be this machine or its local network";
  } else if (event.kind == record::Event::Kind::Request) {
    proposed.warning = "it would allow every request, and not only this " + event.method;
  } else if (proposed.subject.starts_with("preset:")) {
    proposed.remark = "downloads only";
  }
  return proposed;
}

}  // namespace

// A grant around a secret's file leaves it hidden, but one that names it does not.
std::optional<std::string> credentials_at(const plan::Plan& plan, const std::string& path) {
  for (const policy::Secret& secret : plan.network.secrets) {
    if (secret.source != policy::Secret::Source::File) continue;
    if (resolve(secret.words.at(0)).path == resolve(path).path) return path;
  }
  return host::credential_store_at(path, plan.locations.home);
}

std::vector<Proposed> propose_additions(const plan::Plan& plan, const record::RunLog& log) {
  std::vector<Proposed> all;
  propose_paths(plan, log, all);
  std::set<std::string> hosts;
  for (const auto& [number, tally] : log.tallies) {
    const record::Event& event = tally.event;
    if (event.allowed || !record::is_plain_host(event.host) ||
        event.reason == record::kNeedlessLookup)
      continue;
    Proposed proposed = propose_host(event);
    if (hosts.insert(proposed.subject).second) all.push_back(std::move(proposed));
  }
  return all;
}

}  // namespace corral::cli
