#include "terminal/no_streams.h"

#include "base/fd.h"
#include "terminal/desktop.h"

namespace corral::terminal {
namespace {

class NoStreams final : public Streams {
 public:
  sandbox::CommandStreams take_command_side() override {
    const Pipe unused = make_pipe();
    const int end = unused.reader.get();
    return {.streams = {duplicate(end), duplicate(end), duplicate(end)}, .has_no_command = true};
  }
  void start(Fd /*terminal*/) override {}
  void use_desktop(std::shared_ptr<Desktop> /*desktop*/) override {}
  void ask(UserQuestion question) override { question.answer(false); }
  void resize() override {}
  void suspend() override {}
  void resume() override {}
  void finish() override {}
};

}  // namespace

std::unique_ptr<Streams> no_streams() {
  return std::make_unique<NoStreams>();
}

}  // namespace corral::terminal
