#include "workspace/scan/covers.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/locations.h"
#include "plan/visibility.h"
#include "workspace/scan/git_holds.h"
#include "workspace/scan/secret_file.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMostSecretsShown = 5;
constexpr std::size_t kShortestTelling = 6;  // a shorter value may be in any text by chance
constexpr std::size_t kMostFilesCovered = 10'000;

// Under `mask`, so that a large log or data set does not hold up an agent's launch.
constexpr std::uint64_t kMostBytesScanned = 8 << 20;

[[noreturn]] void refuse_for_secrets(const plan::Plan& plan, std::string_view reason,
                                     const std::vector<FoundSecret>& found,
                                     std::vector<Fix> fixes) {
  std::vector<Fix> rows = secret_rows(found, plan.locations);
  std::ranges::move(fixes, std::back_inserter(rows));
  throw coded(ErrorCode::SecretsFound,
              policy::error_at(plan.workspace.scan.mode.origin, reason, rows));
}

// The command could open what is the user's own by giving it another mode.
void count_unread_as_found(const plan::Plan& plan, ScanResult& result) {
  for (const std::string& path : result.unread) {
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0 && status.st_uid != geteuid()) continue;
    if (!is_passed_over(plan, path))
      result.found.push_back({path, 0, "unreadable, so not scanned"});
  }
}

class SecretCoverer {
 public:
  SecretCoverer(plan::Plan plan, const ScanResult& result)
      : plan_(std::move(plan)), result_(result) {}

  SecretCovers cover(const SecretFiles& files) {
    std::vector<SecretFile> unsafe;
    std::vector<std::string> paths;
    for (const auto& [path, role] : files) {
      if (is_passed_over(plan_, path)) continue;
      SecretFile file = SecretFile::at(path, role);
      if (is_shortage(file.error)) throw SystemError("read " + path, file.error);
      if (file.is_harmless() && !(hides() && is_found(path))) continue;
      if (!file.is_repositorys_config()) paths.push_back(path);
      unsafe.push_back(std::move(file));
    }
    const auto tracked =
        read_tracked_versions(plan_.locations, hides() ? decltype(paths)() : paths);
    for (SecretFile& file : unsafe) {
      const bool is_known = file.is_known_from(tracked);
      const auto own = tracked.find(file.path);
      const auto is_in_own = [&](const std::string& credential) {
        return credential.size() >= kShortestTelling &&
               own->second.find(credential) != std::string::npos;
      };
      if (is_known || (own != tracked.end() && std::ranges::any_of(file.credentials, is_in_own))) {
        std::ranges::copy_if(result_.found, std::back_inserter(covers_.tracked),
                             [&](const FoundSecret& secret) { return secret.path == file.path; });
      }
      if (!is_known) add(file);
    }
    hide_saved_edits();
    // Seatbelt's rules go by names. A mount moves with its folder, and pinning
    // that would make each rename into or out of it fail.
    const bool pins = hides() || plan_.platform == host::Platform::Macos;
    plan::add_covers(plan_.launch, std::move(mounts_), pins);
    covers_.plan = std::move(plan_);
    return std::move(covers_);
  }

 private:
  [[nodiscard]] bool hides() const {
    return plan_.workspace.scan.mode.value == policy::ScanMode::Hide;
  }

  [[nodiscard]] bool is_found(const std::string& path) const {
    return std::ranges::count(result_.found, path, &FoundSecret::path) > 0;
  }

  // pre-commit leaves a patch of the unstaged edits at each commit, also of a run that saw the real
  // files and had the same private home.
  void hide_saved_edits() {
    constexpr std::string_view kPatches = ".cache/pre-commit";
    const plan::Mount* home = plan::mount_at(plan_.launch.mounts, plan_.locations.home);
    if (home == nullptr || home->kind != plan::Mount::Kind::Home) return;
    const std::string stored = join_path(home->source, kPatches);
    const std::string shown =
        plan_.platform == host::Platform::Macos ? stored : join_path(home->path, kPatches);
    const Fd folder = open_no_links(AT_FDCWD, stored, O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : entries_of(folder.get())) {
      if (entry.name.starts_with("patch") && entry.kind == FolderEntry::Kind::Other &&
          mounts_.size() < kMostFilesCovered) {
        mounts_.push_back({plan::Mount::Kind::Hide, join_path(shown, entry.name), FileKind::File});
      }
    }
  }

  void add(SecretFile& file) {
    if (plan_.platform == host::Platform::Macos || (hides() && file.role != FileRole::GitConfig)) {
      file.masked.reset();
    }
    covers_.files.emplace(file.path, file.role);
    (file.masked ? covers_.masked : covers_.denied).push_back(file.path);
    if (file.content && !file.is_repositorys_config()) covers_.readable.push_back(file.path);
    const char* mechanism = "covering mount";
    if (file.masked) {
      mechanism = file.role == FileRole::GitConfig ? "a copy without the credentials"
                                                   : "a read-only copy with placeholders";
    }
    plan_.explanation.rows.push_back(
        {"fs",
         file.masked ? "mask" : "deny",
         file.path,
         plan_.workspace.scan.mode.origin,
         plan_.platform == host::Platform::Macos ? "Seatbelt" : mechanism,
         {file.path}});
    // The guard gives the command a copy of its own, which it can save settings in.
    if (file.masked && file.is_repositorys_config() && plan::mask_git_config(plan_, file.path))
      return;
    mounts_.push_back(file.cover());
    if (!file.content) mounts_.back().shape = resolve(file.path).kind;
  }

  plan::Plan plan_;
  const ScanResult& result_;
  SecretCovers covers_;
  std::vector<plan::Mount> mounts_;
};

}  // namespace

std::vector<Fix> secret_rows(const std::vector<FoundSecret>& found,
                             const host::Locations& locations) {
  std::vector<Fix> rows;
  for (const FoundSecret& secret : found) {
    if (rows.size() == kMostSecretsShown) {
      rows.push_back({fmt::format("and {} more", found.size() - rows.size()), "corral scan"});
      break;
    }
    rows.push_back({"found", describe_secret(secret, locations.current)});
  }
  return rows;
}

bool is_passed_over(const plan::Plan& plan, const std::string& path) {
  return !plan::is_shown(plan.launch, path) ||
         (std::ranges::count(plan.workspace.scan.exempt, path) > 0 &&
          resolve(path).kind == FileKind::File);
}

SecretCovers cover_secrets(plan::Plan plan, bool remembers) {
  const policy::ScanMode mode = plan.workspace.scan.mode.value;
  // The home is no project, though a grant may lie within it.
  if (mode < policy::ScanMode::Mask ||
      (mode == policy::ScanMode::Mask && !host::can_be_project(plan.locations)))
    return {std::move(plan)};
  ScanRequest request = request_for_project(plan.locations.project);
  request.passes_over = [&plan](const std::string& path) { return is_passed_over(plan, path); };
  std::erase_if(request.paths, request.passes_over);
  if (mode == policy::ScanMode::Mask) request.most_bytes = kMostBytesScanned;
  ScanMemory memory(plan.locations, request.most_bytes);
  memory.lend_to(request);
  ScanResult result = scan_for_secrets(request);
  if (result.shortage != 0) throw SystemError("scan the project for secrets", result.shortage);

  SecretFiles files;
  for (const FoundSecret& secret : result.found) files.emplace(secret.path, secret.role);
  if (mode != policy::ScanMode::Refuse) memory.follow(files, result.unread);
  count_unread_as_found(plan, result);
  for (const FoundSecret& secret : result.found) files.emplace(secret.path, secret.role);
  if (mode == policy::ScanMode::Refuse && !files.empty()) {
    const std::string first = shell_quote(files.begin()->first);
    refuse_for_secrets(
        plan, "\"scan: refuse\", and the project holds secrets", result.found,
        {{"hide a file", "--deny " + first}, {"or let it be read", "--ro " + first}});
  }
  if (!result.is_whole || files.size() > kMostFilesCovered) {
    refuse_for_secrets(plan, "there are too many secrets to cover one by one", result.found,
                       {{"hide whole folders", "--deny PATH"}});
  }
  SecretCovers covers = SecretCoverer(plan, result).cover(files);
  // What a rule denies or grants in this run is still to be followed for the next.
  std::erase_if(files, [&](const auto& file) {
    return !covers.files.contains(file.first) && !is_passed_over(plan, file.first);
  });
  if (remembers) memory.save(files);
  return covers;
}

}  // namespace corral::workspace
