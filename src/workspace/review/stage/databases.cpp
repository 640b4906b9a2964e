#include "workspace/review/stage/databases.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "workspace/guard/platform.h"

namespace corral::workspace {
namespace {

constexpr std::array<std::string_view, 3> kJournalEndings = {"-journal", "-shm", "-wal"};

Fd open_on_host(const StagedTree& tree, const std::string& path) {
  if (!entry_at(tree.host(), path).is_file()) return {};
  return open_no_links(tree.host(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

bool is_database(const StagedTree& tree, const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::string start(kMagic.size(), '\0');
  const Fd file = open_on_host(tree, path);
  return file && read(file.get(), start.data(), start.size()) > 0 && start == kMagic;
}

// The parts that the run has left alone, and that do not go with those that it has changed. A
// program that was killed leaves its last commits in a journal.
std::vector<FileChange> find_hosts_parts(const StagedTree& tree, const std::string& database,
                                         const std::vector<FileChange>& changes) {
  std::vector<FileChange> parts;
  for (const char* ending : {"", "-journal", "-wal"}) {
    FileChange part;
    part.path = database + ending;
    part.host = entry_at(tree.host(), part.path);
    if (!part.host.is_file() || part.host.size == 0 ||
        std::ranges::count(changes, part.path, &FileChange::path) > 0) {
      continue;
    }
    if (part.path == database) {
      part.staged = tree.entry(database);
      if (!part.staged.is_file() ||
          (part.staged.size == part.host.size &&
           has_same_content(tree.stage_of(database), database, part.staged, tree.host(), database)))
        continue;
    }
    part.mode = part.staged.usable_mode();
    parts.push_back(std::move(part));
  }
  return parts;
}

void join_parts(const StagedTree& tree, const std::string& database,
                std::vector<FileChange>& changes) {
  const auto is_part = [&](const FileChange& it) {
    return database_of(it.path) == database && !it.staged.is_folder() && !it.host.is_folder();
  };
  const auto first = std::ranges::find_if(changes, is_part);
  std::vector<FileChange> hosts = find_hosts_parts(tree, database, changes);
  const auto has_conflict = [&](const FileChange& it) {
    return is_part(it) && !it.conflict.empty();
  };
  if (first == changes.end() || (hosts.empty() && std::ranges::none_of(changes, has_conflict)))
    return;
  for (FileChange& part : hosts) part.hold = first->hold;
  changes.insert(first, hosts.begin(), hosts.end());
  for (FileChange& change : changes) {
    if (is_part(change)) change.conflict = kDatabaseConflict;
  }
}

}  // namespace

std::string database_of(const std::string& path) {
  for (const std::string_view ending : kJournalEndings) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

void mark_files_in_use(const StagedTree& tree, std::vector<FileChange>& changes) {
  std::set<std::string> databases;
  for (const FileChange& change : changes) {
    const std::string path = database_of(change.path);
    if ((path != change.path || change.host.is_file()) && is_database(tree, path))
      databases.insert(path);
  }
  for (const std::string& database : databases) join_parts(tree, database, changes);
  // The program would go on with the old file, and mix its journal into the new one.
  for (FileChange& change : changes) {
    const std::string path = database_of(change.path);
    if (databases.contains(path) || (change.conflict.empty() && change.host.is_file())) {
      const Fd file = open_on_host(tree, databases.contains(path) ? path : change.path);
      if (file && !keep_others_out(file.get()))
        change.conflict = "a program of yours has it open for writing; stop that first";
    }
  }
}

}  // namespace corral::workspace
