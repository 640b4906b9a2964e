#include "workspace/scan/late_scan.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <utility>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "base/threads.h"
#include "host/guard_list.h"
#include "host/locations.h"
#include "plan/visibility.h"
#include "policy/glob.h"
#include "workspace/file_system.h"
#include "workspace/parsers.h"
#include "workspace/scan/covers.h"
#include "workspace/scan/git_holds.h"
#include "workspace/scan/secret_file.h"
#include "workspace/scan/tree_watch.h"
#include "workspace/scan/write_times.h"

namespace corral::workspace {
namespace {

constexpr std::chrono::milliseconds kLateScanRound{200};
constexpr std::uint64_t kLongestWaitForGit = 2'000'000'000;
constexpr std::size_t kMostFilesWaiting = 100'000;
constexpr std::size_t kMostFilesPolled = 1'000;

bool is_among_packages(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), host::is_dependency_folder);
}

class LateCoverer {
 public:
  LateCoverer(const plan::Plan& plan, const SecretFiles& at_launch, sandbox::LateCovers& sandbox,
              std::uint64_t launch, LateScan::Findings& findings)
      : plan_(plan),
        at_launch_(at_launch),
        rules_(plan.workspace.scan),
        sandbox_(sandbox),
        launch_(launch),
        writes_(sandbox, launch),
        findings_(findings) {
    for (policy::FileRule& rule : rules_.deny_globs) rule.path = resolve(rule.path).path;
  }

  // Until the descriptor is readable. The flag is set first, and cuts a large folder short.
  void run(int stop, const std::atomic<bool>& is_over) {
    TreeWatch tree(
        tops(), [this](const std::string& folder) { return wants(folder); },
        [&](const TreeWatch::File& file) {
          if (!is_over) notice(file);
        });
    for (auto round = std::chrono::steady_clock::now();;) {
      std::array<pollfd, 2> waits = {{{stop, POLLIN, 0}, {tree.fd(), POLLIN, 0}}};
      const auto rest = untold_.empty() ? kLateScanRound : kTimeBetweenEvents;
      poll(waits.data(), waits.size(), tree.is_walking() ? 0 : static_cast<int>(rest.count()));
      if (waits[0].revents != 0) return;
      if (waits[1].revents != 0) tree.read_events();
      tree.walk_on();
      writes_.look();
      tell_watchers();
      if (std::chrono::steady_clock::now() < round) continue;
      round = std::chrono::steady_clock::now() + kLateScanRound;
      tree.poll_unwatched();
      for (const auto& [path, file] : std::exchange(waiting_, {})) {
        if (!is_over) judge(file);
      }
    }
  }

 private:
  using Name = std::pair<std::uint64_t, std::string>;  // a folder's inode, and a name in it

  using Version = std::pair<std::uint64_t, std::size_t>;  // a time of change, and a text's hash

  static Name name_in_folder(const TreeWatch::File& file) {
    return {file.folder_inode, std::string(name_of(file.path))};
  }

  [[nodiscard]] bool scans(const std::string& path) const {
    const std::string& project = plan_.locations.project;
    if (rules_.mode.value < policy::ScanMode::Mask || !is_within(path, project) ||
        !host::can_be_project(plan_.locations)) {
      return false;
    }
    const std::string_view inner = relative_to(path, project);
    return !is_among_packages(inner) && std::ranges::count(split(inner, '/'), ".git") == 0;
  }

  [[nodiscard]] std::vector<std::string> tops() const {
    std::vector<std::string> folders;
    if (scans(plan_.locations.project)) folders.push_back(plan_.locations.project);
    for (const policy::FileRule& rule : rules_.deny_globs) {
      std::string folder = rule.path;
      while (!has_entry(folder) && folder != "/") folder = std::string(parent_of(folder));
      if (plan::is_shown(plan_.launch, folder)) folders.push_back(std::move(folder));
    }
    return folders;
  }

  [[nodiscard]] bool wants(const std::string& folder) const {
    if (is_within(folder, "/proc") || is_within(folder, "/sys") ||
        !plan::is_shown(plan_.launch, folder)) {
      return false;
    }
    return scans(folder) ||
           std::ranges::any_of(rules_.deny_globs, [&](const policy::FileRule& rule) {
             return is_within(rule.path, folder) ||
                    (is_within(folder, rule.path) &&
                     policy::may_match_within(rule.glob, relative_to(folder, rule.path)));
           });
  }

  // init keeps the plan's covers in place, the guard has its own copy of a masked config, and a
  // review that works on a copy sees nothing that the host does.
  [[nodiscard]] bool needs_no_cover(const TreeWatch::File& file) const {
    const plan::Mount* mount = plan::mount_at(plan_.launch.mounts, file.path);
    const plan::StagedFolder* stage = plan::staged_around(plan_.launch, file.path);
    return mount == nullptr || mount->kind == plan::Mount::Kind::Hide ||
           (mount->kind == plan::Mount::Kind::Freeze && mount->path == file.path &&
            !file.may_have_changed) ||
           (stage != nullptr && stage->overlay.empty()) ||
           std::ranges::any_of(plan_.workspace.guard.covered,
                               [&](const plan::GuardSpec::Covered& covered) {
                                 return covered.hides_credentials && covered.path == file.path;
                               });
  }

  // Most files that a build writes are of no concern, and wait to be judged many at a time.
  void notice(const TreeWatch::File& file) {
    if (const auto masked = at_launch_.find(file.path); masked != at_launch_.end()) {
      covered_.emplace(name_in_folder(file), masked->second);
    }
    const bool may_matter = file.may_have_changed || covered_.contains(name_in_folder(file));
    if ((!may_matter && !is_marked(file.path)) || needs_no_cover(file)) return;
    const bool is_scanned = scans(file.path);
    if (covered_.contains(name_in_folder(file)) ||
        plan::deny_glob_over(rules_, file.path) != nullptr ||
        (is_scanned && role_at(file.path) != FileRole::Other)) {
      judge(file);
    } else if (is_scanned && file.may_have_changed && waiting_.size() < kMostFilesWaiting) {
      waiting_.emplace(file.path, file);
    }
  }

  void look_again(const TreeWatch::File& file) {
    if (waiting_.size() < kMostFilesPolled) waiting_.emplace(file.path, file);
  }

  void judge(const TreeWatch::File& file) {
    const std::string& path = file.path;
    const plan::Visibility::Kind seen = plan::visibility_without_links(plan_, path).kind;
    struct stat status {};
    if (seen < plan::Visibility::Kind::Masked || lstat(path.c_str(), &status) < 0 ||
        !S_ISREG(status.st_mode)) {
      return;
    }
    const bool cannot_be_written = seen != plan::Visibility::Kind::Writable ||
                                   plan::staged_around(plan_.launch, path) != nullptr ||
                                   covered_.contains(name_in_folder(file));
    // Who fills it is not known yet, and that may not close it for a long time.
    if (status.st_size == 0 && !cannot_be_written) {
      if (is_marked(path) && changed_time(status) >= launch_) look_again(file);
      return;
    }
    const bool is_new = is_marked(path) && !seen_.contains(name_in_folder(file));
    const bool is_hosts =
        cannot_be_written || has_private_copy(path) || !writes_.may_be_the_commands(status, is_new);
    if (is_marked(path)) seen_.insert(name_in_folder(file));

    const policy::FileRule* glob = plan::deny_glob_over(rules_, path);
    if (glob != nullptr && glob->access == policy::Access::Deny)
      return deny(file, status, is_hosts);
    if (glob != nullptr && is_hosts && seen == plan::Visibility::Kind::Writable) {
      cover(file, {plan::Mount::Kind::Freeze, path});
    }
    const bool was_scanned = !file.may_have_changed && changed_time(status) < launch_;
    if (!was_scanned && (scans(path) || seen == plan::Visibility::Kind::Masked))
      mask(file, status, is_hosts);
  }

  // The command writes that copy, and not the host's file.
  [[nodiscard]] bool has_private_copy(const std::string& path) const {
    return std::ranges::any_of(
        plan_.workspace.guard.covered,
        [&](const plan::GuardSpec::Covered& covered) { return is_within(path, covered.path); });
  }

  [[nodiscard]] bool is_marked(const std::string& path) const {
    return role_at(path) != FileRole::Other || plan::deny_glob_over(rules_, path) != nullptr;
  }

  // A match that the command may have written stays its own, unless it looks like a secret.
  void deny(const TreeWatch::File& file, const struct stat& status, bool is_hosts) {
    if (!is_hosts) {
      if (is_among_packages(file.path)) return;
      const bool is_keys = role_of(name_of(file.path)) == FileRole::Keys;
      const auto secret = SecretFile::at(file.path, is_keys ? FileRole::Keys : FileRole::Settings);
      if (secret.is_harmless()) return leave_open(file.path);
      if (comes_from_git(file, status, secret)) return;
    }
    cover(file, {plan::Mount::Kind::Hide, file.path});
  }

  void mask(const TreeWatch::File& file, const struct stat& status, bool is_hosts) {
    const bool was_covered = covered_.contains(name_in_folder(file));
    const FileRole role = was_covered ? covered_.at(name_in_folder(file)) : role_at(file.path);
    if ((!is_hosts && role == FileRole::Other) ||
        (!was_covered && is_passed_over(plan_, file.path))) {
      return;
    }
    SecretFile secret = SecretFile::at(file.path, role);
    if (!was_covered) {
      if (secret.is_harmless() || scan_for_secrets({{file.path}}).found.empty()) return;
      if (!is_hosts && !kHoldsIssuedToken(secret.content.value_or("")))
        return leave_open(file.path);
      if (comes_from_git(file, status, secret)) return;
    }
    if (rules_.mode.value != policy::ScanMode::Mask && role != FileRole::GitConfig)
      secret.masked.reset();
    const plan::Mount mount = secret.cover();
    cover(file, mount);
    // The event that this leads to comes back here, and must not lead to another.
    const Version version{changed_time(status), std::hash<std::string>()(mount.source)};
    if (std::exchange(versions_[name_in_folder(file)], version) != version)
      untold_[file.path] = std::chrono::steady_clock::now() + kTimeBetweenEvents;
  }

  // A watcher of the folder has heard the host's save before the masked copy had it.
  void tell_watchers() {
    std::erase_if(untold_, [](const auto& due) {
      if (std::chrono::steady_clock::now() < due.second) return false;
      tell_folders_watchers(due.first);
      return true;
    });
  }

  // Also while that is not known yet: git writes its index after the files that it checks out.
  bool comes_from_git(const TreeWatch::File& file, const struct stat& status,
                      const SecretFile& secret) {
    if (is_index_locked(plan_.locations, file.path) &&
        WriteTimes::now() < changed_time(status) + kLongestWaitForGit) {
      waiting_.emplace(file.path, file);
      return true;
    }
    return secret.is_known_from(read_tracked_versions(plan_.locations, {file.path})) ||
           has_changed(file.path, status);
  }

  // Then an event is on its way, or the file is gone.
  static bool has_changed(const std::string& path, const struct stat& before) {
    struct stat status {};
    return lstat(path.c_str(), &status) < 0 || status.st_ino != before.st_ino;
  }

  void leave_open(const std::string& path) {
    if (findings_.left_open.size() < kMostFilesPolled) findings_.left_open.insert(path);
  }

  void cover(const TreeWatch::File& file, const plan::Mount& mount) {
    if (mount.kind != plan::Mount::Kind::Freeze)
      covered_.emplace(name_in_folder(file), role_at(file.path));
    // An overlay may not show a file that the host has made beneath it until much later.
    if (!sandbox_.cover(mount)) return look_again(file);
    findings_.left_open.erase(file.path);
    if (!at_launch_.contains(file.path)) findings_.covered.insert(file.path);
  }

  const plan::Plan& plan_;
  const SecretFiles& at_launch_;
  plan::ScanSpec rules_;  // with no link in the folders of its globs
  sandbox::LateCovers& sandbox_;
  std::uint64_t launch_;
  WriteTimes writes_;
  LateScan::Findings& findings_;
  std::map<std::string, TreeWatch::File> waiting_;  // for the next round
  std::map<Name, FileRole> covered_;                // hidden or masked
  std::set<Name> seen_;
  std::map<Name, Version> versions_;  // of the masked files
  std::map<std::string, std::chrono::steady_clock::time_point> untold_;
};

}  // namespace

LateScan::LateScan(const plan::Plan& plan, const SecretFiles& at_launch,
                   std::unique_ptr<sandbox::LateCovers> sandbox, std::uint64_t launch)
    : sandbox_(std::move(sandbox)), thread_(new_thread([this, &plan, &at_launch, launch] {
        try {
          LateCoverer(plan, at_launch, *sandbox_, launch, findings_)
              .run(running_.reader.get(), is_over_);
        } catch (const std::exception& failure) {
          findings_.failure = failure.what();
          sandbox_.reset();  // which ends the run
        }
      })) {}

void LateScan::stop() {
  // A fork may hold the pipe too, so closing it would not be enough.
  if (!is_over_.exchange(true)) write_insistently(running_.writer.get(), "x");
}

const LateScan::Findings& LateScan::finish() {
  stop();
  if (thread_.joinable()) thread_.join();
  return findings_;
}

}  // namespace corral::workspace
