#include "workspace/scan/launch_scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <iterator>

#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/threads.h"
#include "host/locations.h"
#include "workspace/scan/covers.h"
#include "workspace/scan/git_holds.h"
#include "workspace/scan/write_times.h"

namespace corral::workspace {
namespace {

constexpr std::chrono::milliseconds kLongestWarningDelay{50};
constexpr std::size_t kMostPathsNamed = 5;

std::string from_here(const std::string& path, const host::Locations& locations) {
  return is_within(path, locations.current) ? std::string(relative_to(path, locations.current))
                                            : path;
}

std::string name_paths(const std::vector<std::string>& paths, const host::Locations& locations) {
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    if (names.size() == kMostPathsNamed) {
      return fmt::format("{} and {} more", join(names, ", "), paths.size() - names.size());
    }
    names.push_back(from_here(path, locations));
  }
  return join(names, ", ");
}

void warn_of_secrets(const std::string& text, const std::vector<FoundSecret>& found,
                     const host::Locations& locations) {
  if (found.empty()) return;
  std::vector<Fix> rows = secret_rows(found, locations);
  rows.push_back({"to hide them", "scan: hide in corral.yaml, or --deny PATH"});
  report(Error(text, rows));
}

void report_covers(const SecretCovers& covers, const plan::Plan& plan) {
  if (covers.files.empty()) return;
  std::vector<std::string> parts;
  if (!covers.masked.empty()) {
    parts.push_back("secrets are masked in " + name_paths(covers.masked, plan.locations) +
                    " (read-only copies)");
  }
  if (!covers.denied.empty()) {
    const bool is_instead = plan.platform == host::Platform::Macos &&
                            plan.workspace.scan.mode.value == policy::ScanMode::Mask;
    parts.push_back(fmt::format("files with secrets are hidden{}: {}",
                                is_instead ? ", as macOS cannot show a masked copy" : "",
                                name_paths(covers.denied, plan.locations)));
  }
  std::string example = (covers.masked.empty() ? covers.denied : covers.masked).front();
  for (const std::string& path : covers.denied) {
    if (role_at(path) != FileRole::GitConfig) continue;
    parts.emplace_back("git fails without its config");
    example = path;
    break;
  }
  report(fmt::format("{}; --ro {} shows the real file", join(parts, "; "),
                     shell_quote(from_here(example, plan.locations))));
}

void warn_of_copies_in_git(const SecretCovers& covers, const host::Locations& locations) {
  const std::vector<std::string> held = find_in_objects(locations, covers.readable);
  if (held.empty()) return;
  report(Error("the command can still read these from git, where a stash or a commit holds them: " +
                   name_paths(held, locations),
               {{"fix", "change those secrets, or remove them from git's history and stashes"}}));
}

void report_failure(const LateScan::Findings& findings) {
  if (!findings.failure.empty()) report("cannot cover new files: " + findings.failure);
}

void report_new_files(const LateScan::Findings& findings, const host::Locations& locations,
                      bool quiet) {
  report_failure(findings);
  const auto say = [&](std::string_view text, const std::set<std::string>& all) {
    std::vector<std::string> paths;
    std::ranges::copy_if(all, std::back_inserter(paths), has_entry);
    if (!paths.empty() && !quiet) report(fmt::format("{}: {}", text, name_paths(paths, locations)));
  };
  say("denied or masked when they appeared", findings.covered);
  say("left open until the next run, as the command may have written them", findings.left_open);
}

}  // namespace

LaunchScan::LaunchScan(plan::Plan plan, bool quiet) : quiet_(quiet), started_(WriteTimes::now()) {
  SecretCovers covers = cover_secrets(std::move(plan), true);
  plan_ = std::move(covers.plan);
  if (plan_.workspace.scan.mode.value == policy::ScanMode::Warn) warn();
  if (!quiet) report_covers(covers, plan_);
  warn_of_secrets("the command can read secrets that git tracks", covers.tracked, plan_.locations);
  warn_of_copies_in_git(covers, plan_.locations);
  covered_ = std::move(covers.files);
}

void LaunchScan::warn() {
  // The home is no project, though a grant may lie within it.
  if (!host::can_be_project(plan_.locations)) return;
  request_ = request_for_project(plan_.locations.project);
  request_.passes_over = [this](const std::string& path) { return is_passed_over(plan_, path); };
  std::erase_if(request_.paths, request_.passes_over);
  const auto deadline = std::chrono::steady_clock::now() + kLongestWarningDelay;
  request_.should_stop = [deadline] { return std::chrono::steady_clock::now() > deadline; };
  early_ = scan_for_secrets(request_);
  warn_of_secrets("the command can read secrets in this project", early_.found, plan_.locations);
}

LaunchScan::~LaunchScan() {
  stop();
  // init ends the run when the scan fails, and cannot say why.
  if (new_files_ && std::uncaught_exceptions() > 0) report_failure(new_files_->finish());
}

void LaunchScan::resume(const plan::Plan& launched, std::unique_ptr<sandbox::LateCovers> sandbox) {
  if (sandbox) new_files_.emplace(launched, covered_, std::move(sandbox), started_);
  if (early_.is_whole) return;
  request_.should_stop = [this] { return is_over_.load(); };
  request_.threads = 1;
  thread_ = new_thread([this] {
    try {
      late_ = scan_for_secrets(request_);
    } catch (const std::exception&) {
      late_.is_whole = false;
    }
  });
}

void LaunchScan::cover_grant(plan::Plan plan, SecretFiles covered,
                             std::unique_ptr<sandbox::LateCovers> sandbox, std::uint64_t began) {
  GrantScan& grant = grants_.emplace_back();
  grant.plan = std::move(plan);
  grant.covered = std::move(covered);
  grant.new_files.emplace(grant.plan, grant.covered, std::move(sandbox), began);
}

void LaunchScan::stop_covering() {
  if (new_files_) new_files_->stop();
  for (GrantScan& grant : grants_) grant.new_files->stop();
}

void LaunchScan::stop() {
  is_over_ = true;
  if (thread_.joinable()) thread_.join();
}

void LaunchScan::conclude() {
  stop();
  if (new_files_) report_new_files(new_files_->finish(), plan_.locations, quiet_);
  for (GrantScan& grant : grants_)
    report_new_files(grant.new_files->finish(), plan_.locations, quiet_);
  std::vector<FoundSecret> unsaid;
  std::ranges::set_difference(late_.found, early_.found, std::back_inserter(unsaid));
  warn_of_secrets("the command could read secrets in this project", unsaid, plan_.locations);
  if (!late_.is_whole)
    report("the run ended before the scan for secrets did; for all of it: corral scan");
}

}  // namespace corral::workspace
