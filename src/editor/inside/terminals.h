#pragma once

// The Agent Client Protocol's terminal/* methods, in the sandbox.

#include <poll.h>
#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "editor/peer.h"
#include "host/environment.h"

namespace corral::editor {

// Becomes the command, or says why not and exits.
using Execute = std::function<void(const std::vector<std::string>&, const host::Environment&)>;

class Terminals {
 public:
  static constexpr std::size_t kMaxTerminals = 64;
  static constexpr std::size_t kMaxOutputBytes = 4 << 20;

  Terminals(Peer& editor, Peer& agent, Execute execute)
      : editor_(editor), agent_(agent), execute_(std::move(execute)) {}
  Terminals(const Terminals&) = delete;
  Terminals& operator=(const Terminals&) = delete;
  ~Terminals();  // kills their commands

  // Nothing if the answer comes later. Throws an Error for the agent.
  std::optional<Json> answer(const std::string& method, const Json& id, const Json& params);

  // The editor does not know these terminals, so a tool call shows it their output as text.
  Json with_output(const Json& session, Json call);

  [[nodiscard]] std::vector<pollfd> to_read() const;
  // Reads what has come, and tells the agent and the editor of each command that has ended.
  void advance();

 private:
  struct Terminal {
    pid_t pid = 0;
    Fd pipe;
    std::size_t limit = kMaxOutputBytes;
    std::string output;
    bool is_cut = false;
    Json status;  // once it has ended
    std::vector<Json> waiting;
    Json session;  // and the tool call that shows it, if one does
    Json call;
    bool is_released = false;

    void read();
    void cut_to(std::size_t bytes);
    void kill() const;
  };

  Json create(const Json& params);
  [[noreturn]] void become(const Json& params, int output) const;
  void conclude(Terminal& terminal, int wait_status);

  Peer& editor_;
  Peer& agent_;
  Execute execute_;
  std::map<std::size_t, Terminal> terminals_;  // by the number in their id
  std::size_t last_number_ = 0;
};

}  // namespace corral::editor
