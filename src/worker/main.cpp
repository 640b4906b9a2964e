// corral-worker: answers questions about hostile bytes. The other end is pool.cpp.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <exception>
#include <new>

#include "agent/project_settings.h"
#include "agent/transcripts.h"
#include "base/long_messages.h"
#include "base/report.h"
#include "base/shortage.h"
#include "git/parsers.h"
#include "policy/confined_document.h"
#include "terminal/confined_filter.h"
#include "worker/confine.h"
#include "workspace/parsers.h"

namespace corral::worker {
namespace {

// All that it does.
constexpr std::tuple kParsers = {
    git::kReadConfig,
    git::kRemoveCredentials,
    policy::kParseDocument,
    agent::kParseSettings,
    agent::kMaskSettings,
    agent::kEntriesForHost,
    agent::kReadTranscriptHead,
    workspace::kFindMatches,
    workspace::kMaskText,
    workspace::kHoldsIssuedToken,
    workspace::kSettingsThatMatter,
    workspace::kReadInstallHooks,
    terminal::kFilterOutput,
};

std::string answer_question(std::string_view question) {
  ByteReader reader(question);
  const std::string_view name = reader.sized();
  std::string answer;
  const auto try_one = [&](const auto& parser) {
    if (parser.name == name) answer = parser.answer(reader.rest());
  };
  std::apply([&](const auto&... parser) { (try_one(parser), ...); }, kParsers);
  return answer;
}

void serve_questions(const Channel& corral) {
  confine_worker();
  if (Fd(open("/", O_RDONLY))) throw Error("the worker's lock is not in force");
  while (const std::optional<std::string> question = receive_long(corral)) {
    if (!send_long(corral, answer_question(*question))) break;
  }
  throw_if_shortage("speak with corral");
}

}  // namespace
}  // namespace corral::worker

int main() {
  struct stat channel {};
  if (fstat(STDIN_FILENO, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
    corral::report("corral-worker is a part of corral, which starts it when it is needed");
    return corral::kExitRefused;
  }
  // It stays open until the exit, whose status is all that tells corral why: an error's number.
  const corral::Channel link{corral::Fd(STDIN_FILENO)};
  try {
    corral::worker::serve_questions(link);
  } catch (const corral::SystemError& error) {
    _exit(error.code());
  } catch (const std::bad_alloc&) {
    _exit(ENOMEM);
  } catch (const std::exception&) {
    _exit(ENOTRECOVERABLE);
  }
  _exit(0);
}
