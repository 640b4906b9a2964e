#include "host/trust.h"

#include <fmt/format.h>

#include "base/bytes.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "git/worktrees.h"
#include "host/find_locations.h"

namespace corral::host {
namespace {

constexpr std::string_view kTrustHeader = "corral-trust 1\n";

// Each section can have a chain of its own.
constexpr std::size_t kMaxTrustBytes =
    (policy::kSectionCount * policy::kMaxBaseDepth + 2) * policy::kMaxPolicyBytes;

// Apart from the project's own state, so that `corral clean` leaves it.
std::string trust_folder(const Locations& locations) {
  return join_path(locations.state, "trust");
}

std::string trust_entry(const policy::PolicyText& file) {
  return fmt::format("{} {}\n{}\n{}\n", file.path.size(), file.content.size(), file.path,
                     file.content);
}

}  // namespace

void record_trust(const Locations& locations, const std::vector<policy::PolicyText>& files) {
  std::string record(kTrustHeader);
  for (const policy::PolicyText& file : files) record += trust_entry(file);
  replace_file(make_folders(trust_folder(locations)).get(),
               std::string(name_of(locations.project_state)), record);
}

std::vector<std::string> list_trusted_files(const Locations& locations) {
  std::vector<std::string> paths;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, trust_folder(locations))) {
    const std::string record =
        read_file(join_path(trust_folder(locations), entry.name), kMaxTrustBytes).value_or("");
    if (!record.starts_with(kTrustHeader)) continue;
    for (ByteReader rest(std::string_view(record).substr(kTrustHeader.size()));
         !rest.rest().empty();) {
      const std::string_view sizes = rest.take(rest.rest().find('\n'));
      const auto path_size = number_at_start<std::size_t>(sizes);
      const auto content_size = number_at_start<std::size_t>(sizes.substr(sizes.find(' ') + 1));
      if (!path_size || !content_size) break;
      rest.take(1);
      paths.emplace_back(rest.take(*path_size));
      rest.take(*content_size + 2);
    }
  }
  return paths;
}

TrustRecord::TrustRecord(const Locations& locations) : project_(locations.project) {
  const auto add = [&](const std::string& project, std::string_view name) {
    const std::optional<std::string> record =
        read_file(join_path(trust_folder(locations), name), kMaxTrustBytes);
    if (!record) throw_if_shortage("read what is trusted of", project);
    if (!record || !record->starts_with(kTrustHeader)) return;
    candidates_.push_back({project, record->substr(kTrustHeader.size())});
    exists_ = true;
  };
  add(project_, name_of(locations.project_state));
  for (const std::string& tree : git::other_work_trees(project_)) add(tree, state_name(tree));
}

bool TrustRecord::next_is(const policy::PolicyText& file) {
  std::vector<Candidate> matching;
  for (Candidate& each : candidates_) {
    policy::PolicyText there = file;
    if (is_within(file.path, project_)) {
      there.path = join_path(each.project, relative_to(file.path, project_));
    }
    const std::string entry = trust_entry(there);
    if (each.stored.compare(each.position, entry.size(), entry) != 0) continue;
    each.position += entry.size();
    matching.push_back(std::move(each));
  }
  candidates_ = std::move(matching);
  return !candidates_.empty();
}

}  // namespace corral::host
