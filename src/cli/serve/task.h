#pragma once

#include <sys/types.h>

#include <array>
#include <deque>
#include <functional>
#include <list>

#include "base/channel.h"
#include "cli/serve/wire.h"
#include "run/exec_client.h"

namespace corral::cli {

// Takes what a command's children write after it has ended, so that a server which it left in the
// background does not die of SIGPIPE.
class OutputDrains {
 public:
  explicit OutputDrains(EventLoop& loop) : loop_(loop) {}
  void add(Fd stream);

 private:
  struct Drain {
    Fd stream;
    EventLoop::Wait wait;
  };

  void listen(std::list<Drain>::iterator drain);

  EventLoop& loop_;
  std::list<Drain> drains_;
};

// A request that a process carries out: a session in a sandbox, or one of corral's own commands. It
// relays the process's streams, and never waits for either side.
class RpcTask {
 public:
  static constexpr std::size_t kMaxWaitingInput = 16 << 20;

  struct Output {
    Fd stream;
    bool is_relayed = true;  // otherwise it is kept in `text`
    std::string text;
    std::uint64_t size = 0;
    bool is_cut = false;
    bool is_read = false;  // at present
    EventLoop::Wait readable;
  };

  struct Setup {
    Json id;
    Fd input;
    std::array<Output, 2> outputs;  // standard output, then error
    Channel lifeline;               // of a session
    pid_t own_process = 0;          // or else this
    std::string folder;
    bool is_terminal = false;
    bool tells_start = false;
    bool ends_when_cut = false;
    std::uint64_t max_output = 0;  // for each stream; 0 for no cap
    std::uint64_t window = 0;      // of output that may be unacknowledged; 0 for any amount
    std::optional<std::chrono::milliseconds> timeout;
    // Called once, last of all. It may destroy the task.
    std::function<void(RpcTask&)> done;
  };

  RpcTask(EventLoop& loop, RpcWire& wire, OutputDrains& drains, Setup setup);
  RpcTask(const RpcTask&) = delete;
  RpcTask& operator=(const RpcTask&) = delete;

  // The request is answered once the process's side has taken the bytes.
  void add_input(const Json& id, std::string_view data, bool closes);
  void acknowledge(std::uint64_t count);
  void signal(int number) const;
  void resize(std::uint16_t rows, std::uint16_t columns) const;
  void read_if_there_is_room();

  [[nodiscard]] const Json& id() const { return setup_.id; }
  [[nodiscard]] bool is_session() const { return setup_.own_process == 0; }
  [[nodiscard]] const Output& output(std::size_t index) const { return setup_.outputs.at(index); }
  [[nodiscard]] std::chrono::milliseconds elapsed() const;
  // A child of the command still held a stream when the answer was due.
  [[nodiscard]] bool left_output_open() const { return left_output_open_; }
  [[nodiscard]] bool has_lost_its_run() const { return !end_.answer; }
  // Throws if the session did not start.
  [[nodiscard]] const run::SessionEnd& end() const;

 private:
  struct Input {
    Json id;
    std::string bytes;
    bool closes = false;
  };

  bool read_output(std::size_t index);
  void write_input();
  [[nodiscard]] std::size_t offer(std::string_view bytes) const;
  void input_taken(const Json& id, bool closes);
  void read_answer();
  [[nodiscard]] bool has_open_output() const;
  void finish();

  EventLoop& loop_;
  RpcWire& wire_;
  OutputDrains& drains_;
  Setup setup_;
  EventLoop::Clock::time_point began_ = EventLoop::Clock::now();
  std::deque<Input> inputs_;
  std::size_t waiting_input_ = 0;
  std::size_t input_taken_ = 0;  // of the first
  std::uint64_t unacknowledged_ = 0;
  run::SessionEnd end_;
  bool is_lingering_ = false;
  bool left_output_open_ = false;
  EventLoop::Wait writable_;
  EventLoop::Wait answered_;
  EventLoop::Wait deadline_;
};

}  // namespace corral::cli
