#include "editor/filter/filter.h"

#include <array>
#include <chrono>

#include "base/text.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

// An agent that sends more is not read until the second is over.
class AgentPace {
 public:
  static constexpr std::size_t kMessagesInSecond = 5000;
  static constexpr std::size_t kBytesInSecond = 64 << 20;
  static constexpr int kPauseMilliseconds = 20;

  bool is_too_fast() {
    const auto now = std::chrono::steady_clock::now();
    if (now - second_ >= std::chrono::seconds(1)) {
      second_ = now;
      messages = bytes = 0;
    }
    return messages >= kMessagesInSecond || bytes >= kBytesInSecond;
  }

  std::size_t messages = 0;
  std::size_t bytes = 0;

 private:
  std::chrono::steady_clock::time_point second_;
};

// False if no whole message has come.
bool pass_one(Peer& from, Peer& to, Filter& filter, Verdict (Filter::*judge)(const Json&),
              const Supervisor& supervisor) {
  std::optional<std::string> text = from.take();
  if (!text) return false;
  if (trim(*text).empty()) return true;
  const Json message = parse_message(std::move(*text)).value_or(Json());
  if (!message.is_object()) {
    supervisor.refuse("message", "", "not one JSON object within the limits");
    return true;
  }
  const Verdict verdict = (filter.*judge)(message);
  if (!verdict.onward.is_null()) to.send(verdict.onward.compact());
  if (!verdict.back.is_null()) from.send(verdict.back.compact());
  return true;
}

void move_bytes(Peer& editor, Peer& agent, AgentPace& pace, bool is_paused) {
  // An agent may write while the editor's largest message waits for it, but not without end.
  const bool has_room = editor.queued() < Peer::kLongQueue && agent.queued() < 4 * kMaxMessageBytes;
  std::array waits = {editor.to_read(agent.queued() < Peer::kLongQueue),
                      agent.to_read(has_room && !is_paused), editor.to_write(), agent.to_write()};
  poll(waits.data(), waits.size(), is_paused ? AgentPace::kPauseMilliseconds : -1);
  if (waits[0].revents != 0) editor.read_some();
  if (waits[1].revents != 0) pace.bytes += agent.read_some();
  if (waits[2].revents != 0) editor.write_some();
  if (waits[3].revents != 0) agent.write_some();
}

}  // namespace

void relay(Peer& editor, Peer& agent, Filter& filter, const Supervisor& supervisor,
           bool ends_with_editor) {
  AgentPace pace;
  while (true) {
    while (pass_one(editor, agent, filter, &Filter::from_editor, supervisor)) continue;
    bool is_paused = false;
    while (!(is_paused = pace.is_too_fast()) &&
           pass_one(agent, editor, filter, &Filter::from_agent, supervisor)) {
      ++pace.messages;
    }
    if (agent.has_ended() && !is_paused) return editor.flush();
    if (editor.has_ended() && agent.queued() == 0) {
      if (ends_with_editor) return;
      agent.close_output();
    }
    move_bytes(editor, agent, pace, is_paused);
  }
}

}  // namespace corral::editor
