#include "workspace/guard/moved_held.h"

#include <fmt/core.h>
#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "record/store.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/held.h"
#include "workspace/review/stage/project_identity.h"

namespace corral {
namespace {

constexpr std::string_view kHeldOwnerFormat = "corral owner of held files 1";
constexpr std::size_t kMaxHeldOwnerBytes = std::size_t{2} * PATH_MAX;

}  // namespace

void note_owner_of_held(const Places& places) try {
  FieldWriter fields(kHeldOwnerFormat);
  fields.text(identity_of_folder(places.project)).text(places.project);
  store_file(join_path(places.project_state, kHeldOwnerName), fields.bytes());
} catch (const SystemError&) {
  return;  // as on a full disk: they are then found under this path only
}

void adopt_moved_held(const Places& places) {
  const std::string identity = identity_of_folder(places.project);
  for (const std::string& state : list_projects(places)) {
    const std::string owner = join_path(state, kHeldOwnerName);
    const std::string bytes = read_file(owner, kMaxHeldOwnerBytes).value_or("");
    FieldReader fields(bytes, kHeldOwnerFormat);
    if (identity.empty() || fields.text() != identity || state == places.project_state) continue;
    const FolderMove move{fields.text(), places.project};
    if (!fields.is_sound() || move.from == move.to) continue;
    std::vector<HeldFile> files = list_held(state);
    for (HeldFile& file : files) move_held(file, move, places.project_state);
    if (list_held(state).empty()) unlink(owner.c_str());
    if (files.empty()) continue;
    note_owner_of_held(places);
    report(fmt::format("this project was at {}, and its held files have followed it", move.from));
  }
}

}  // namespace corral
