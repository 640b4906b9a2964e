#include "run/conversations/conversations.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>
#include <set>
#include <utility>

#include "agent/project_memory.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "host/environment.h"
#include "host/writable_history.h"
#include "policy/glob.h"
#include "run/conversations/choice.h"
#include "run/conversations/ledger.h"
#include "sandbox/private_folder.h"
#include "workspace/review/stage/resume.h"

namespace corral::run {
namespace {

// For one conversation, and for all that one run hands to the host.
constexpr std::size_t kMostTranscriptBytes = 256 << 20;
constexpr std::size_t kMostReturnedConversations = 200;

struct TranscriptFile {
  std::string text;  // whole lines; empty if there is no file
  std::time_t changed = 0;
};

TranscriptFile read_transcript(int folder, const std::string& path) {
  std::optional<std::string> text = read_no_links(folder, path, kMostTranscriptBytes);
  if (!text && errno == EFBIG) throw Error("it is over 256 MB");
  if (!text && errno != ENOENT) throw_errno("read", path);
  struct stat status {};
  if (!text) return {};
  check(fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW), "look at", path);
  text->resize(text->rfind('\n') + 1);
  return {std::move(*text), status.st_mtime};
}

// The agents take the file that changed last for the latest conversation.
void append_entries(const Fd& folder, std::string_view name, const TranscriptFile& old,
                    std::string_view entries, std::time_t changed) {
  if (entries.empty()) return;
  const Fd file = open_no_links(folder.get(), std::string(name),
                                O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0600);
  struct stat status {};
  check(file ? fstat(file.get(), &status) : -1, "open", name);
  if (static_cast<std::size_t>(status.st_size) != old.text.size()) throw Error("it is in use");
  if (!write_all(file.get(), entries)) {
    const int code = errno;
    check(ftruncate(file.get(), status.st_size), "restore", name);
    throw SystemError(fmt::format("write {}", name), code);
  }
  const timespec time{std::min(std::max(changed, old.changed), std::time(nullptr)), 0};
  futimens(file.get(), std::array{time, time}.data());
}

bool ends_line_at(std::string_view text, std::size_t offset) {
  return offset == 0 || (offset <= text.size() && text[offset - 1] == '\n');
}

class ConversationExchange {
 public:
  ConversationExchange(const plan::Plan& plan, agent::TranscriptFormat format)
      : plan_(plan),
        format_(format),
        host_(*plan.run.agent, plan.locations, host::host_environment(),
              host::read_writable_history(plan.locations.state)),
        home_path_(join_path(plan.locations.project_state, "home")) {}

  void bring() {
    for (const Conversation& each : wanted_conversations(format_, plan_, host_)) {
      attempt(each, "come into the sandbox", [&] { exchange(each, true); });
    }
  }

  [[nodiscard]] std::optional<workspace::Review> wanted_review() const {
    return review_with_wanted_conversation(format_, plan_, host_);
  }

  void hand_back() {
    const Fd home = open_conversations(home_path_);
    const std::string root = conversations_folder(format_);
    // Claude Code gives /a/b-c and /a/b/c one folder, so no other is sure to be this project's.
    const std::string here = agent::claude_project_folder(plan_.launch.command.start_folder,
                                                          join_path(home_path_, root));
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const Conversation& each :
         list_conversations(format_, open_conversations(home, format_), "")) {
      struct stat status {};
      if (fstatat(home.get(), each.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        throw_if_shortage("look at", each.path);
        continue;
      }
      const auto size = static_cast<std::size_t>(status.st_size);
      const bool is_here =
          format_ == agent::TranscriptFormat::Codex || parent_of(each.path) == here;
      if (!S_ISREG(status.st_mode) || size <= ledger().sizes_of(each.path).inside ||
          (!is_here && !ledger().knows(each.path))) {
        continue;
      }
      if (++count > kMostReturnedConversations || bytes > kMostTranscriptBytes) {
        return report(
            "not all conversations have reached the host; the next run goes on with them");
      }
      bytes += std::min(size, kMostTranscriptBytes / 2);
      attempt(each, "reach the host", [&] { exchange(each, false); });
    }
  }

 private:
  ConversationLedger& ledger() {
    if (!ledger_) ledger_.emplace(plan_.locations.project_state);
    return *ledger_;
  }

  template <typename Step>
  static void attempt(const Conversation& conversation, std::string_view what, Step step) {
    try {
      step();
    } catch (const Error& fault) {
      report(
          Error(fmt::format("conversation {} did not {}: {}", conversation.id, what, fault.what()),
                fault.fixes()));
    }
  }

  // An agent looks an id up in every project, so a second file could take the place of another's.
  bool is_taken_on_host(const std::string& id) {
    if (!host_ids_) {
      const std::string root = host_.locate(conversations_folder(format_));
      host_ids_.emplace();
      for (const Conversation& each : list_conversations(format_, open_conversations(root), "")) {
        host_ids_->insert(each.id);
      }
    }
    return !host_ids_->insert(id).second;
  }

  [[nodiscard]] std::string path_on_host(const Conversation& conversation) const {
    const ResolvedPath where = resolve(host_.locate(conversation.path));
    if (!host_.doubtful_link(where).empty()) throw Error("a sandbox could have made a link to it");
    return where.path;
  }

  // The host's entries come in only if the user asks for that conversation.
  void exchange(const Conversation& conversation, bool is_asked_for) {
    const std::string& path = conversation.path;
    const std::string host_path = path_on_host(conversation);
    const Fd home = make_folders(home_path_);
    const TranscriptFile outer = read_transcript(AT_FDCWD, host_path);
    const TranscriptFile inner = read_transcript(home.get(), path);
    ConversationLedger::Sizes sizes = ledger().sizes_of(path);
    if (outer.text.empty() || inner.text.empty()) {
      sizes = {};
    } else if (!ledger().knows(path) || !ends_line_at(outer.text, sizes.on_host) ||
               !ends_line_at(inner.text, sizes.inside)) {
      if (!is_asked_for) ledger().set(path, {kUnrelated, inner.text.size()});
      throw Error("the host has another with that id, or one of the two was rewritten");
    }
    if (outer.text.size() > sizes.on_host && !is_asked_for) {
      throw Error("it has gone on there too",
                  {{"to join the two", "resume it once more in corral"}});
    }
    if (outer.text.empty() && is_taken_on_host(conversation.id)) {
      ledger().set(path, {kUnrelated, inner.text.size()});
      throw Error("the host has another with that id");
    }
    const std::string outward = agent::kEntriesForHost(
        format_,
        {inner.text, sizes.inside, outer.text, conversation.id, plan_.launch.command.start_folder});
    const std::string inward = agent::entries_for_sandbox({outer.text, sizes.on_host, inner.text});
    if (!outward.empty()) {
      append_entries(make_folders(std::string(parent_of(host_path))), name_of(path), outer, outward,
                     inner.changed);
    }
    if (!inward.empty()) {
      append_entries(sandbox::make_private_folder(home.get(), parent_of(path)), name_of(path),
                     inner, inward, outer.changed);
    }
    ledger().set(path, {outer.text.size() + outward.size(), inner.text.size() + inward.size()});
  }

  // A size that no file has, so that the two are never joined and this is said only once.
  static constexpr std::size_t kUnrelated = kMostTranscriptBytes + 1;

  const plan::Plan& plan_;
  agent::TranscriptFormat format_;
  agent::AgentHome host_;
  std::string home_path_;
  std::optional<ConversationLedger> ledger_;
  std::optional<std::set<std::string>> host_ids_;
};

// Nothing unless the agent's conversations lie in a private home that is kept, and may cross.
std::optional<agent::TranscriptFormat> format_to_exchange(const plan::Plan& plan) {
  const std::string_view program = plan.run.agent ? name_of(plan.run.agent->program) : "";
  if (program != "claude" && program != "codex") return std::nullopt;
  const auto format =
      program == "claude" ? agent::TranscriptFormat::Claude : agent::TranscriptFormat::Codex;
  const std::string folder = conversations_folder(format);
  const plan::Mount* around =
      plan::mount_at(plan.launch.mounts, join_path(plan.locations.home, folder));
  const auto leaves_out = [&](const std::string& pattern) {
    return is_within(folder, pattern) || policy::matches_path(pattern, folder);
  };
  if (around == nullptr || around->kind != plan::Mount::Kind::Home ||
      std::ranges::any_of(plan.run.agent->without, leaves_out)) {
    return std::nullopt;
  }
  // Under sudo, root's files would get in the way of the user's agent.
  struct stat home {};
  const bool has_home = stat(plan.locations.home.c_str(), &home) == 0;
  if (!has_home) throw_if_shortage("look at", plan.locations.home);
  return has_home && home.st_uid == geteuid() ? std::optional(format) : std::nullopt;
}

template <typename Step>
void with_exchange(const plan::Plan& plan, Step step) {
  try {
    const std::optional<agent::TranscriptFormat> format = format_to_exchange(plan);
    if (!format) return;
    ConversationExchange exchange(plan, *format);
    step(exchange);
  } catch (const Error& fault) {
    report(fault);
  }
}

}  // namespace

std::string choose_review_by_conversation(const plan::Plan& plan) {
  const plan::Invocation& invocation = plan.run.invocation;
  if (!invocation.resumed_review.empty()) return invocation.resumed_review;
  std::optional<workspace::Review> review;
  with_exchange(plan, [&](ConversationExchange& exchange) { review = exchange.wanted_review(); });
  if (!review) return "";
  if (!plan.launch.staged.empty() && (invocation.name.empty() || invocation.name == review->name))
    return review->id();
  report(Error("the latest of that conversation is in review " + review->title(),
               {{"to go on with it", workspace::command_to_resume(*review, plan)}}));
  return "";
}

void bring_conversations(const plan::Plan& plan) {
  with_exchange(plan, [](ConversationExchange& exchange) { exchange.bring(); });
}

void return_conversations(const plan::Plan& plan) {
  with_exchange(plan, [](ConversationExchange& exchange) { exchange.hand_back(); });
}

}  // namespace corral::run
