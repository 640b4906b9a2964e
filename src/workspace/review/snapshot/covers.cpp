#include "workspace/review/snapshot/covers.h"

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "workspace/scan/scan.h"
#include "workspace/scan/secret_file.h"

namespace corral::workspace {
namespace {

std::string covers_path(const Review& review) {
  return join_path(review.folder, "covers");
}

}  // namespace

// Not synced, as every reviewed launch waits for it. A damaged one only refuses a snapshot.
void ReviewCovers::note(const Review& review, const plan::Plan& plan) {
  std::vector<const plan::Mount*> mounts;
  for (const plan::Mount& mount : plan.launch.mounts) {
    if (plan::staged_around(plan.launch, mount.path) != nullptr) mounts.push_back(&mount);
  }
  StoredWriter stored;
  stored.number(mounts.size(), 4);
  for (const plan::Mount* mount : mounts) {
    stored.number(static_cast<std::uint8_t>(mount->kind)).sized(mount->path);
    stored.sized(mount->kind == plan::Mount::Kind::Text ? mount->source : "");
  }
  const plan::ScanSpec& scan = plan.workspace.scan;
  stored.texts(scan.exempt);
  stored.number(scan.deny_globs.size(), 4);
  for (const policy::FileRule& rule : scan.deny_globs)
    stored.number(static_cast<std::uint8_t>(rule.access)).sized(rule.path).sized(rule.glob);
  stored.number(std::uint8_t{scan.mode.value > policy::ScanMode::Warn});
  stored.number(std::uint8_t{plan.launch.sudo.has_value()});
  store_file(covers_path(review), stored.with_checksum());
}

ReviewCovers::ReviewCovers(const Review& review) : launched_(review.started) {
  StoredReader stored(covers_path(review));
  if (!stored.exists()) {
    throw Error("review " + review.title() + " is of an earlier corral, which kept too little",
                {{"apply it, or go on with it", "corral create --review --name NAME"}});
  }
  mounts_.resize(stored.count());
  for (plan::Mount& mount : mounts_) {
    mount.kind = static_cast<plan::Mount::Kind>(stored.bytes().number<std::uint8_t>());
    mount.path = stored.text();
    mount.source = stored.text();
  }
  scan_.exempt = stored.texts();
  scan_.deny_globs.resize(stored.count());
  for (policy::FileRule& rule : scan_.deny_globs) {
    rule.access = static_cast<policy::Access>(stored.bytes().number<std::uint8_t>());
    rule.path = stored.text();
    rule.glob = stored.text();
  }
  masks_ = stored.flag();
  had_sudo_ = stored.flag();
  stored.finish();
}

std::optional<std::string> ReviewCovers::stand_in(const std::string& path,
                                                  std::uint64_t changed) const {
  const plan::Mount* cover = plan::mount_at(mounts_, path);
  if (cover != nullptr && cover->kind == plan::Mount::Kind::Text) return cover->source;
  const auto is_granted_within = [&](const plan::Mount& inner) {
    return !inner.is_cover() && is_within(inner.path, path);
  };
  if (std::ranges::any_of(mounts_, is_granted_within)) return std::nullopt;
  if (cover != nullptr && cover->kind == plan::Mount::Kind::Hide) return "";

  // The rest are covered as they appear.
  const policy::FileRule* glob = plan::deny_glob_over(scan_, path);
  if (glob != nullptr && glob->access == policy::Access::Deny) return "";
  const auto exempts = [&](const std::string& named) { return is_within(path, named); };
  if (!masks_ || changed < launched_ || std::ranges::any_of(scan_.exempt, exempts))
    return std::nullopt;
  const SecretFile file = SecretFile::at(path, role_at(path));
  const bool is_secret =
      file.role == FileRole::Other ? !file.credentials.empty() : !file.is_harmless();
  return is_secret ? std::optional(file.masked.value_or("")) : std::nullopt;
}

}  // namespace corral::workspace
