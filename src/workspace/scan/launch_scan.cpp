#include "workspace/scan/launch_scan.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iterator>

#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/repository.h"
#include "plan/claims.h"

namespace corral {
namespace {

constexpr std::chrono::milliseconds kLongestWarningDelay{50};
constexpr std::size_t kMostSecretsShown = 5;
constexpr std::size_t kMostFilesHidden = 10'000;

std::vector<Fix> secret_rows(const std::vector<FoundSecret>& found, const Places& places) {
  std::vector<Fix> rows;
  for (const FoundSecret& secret : found) {
    if (rows.size() == kMostSecretsShown) {
      rows.push_back({fmt::format("and {} more", found.size() - rows.size()), "corral scan"});
      break;
    }
    rows.push_back({"found", describe_secret(secret, places.current)});
  }
  return rows;
}

void warn_of_secrets(const std::string& text, const std::vector<FoundSecret>& found,
                     const Places& places) {
  if (found.empty()) return;
  std::vector<Fix> rows = secret_rows(found, places);
  rows.push_back({"to hide them", "scan: hide in corral.yaml, or --deny PATH"});
  report(Error(text, rows));
}

// The command could open what is the user's own by giving it another mode.
void count_unread_as_found(ScanResult& result) {
  for (const std::string& path : result.unread) {
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0 && status.st_uid != geteuid()) continue;
    result.found.push_back({path, 0, "unreadable, so not scanned"});
  }
}

[[noreturn]] void refuse_for_secrets(const Plan& plan, std::string_view reason,
                                     const std::vector<FoundSecret>& found,
                                     std::vector<Fix> fixes) {
  std::vector<Fix> rows = secret_rows(found, plan.places);
  std::ranges::move(fixes, std::back_inserter(rows));
  throw error_at(plan.scan.mode.origin, reason, rows);
}

void hide_or_refuse(Plan& plan, const ScanResult& result) {
  if (result.found.empty()) return;
  const std::string first = shell_quote(result.found.front().path);
  if (plan.scan.mode.value == ScanMode::Refuse) {
    refuse_for_secrets(
        plan, "\"scan: refuse\", and the project holds secrets", result.found,
        {{"hide a file", "--deny " + first}, {"or let it be read", "--ro " + first}});
  }
  std::vector<FoundSecret> in_git;
  std::vector<ResolvedPath> paths;
  for (const FoundSecret& secret : result.found) {
    if (secret.kind == kGitCredentialKind) in_git.push_back(secret);
    if (paths.empty() || paths.back().path != secret.path) {
      paths.push_back({secret.path, resolve(secret.path).kind});
    }
  }
  if (!in_git.empty()) {
    refuse_for_secrets(plan, "\"scan: hide\" cannot hide git's config, as git would stop working",
                       in_git,
                       {{"take the credential out", "git config --local --edit"},
                        {"or let it be read", "--ro " + shell_quote(in_git.front().path)}});
  }
  if (!result.is_whole || paths.size() > kMostFilesHidden) {
    refuse_for_secrets(plan, "there are too many secrets to hide one by one", result.found,
                       {{"hide whole folders", "--deny PATH"}});
  }
  std::vector<Mount> covers;
  for (const ResolvedPath& where : paths)
    covers.push_back({Mount::Kind::Hide, where.path, where.kind});
  add_covers(plan, std::move(covers), true);
  for (const ResolvedPath& where : paths) {
    plan.rows.push_back({"fs", "deny", where.path, plan.scan.mode.origin, "covering mount"});
  }
}

}  // namespace

std::vector<std::string> paths_to_scan(const std::string& project) {
  const std::string common = find_repository(project).common_folder;
  if (common.empty() || is_within(common, project)) return {project};
  return {project, join_path(common, "config")};
}

LaunchScan::LaunchScan(Plan& plan, bool quiet) : plan_(plan) {
  const ScanMode mode = plan.scan.mode.value;
  if (mode == ScanMode::Off) return;
  request_.passes_over = [&plan](const std::string& path) {
    return !is_shown(plan, path) ||
           (std::ranges::count(plan.scan.exempt, path) > 0 && resolve(path).kind == FileKind::File);
  };
  request_.paths = paths_to_scan(plan.places.project);
  std::erase_if(request_.paths, request_.passes_over);
  // The home is no project, though a grant may lie within it.
  if (mode == ScanMode::Warn && !can_be_project(plan.places)) return;
  if (mode == ScanMode::Warn) {
    const auto deadline = std::chrono::steady_clock::now() + kLongestWarningDelay;
    request_.should_stop = [deadline] { return std::chrono::steady_clock::now() > deadline; };
    early_ = scan_for_secrets(request_);
    warn_of_secrets("the command can read secrets in this project", early_.found, plan.places);
    return;
  }
  ScanResult result = scan_for_secrets(request_);
  count_unread_as_found(result);
  hide_or_refuse(plan, result);
  if (quiet || result.found.empty()) return;
  report(Error("files with secrets are hidden from the command",
               secret_rows(result.found, plan.places)));
}

LaunchScan::~LaunchScan() {
  stop();
}

void LaunchScan::resume() {
  if (early_.is_whole) return;
  request_.should_stop = [this] { return is_over_.load(); };
  request_.threads = 1;
  thread_ = std::thread([this] {
    try {
      late_ = scan_for_secrets(request_);
    } catch (const std::exception&) {
      late_.is_whole = false;
    }
  });
}

void LaunchScan::stop() {
  is_over_ = true;
  if (thread_.joinable()) thread_.join();
}

void LaunchScan::conclude() {
  stop();
  std::vector<FoundSecret> unsaid;
  std::ranges::set_difference(late_.found, early_.found, std::back_inserter(unsaid));
  warn_of_secrets("the command could read secrets in this project", unsaid, plan_.places);
  if (!late_.is_whole)
    report("the run ended before the scan for secrets did; for all of it: corral scan");
}

}  // namespace corral
