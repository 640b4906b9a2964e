#include "workspace/guard/moved_held.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "record/store.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/held.h"
#include "workspace/review/stage/project_identity.h"

namespace corral::workspace {
namespace {

constexpr std::string_view kHeldOwnerFormat = "corral owner of held files 1";
constexpr std::size_t kMaxHeldOwnerBytes = std::size_t{2} * PATH_MAX;

}  // namespace

void note_owner_of_held(const host::Locations& locations, const std::string& now) try {
  FieldWriter fields(kHeldOwnerFormat);
  fields.text(identity_of_folder(now)).text(locations.project);
  store_file(join_path(locations.project_state, kHeldOwnerName), fields.bytes());
} catch (const SystemError&) {
  return;  // as on a full disk: they are then found under this path only
}

void adopt_moved_held(const host::Locations& locations) {
  const std::string identity = identity_of_folder(locations.project);
  for (const std::string& state : record::list_projects(locations)) {
    const std::string owner = join_path(state, kHeldOwnerName);
    const std::string bytes = read_file(owner, kMaxHeldOwnerBytes).value_or("");
    FieldReader fields(bytes, kHeldOwnerFormat);
    if (identity.empty() || fields.text() != identity || state == locations.project_state) continue;
    const FolderMove move{fields.text(), locations.project};
    if (!fields.is_sound() || move.from == move.to) continue;
    std::vector<HeldFile> files = list_held(state);
    if (std::ranges::any_of(files, is_of_a_live_run)) continue;  // it moves them when it ends
    for (HeldFile& file : files) move_held(file, move, locations.project_state);
    if (list_held(state).empty()) unlink(owner.c_str());
    if (files.empty()) continue;
    note_owner_of_held(locations, locations.project);
    report(fmt::format("this project was at {}, and its held files have followed it", move.from));
  }
}

}  // namespace corral::workspace
