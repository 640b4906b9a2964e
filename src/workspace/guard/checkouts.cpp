#include "workspace/guard/checkouts.h"

#include <chrono>

#include "base/files.h"
#include "base/path.h"
#include "base/threads.h"
#include "git/repository.h"

namespace corral::workspace {

void Checkouts::note_start(const std::string& work_tree) {
  if (!first_heads_.contains(work_tree)) first_heads_[work_tree] = git::read_head(work_tree);
}

void Checkouts::move(const FolderMove& move) {
  for (const auto& [work_tree, head] : std::exchange(first_heads_, {})) {
    std::string path = work_tree;
    move.apply(path);
    first_heads_[path] = head;
  }
}

std::optional<std::vector<std::string>> Checkouts::versions_of(const std::string& path,
                                                               bool waits) {
  std::string tree(parent_of(path));
  while (tree != "/" && !has_entry(join_path(tree, ".git"))) tree = parent_of(tree);
  const auto first = first_heads_.find(tree);
  const std::string head = first == first_heads_.end() ? "" : git::read_head(tree);
  if (head.empty() || first->second.empty() || head == first->second)
    return std::vector<std::string>();
  if (!answers_.contains({head, path})) {
    if (answers_.size() == kMaxQueries) return std::vector<std::string>();
    const CheckoutQuery query{git::find_repository(tree).common_folder,
                              {first->second, head},
                              std::string(relative_to(path, tree))};
    latest_ = answers_[{head, path}] = new_task([query, earlier = latest_, locations = locations_] {
      if (earlier.valid()) earlier.wait();
      return read_checked_out(locations, query);
    });
  }
  const auto& answer = answers_.at({head, path});
  const bool is_ready = answer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  return waits || is_ready ? std::optional(answer.get()) : std::nullopt;
}

}  // namespace corral::workspace
