// Among rules for one operation the last match wins, so the plan's mounts, which are in order from
// the outside in, become rules in that order. They all name the same operations: a rule for a
// narrower operation would outrank them whatever its place.
#include "plan/seatbelt/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/embedded.h"
#include "base/error.h"
#include "base/path.h"
#include "plan/seatbelt/sbpl.h"
#include "policy/keys_macos.h"

namespace corral::plan {

std::span<const EmbeddedFile> seatbelt_sections();

namespace {

using SbplFilters = std::vector<std::string>;

// Rules match names and not files, so a hard link counts as a write and a clone as a read.
constexpr std::string_view kAllowReading =
    "allow file-read* file-map-executable file-clone process-exec";
constexpr std::string_view kAllowAll =
    "allow file-read* file-map-executable file-clone process-exec file-write* file-link";
constexpr std::string_view kDenyAll =
    "deny file-read* file-map-executable file-clone process-exec file-write* file-link";
constexpr std::string_view kDenyWriting = "deny file-write* file-link";
constexpr std::string_view kAllowDevice = "allow file-read* file-write* file-ioctl";

// Seatbelt takes seconds to compile a few thousand filters, and fails on many more.
constexpr std::size_t kMaxSeatbeltPaths = 10'000;
constexpr std::size_t kNamesInRegex = 16;

constexpr std::string_view kProfileHeading =
    R"(; A Seatbelt profile made by corral. It takes these parameters, all optional:
;   RUN         the run's folder, by its real name: RUN/w is writable and RUN/r readable
;   TTY         the terminal that the command may use
;   PROXY_PORT  the gateway's port on localhost
;   TAG         a mark on each denial in the system log
)";

std::string_view action_for(const Mount& mount) {
  switch (mount.kind) {
    case Mount::Kind::Host:
      return mount.writable ? kAllowAll : kAllowReading;
    case Mount::Kind::Device:
      return kAllowDevice;
    case Mount::Kind::Freeze:
      return kDenyWriting;
    case Mount::Kind::Hide:
    case Mount::Kind::Home:  // the host's folder of this name
    case Mount::Kind::Temporary:
      return kDenyAll;
    default:
      return {};
  }
}

template <typename Paths>
SbplFilters filters_for(const Paths& paths, std::string (*filter)(std::string_view)) {
  SbplFilters filters;
  for (const auto& path : paths) filters.push_back(filter(path));
  return filters;
}

std::string run_folders_filter() {
  return "(prefix " + sbpl_string(seatbelt_path(kRunFolderPrefix)) + ")";
}

std::string unix_socket_filter(std::string_view end, const std::string& path_filter) {
  return fmt::format("({} unix-socket {})", end, path_filter);
}

// Outbound rules take only `remote`: a `local` filter there would match every destination.
SbplFilters port_filters(std::string_view end, const std::set<std::uint16_t>& ports) {
  if (ports.contains(policy::kEveryPort)) return {fmt::format("({} tcp \"localhost:*\")", end)};
  SbplFilters filters;
  for (const std::uint16_t port : ports) {
    filters.push_back(fmt::format("({} tcp \"localhost:{}\")", end, port));
  }
  return filters;
}

class ProfileMaker {
 public:
  explicit ProfileMaker(const LaunchSpec& spec)
      : spec_(spec), mounts_(spec.mounts), writable_(writable_grants(spec)) {
    for (const std::string& path : spec.seatbelt.future_guarded) {
      mounts_.push_back({Mount::Kind::Freeze, path, FileKind::Missing});
    }
    std::ranges::stable_sort(mounts_, path_order,
                             [](const Mount& mount) { return seatbelt_path(mount.path); });
    for (const Mount& mount : mounts_) {
      if (mount.kind == Mount::Kind::Home) private_.push_back(mount.source);
    }
  }

  std::string make() {
    out_.verbatim(kProfileHeading);
    out_.verbatim(seatbelt_section("base"));
    for (const std::string& service : spec_.seatbelt.services) {
      out_.verbatim("\n");
      out_.verbatim(seatbelt_section(service));
    }
    add_paths();
    add_future_paths(Mount::Kind::Freeze, kDenyWriting);
    add_future_paths(Mount::Kind::Hide, kDenyAll);
    add_patterns();
    add_private_folders();
    add_pipes();
    add_ways_in();
    if (spec_.seatbelt.services.contains("parent_folders")) add_parent_folders();
    add_pins();
    add_folder_clones();
    add_access_lists();
    add_sockets();
    add_ports();
    return out_.text();
  }

 private:
  static bool is_future(const Mount& mount) {
    return mount.shape == FileKind::Missing &&
           (mount.kind == Mount::Kind::Hide || mount.kind == Mount::Kind::Freeze);
  }

  void add_paths() {
    out_.heading("Files, from the outside in: grants, denials, guarded files and corral's own.");
    std::string_view action;
    SbplFilters filters;
    for (const Mount& mount : mounts_) {
      if (action_for(mount).empty() || is_future(mount)) continue;
      if (action_for(mount) != action) out_.rule(action, std::exchange(filters, {}));
      action = action_for(mount);
      filters.push_back(subpath_filter(mount.path));
    }
    out_.rule(action, filters);
  }

  [[nodiscard]] std::string_view grant_around(std::string_view path) const {
    const Mount* mount = mount_at(spec_.mounts, parent_of(path));
    while (mount != nullptr && mount->kind != Mount::Kind::Host) {
      mount = mount_at(spec_.mounts, parent_of(mount->path));
    }
    return mount == nullptr ? std::string_view("/") : mount->path;
  }

  // What does not exist has no spelling on disk yet, and nothing is granted beneath it.
  void add_future_paths(Mount::Kind kind, std::string_view action) {
    std::map<std::string_view, std::vector<std::string>> names;
    for (const Mount& mount : mounts_) {
      if (mount.kind != kind || !is_future(mount)) continue;
      const std::string_view folder = grant_around(mount.path);
      names[folder].emplace_back(relative_to(mount.path, folder));
    }
    SbplFilters filters;
    for (const auto& [folder, all] : names) {
      for (auto first = all.begin(); first != all.end();) {
        const auto last = first + std::min<std::ptrdiff_t>(all.end() - first, kNamesInRegex);
        filters.push_back(names_filter(folder, {first, last}));
        first = last;
      }
    }
    out_.heading(kind == Mount::Kind::Hide
                     ? "Denied paths that do not exist yet, in any letter case."
                     : "Guarded and read-only paths that do not exist yet, in any letter case.");
    out_.rule(action, filters);
  }

  void add_patterns() {
    out_.heading("Deny globs, in any letter case. They give way only to a grant of an exact path.");
    for (const SeatbeltSpec::Pattern& pattern : spec_.seatbelt.patterns) {
      std::string filter = glob_filter(pattern.folder, pattern.glob);
      for (const std::string& path : pattern.exceptions) {
        filter.append("\n    (require-not ").append(subpath_filter(path)).append(")");
      }
      out_.rule(pattern.hides ? kDenyAll : kDenyWriting,
                {pattern.exceptions.empty() ? filter : "(require-all " + filter + ")"});
    }
  }

  void add_private_folders() {
    out_.heading("The private home and this run's folder. Other runs' folders stay closed.");
    out_.rule(kDenyAll, {run_folders_filter()});
    out_.rule(kAllowAll, filters_for(private_, subpath_filter));
    out_.verbatim(fmt::format(R"((if (param "RUN")
  (let ((writable (string-append (param "RUN") "/{}")))
    (allow file-read-metadata (literal (param "RUN")))
    ({} (subpath (string-append (param "RUN") "/{}")))
    ({} (subpath writable))
    (deny file-write-unlink (literal writable))
    (allow network-bind network-inbound (local unix-socket (subpath writable)))
    (allow network-outbound (remote unix-socket (subpath writable)))))
)",
                              kRunWritable, kAllowReading, kRunReadable, kAllowAll));
  }

  // Reading one would take what the host's programs send each other.
  void add_pipes() {
    SbplFilters filters;
    for (const Mount& mount : mounts_) {
      const bool is_read_only =
          action_for(mount) == kAllowReading || action_for(mount) == kDenyWriting;
      if (!is_read_only || mount.shape != FileKind::Folder) continue;
      std::string filter = "(require-all (vnode-type FIFO) " + subpath_filter(mount.path);
      const auto spare = [&](const std::string& path, const std::string& inner) {
        if (path != mount.path && is_within(seatbelt_path(path), seatbelt_path(mount.path))) {
          filter.append("\n    (require-not " + inner + ")");
        }
      };
      for (const Mount& inner : mounts_) {
        if (inner.kind == Mount::Kind::Host) spare(inner.path, subpath_filter(inner.path));
      }
      for (const std::string& path : spec_.named_grants.all) spare(path, literal_filter(path));
      for (const std::string& home : private_) spare(home, subpath_filter(home));
      spare(std::string(kRunFolderPrefix), run_folders_filter());
      filters.push_back(filter + ")");
    }
    out_.heading("Named pipes in read-only folders, unless a rule names the pipe.");
    out_.rule("deny file-read-data", filters);
  }

  void add_ways_in() {
    std::set<std::string> paths;
    const auto add_from = [&](std::string_view path) {
      for (; path != "/"; path = parent_of(path)) paths.emplace(path);
    };
    add_from(parent_of(seatbelt_path(kRunFolderPrefix)));
    for (const std::string& home : private_) add_from(parent_of(seatbelt_path(home)));
    for (const std::string& path : spec_.seatbelt.known_to_exist) add_from(seatbelt_path(path));
    for (const Mount& mount : mounts_) {
      const std::string path = seatbelt_path(mount.path);
      if (mount.kind == Mount::Kind::Link || mount.kind == Mount::Kind::Socket) add_from(path);
      if (mount.kind == Mount::Kind::Host || mount.kind == Mount::Kind::Device) {
        add_from(parent_of(path));
      }
    }
    out_.heading("The folders and links that lead to a grant can be passed, but not listed.");
    out_.rule("allow file-read-metadata", filters_for(paths, literal_filter));
  }

  void add_parent_folders() {
    std::set<std::string> paths;
    for (std::string_view path = parent_of(spec_.locations.project); path != "/";
         path = parent_of(path)) {
      const Mount* mount = mount_at(spec_.mounts, path);
      if (mount == nullptr || mount->kind != Mount::Kind::Hide) paths.emplace(path);
    }
    out_.heading("But those above the project can be listed, unless they are denied.");
    out_.rule("allow file-read-data", filters_for(paths, literal_filter));
  }

  void add_pins() {
    const std::set<std::string, std::less<>> grants(writable_.begin(), writable_.end());
    std::set<std::string> pins(private_.begin(), private_.end());
    for (const Mount& mount : mounts_) {
      const bool pins_itself = mount.kind == Mount::Kind::Pin ||
                               (mount.kind == Mount::Kind::Host && mount.shape == FileKind::Folder);
      std::vector<std::string_view> chain;
      std::string_view path = pins_itself ? std::string_view(mount.path) : parent_of(mount.path);
      for (; path != "/"; path = parent_of(path)) {
        chain.push_back(path);
        if (grants.contains(path)) pins.insert(chain.begin(), chain.end());
      }
    }
    const SbplFilters filters = filters_for(pins, literal_filter);
    out_.heading("Pinned folders: a rename would carry a file out from under its rule.");
    out_.rule("deny file-write-unlink", filters);
    if (filters.empty()) return;
    std::string any;
    for (const std::string& filter : filters) any.append("\n    ").append(filter);
    out_.rule("deny file-write-create",
              {"(require-all (vnode-type SYMLINK) (require-any" + any + "))"});
  }

  // The kernel asks only about the top of a folder that is cloned, and then copies all of it.
  void add_folder_clones() {
    std::set<std::string> folders;
    const auto add_above = [&](std::string_view path) {
      while (path != "/") {
        path = parent_of(path);
        const Mount* around = mount_at(spec_.mounts, path);
        if (around != nullptr && action_for(*around) != kDenyAll) folders.emplace(path);
      }
    };
    add_above(kRunFolderPrefix);
    for (const Mount& mount : mounts_) {
      if (action_for(mount) == kDenyAll) add_above(mount.path);
    }
    SbplFilters filters;
    for (const SeatbeltSpec::Pattern& pattern : spec_.seatbelt.patterns) {
      if (!pattern.hides) continue;
      add_above(pattern.folder);
      filters.push_back("(require-all (vnode-type DIRECTORY) " + subpath_filter(pattern.folder) +
                        ")");
    }
    for (const std::string& folder : folders) filters.push_back(literal_filter(folder));
    out_.heading("A folder that may hold a denied file cannot be cloned whole.");
    out_.rule("deny file-clone", filters);
  }

  void add_access_lists() {
    out_.heading("An access list could keep corral from seeing or holding a guarded file.");
    out_.rule("deny file-write-acl", {"(prefix \"/\")"});
  }

  // Seatbelt cannot tell who made a socket, so one in a granted folder could be the host's.
  void add_sockets() {
    SbplFilters own;
    SbplFilters reached;
    for (const std::string& home : private_) {
      own.push_back(unix_socket_filter("local", subpath_filter(home)));
      reached.push_back(unix_socket_filter("remote", subpath_filter(home)));
    }
    for (const Mount& mount : mounts_) {
      if (mount.kind != Mount::Kind::Socket) continue;
      reached.push_back(unix_socket_filter("remote", subpath_filter(mount.path)));
    }
    out_.heading("Unix sockets: those in the private folders, and those granted by name.");
    out_.rule("allow network-bind network-inbound", own);
    out_.rule("allow network-outbound", reached);
  }

  void add_ports() {
    const SeatbeltSpec& seatbelt = spec_.seatbelt;
    out_.heading("The network: ports on localhost, and no DNS.");
    out_.rule("allow network-bind network-inbound", port_filters("local", seatbelt.listen_ports));
    out_.rule("allow network-outbound", port_filters("remote", seatbelt.connect_ports));
    out_.rule("deny network-outbound", port_filters("remote", seatbelt.denied_ports));
    if (!seatbelt.may_use_proxy) return;
    out_.verbatim(R"((if (param "PROXY_PORT")
  (allow network-outbound (remote tcp (string-append "localhost:" (param "PROXY_PORT")))))
)");
  }

  const LaunchSpec& spec_;
  std::vector<Mount> mounts_;  // in the order of the names that Seatbelt knows them by
  std::vector<std::string> writable_;
  std::vector<std::string> private_;
  SbplWriter out_;
};

}  // namespace

std::string seatbelt_profile(const LaunchSpec& spec) {
  if (spec.mounts.size() > kMaxSeatbeltPaths) {
    throw Error(fmt::format("the rules cover {} paths, and a Seatbelt profile can have {}",
                            spec.mounts.size(), kMaxSeatbeltPaths),
                {{"fix", "deny whole folders rather than each file in them"}});
  }
  return ProfileMaker(spec).make();
}

std::string_view seatbelt_section(std::string_view name) {
  const std::span<const EmbeddedFile> sections = seatbelt_sections();
  const auto found = std::ranges::find(sections, name, &EmbeddedFile::name);
  if (found == sections.end()) throw Error(fmt::format("this build lacks {}.sbpl", name));
  return found->text;
}

}  // namespace corral::plan
