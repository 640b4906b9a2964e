#include "run/conversations/choice.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>

#include "agent/project_memory.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "workspace/entry.h"
#include "workspace/file_system.h"
#include "workspace/review/stage/resume.h"

namespace corral::run {
namespace {

constexpr std::size_t kUuidSize = 36;
constexpr std::size_t kMostForPicker = 20;
constexpr std::size_t kMostListedConversations = 100'000;

bool is_uuid(std::string_view word) {
  return word.size() == kUuidSize && std::ranges::count(word, '-') == 4 &&
         word.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

// From ID.jsonl, or Codex's rollout-TIME-ID.jsonl. Empty if the name is neither.
std::string_view id_in_name(agent::TranscriptFormat format, std::string_view name) {
  constexpr std::string_view kEnding = ".jsonl";
  if (name.size() < kUuidSize + kEnding.size() || !name.ends_with(kEnding)) return {};
  name.remove_suffix(kEnding.size());
  const std::string_view id = name.substr(name.size() - kUuidSize);
  const bool fits = format == agent::TranscriptFormat::Claude
                        ? name == id
                        : name.starts_with("rollout-") && is_word_with(name, "-");
  return fits && is_uuid(id) ? id : "";
}

// Claude Code has a folder for each working folder, and Codex one for each year, month and day.
void list_level(agent::TranscriptFormat format, const Fd& folder, const std::string& path,
                const std::string& prefix, int levels, std::vector<Conversation>& found) {
  if (!folder) return;
  for (const FolderEntry& entry : entries_of(folder.get())) {
    const std::string inner = join_path(path, entry.name);
    if (found.size() == kMostListedConversations) return;
    if (levels == 0) {
      const std::string_view id = id_in_name(format, entry.name);
      if (!id.empty()) found.push_back({inner, std::string(id)});
    } else if (is_word_with(entry.name, "-") && inner.starts_with(prefix)) {
      const Fd below = open_no_links(folder.get(), entry.name, O_RDONLY | O_DIRECTORY);
      if (!below) throw_if_shortage("open", inner);
      list_level(format, below, inner, prefix, levels - 1, found);
    }
  }
}

// Claude Code takes -pc for -p -c.
bool has_short_flag(std::string_view word, char letter) {
  const std::size_t at = word.find_first_not_of("pc", 1);
  return word.starts_with('-') &&
         word.substr(0, std::min(at, word.size()) + 1).find(letter) != word.npos;
}

struct ResumeRequest {
  std::string id;
  std::size_t count = 0;  // of the latest, if it has no id
};

ResumeRequest read_resume_request(agent::TranscriptFormat format,
                                  const std::vector<std::string>& command) {
  const bool is_claude = format == agent::TranscriptFormat::Claude;
  ResumeRequest request;
  for (const std::string_view word : command) {
    const std::string_view flag = word.substr(0, word.find('='));
    if (is_claude ? flag == "--resume" || has_short_flag(word, 'r')
                  : word == "resume" || word == "fork") {
      request.count = kMostForPicker;
    } else if (is_claude ? word == "--continue" || has_short_flag(word, 'c')
                         : word == "--last" && request.count > 0) {
      return {"", 1};
    }
    const std::string value = lowercase(word.substr(word.find('=') + 1));
    if (request.count > 0 && is_uuid(value)) return {value, 1};
  }
  return request;
}

agent::TranscriptHead read_head(const std::string& path) {
  constexpr std::size_t kHeadBytes = 1 << 20;
  std::string head;
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  // Most say where they took place within a small part of that.
  for (const std::size_t size : {kHeadBytes / 16, kHeadBytes * 16}) {
    head.resize(size);
    const ssize_t count = file ? pread(file.get(), head.data(), size, 0) : -1;
    if (count < 0) throw_if_shortage("read", path);
    head.resize(std::max<ssize_t>(count, 0));
    agent::TranscriptHead found = agent::kReadTranscriptHead(head);
    if (!found.folder.empty() || head.size() < size) return found;
  }
  return {};
}

std::vector<Conversation> latest_first(std::vector<Conversation> all,
                                       const agent::AgentHome& home) {
  std::multimap<std::time_t, Conversation, std::greater<>> by_time;
  for (Conversation& each : all) {
    struct stat status {};
    if (lstat(home.locate(each.path).c_str(), &status) == 0) {
      by_time.emplace(status.st_mtime, std::move(each));
    } else {
      throw_if_shortage("look at", each.path);
    }
  }
  all.clear();
  for (auto& [time, each] : by_time) all.push_back(std::move(each));
  return all;
}

}  // namespace

std::string conversations_folder(agent::TranscriptFormat format) {
  return format == agent::TranscriptFormat::Claude ? ".claude/projects" : ".codex/sessions";
}

Fd open_conversations(const std::string& path) {
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throw_if_shortage("open", path);
  return folder;
}

Fd open_conversations(const Fd& home, agent::TranscriptFormat format) {
  if (!home) return {};
  Fd folder = open_no_links(home.get(), conversations_folder(format), O_RDONLY | O_DIRECTORY);
  if (!folder) throw_if_shortage("open", conversations_folder(format));
  return folder;
}

std::vector<Conversation> list_conversations(agent::TranscriptFormat format, const Fd& root,
                                             const std::string& prefix) {
  const bool is_claude = format == agent::TranscriptFormat::Claude;
  std::vector<Conversation> found;
  list_level(format, root, conversations_folder(format), is_claude ? prefix : "", is_claude ? 1 : 3,
             found);
  return found;
}

std::vector<Conversation> wanted_conversations(agent::TranscriptFormat format,
                                               const plan::Plan& plan,
                                               const agent::AgentHome& home) {
  // To a shell, -c means something else.
  if (name_of(plan.launch.command.words.front()) != name_of(plan.run.agent->program)) return {};
  const ResumeRequest request = read_resume_request(format, plan.launch.command.words);
  if (request.count == 0) return {};
  const std::string root = home.locate(conversations_folder(format));
  const std::string& folder =
      request.id.empty() ? plan.launch.command.start_folder : plan.locations.project;
  const std::string prefix = agent::claude_project_folder(folder, root);
  const std::vector<Conversation> all =
      list_conversations(format, open_conversations(root), prefix);
  std::vector<Conversation> wanted;
  // A fork needs the conversation that it began in.
  const std::function<void(const Conversation&)> add = [&](const Conversation& each) {
    const agent::TranscriptHead head = read_head(home.locate(each.path));
    const bool is_here =
        request.id.empty() ? head.folder == folder : is_within(head.folder, folder);
    if (!is_here || std::ranges::count(wanted, each.id, &Conversation::id) > 0) return;
    wanted.push_back(each);
    const auto base = std::ranges::find(all, head.base, &Conversation::id);
    if (base != all.end()) add(*base);
  };
  for (const Conversation& each : request.id.empty() ? latest_first(all, home) : all) {
    if (wanted.size() >= request.count) break;
    if (request.id.empty() || each.id == request.id) add(each);
  }
  return wanted;
}

std::optional<workspace::Review> review_with_wanted_conversation(agent::TranscriptFormat format,
                                                                 const plan::Plan& plan,
                                                                 const agent::AgentHome& home) {
  if (name_of(plan.launch.command.words.front()) != name_of(plan.run.agent->program)) return {};
  const ResumeRequest request = read_resume_request(format, plan.launch.command.words);
  if (request.count == 0) return {};
  const std::string root = conversations_folder(format);
  const std::string here =
      agent::claude_project_folder(plan.launch.command.start_folder, home.locate(root));
  const Fd own_home =
      workspace::open_tree_folder(AT_FDCWD, resolve(plan.locations.project_state + "/home").path);
  // A review's copy of a conversation that it has not added to does not count.
  const auto latest_in = [&](const Fd& top, bool is_staged) {
    std::uint64_t latest = 0;
    for (const Conversation& each :
         list_conversations(format, open_conversations(top, format), "")) {
      const bool is_here = format == agent::TranscriptFormat::Codex || parent_of(each.path) == here;
      if (request.id.empty() ? !is_here : each.id != request.id) continue;
      const workspace::TreeEntry file = workspace::entry_at(top.get(), each.path);
      if (!is_staged || !own_home ||
          workspace::entry_at(own_home.get(), each.path).size != file.size)
        latest = std::max(latest, std::min(file.modified, file.changed));
    }
    return latest;
  };
  std::uint64_t latest = latest_in(own_home, false);
  for (const Conversation& each : wanted_conversations(format, plan, home)) {
    struct stat status {};
    if (lstat(home.locate(each.path).c_str(), &status) == 0)
      latest = std::max(latest, workspace::modified_time(status));
  }
  std::optional<workspace::Review> found;
  for (const workspace::Review& review :
       workspace::list_sound_reviews(plan.locations.project_state)) {
    const workspace::StageOverlay& last = review.overlays.back();
    if (last.name != plan::kHomeOverlay || !workspace::can_resume(review)) continue;
    const std::uint64_t time =
        latest_in(workspace::open_tree_folder(AT_FDCWD, review.path_of(last, "tree")), true);
    if (time <= latest) continue;
    latest = time;
    found = review;
  }
  return found;
}

}  // namespace corral::run
