#include "workspace/review/apply/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/resolve.h"

namespace corral::workspace {

void Journal::save(const std::string& name) const {
  StoredWriter stored;
  stored.sized(token).sized(review).sized(retires).number(std::uint8_t{is_undo});
  stored.pairs(earlier_ledger);
  stored.number(steps.size(), 4);
  for (const JournalStep& step : steps) {
    stored.number(static_cast<std::uint8_t>(step.role)).sized(step.root).sized(step.path);
    step.before.write(stored);
    step.after.write(stored);
    stored.number(step.before.links).number(step.folder_mode);
  }
  stored.sized(head);
  stored.save(join_path(folder, name));
}

std::optional<Journal> Journal::load(const std::string& folder, const std::string& name) {
  StoredReader stored(join_path(folder, name));
  if (!stored.exists()) return std::nullopt;
  Journal journal{folder, stored.text(), stored.text()};
  journal.retires = stored.text();
  journal.is_undo = stored.flag();
  journal.earlier_ledger = stored.pairs();
  journal.steps.resize(stored.count());
  for (JournalStep& step : journal.steps) {
    step = {static_cast<JournalStep::Role>(stored.bytes().number<std::uint8_t>()), stored.text(),
            stored.text(), TreeEntry::read(stored.bytes()), TreeEntry::read(stored.bytes())};
    if (stored.is_version_1()) continue;
    step.before.links = stored.bytes().number<std::uint64_t>();
    step.folder_mode = stored.bytes().number<std::uint32_t>();
  }
  if (!stored.is_version_1()) journal.head = stored.text();
  stored.finish();
  return journal;
}

JournalStep step_to_write(JournalStep::Role role, const std::string& root, const std::string& path,
                          std::string content) {
  JournalStep step{role, role == JournalStep::Role::Ledger ? resolve(root).path : root, path};
  step.before = entry_at(open_tree_folder(AT_FDCWD, step.root).get(), path);
  step.after = {.kind = TreeEntry::Kind::File,
                .mode = step.before.is_file() ? step.before.mode : 0644,
                .size = content.size(),
                .digest = digest_of(content)};
  step.content = std::move(content);
  return step;
}

std::string applied_folder(const std::string& project_state) {
  return join_path(project_state, "applied");
}

std::vector<std::string> list_applies(const std::string& project_state) {
  const std::string parent = applied_folder(project_state);
  const Fd all(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::vector<std::string> folders;
  for (const std::string& name : names_in(all.get(), parent)) {
    if (name != "pending" && entry_at(all.get(), join_path(name, "journal")).exists()) {
      folders.push_back(join_path(parent, name));
    }
  }
  return folders;
}

}  // namespace corral::workspace
