#include "terminal/recording.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bit>
#include <ctime>

#include "base/error.h"
#include "base/json.h"
#include "base/rewrite.h"

namespace corral::terminal {
namespace {

winsize size_of_terminal() {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
    winsize size{};
    if (ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size;
  }
  return {24, 80, 0, 0};
}

// How much of the text is left if a character that is cut short at its end is taken off.
std::size_t whole_characters(std::string_view text) {
  for (std::size_t back = 1; back < 4 && back <= text.size(); ++back) {
    const std::size_t ones = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (ones != 1) return text.size() - (ones > back ? back : 0);
  }
  return text.size();
}

}  // namespace

Recording::Recording(std::string path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
  const winsize size = size_of_terminal();
  const Json head = Json::object({{"version", 2},
                                  {"width", size.ws_col},
                                  {"height", size.ws_row},
                                  {"timestamp", std::time(nullptr)}});
  if (!file_ || !write_all(file_.get(), head.compact() + "\n")) throw_errno("write", path_);
  for (OutputFilter& filter : filters_) filter.allow_queries(false);
}

void Recording::add(Source source, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  const auto index = static_cast<std::size_t>(source);
  std::string& text = unfinished_.at(index);
  const std::string safe = filters_.at(index).feed(bytes);
  text += source == Source::Terminal ? safe : with_carriage_returns(safe);
  const std::size_t whole = whole_characters(text);
  if (whole > 0) write_event("o", std::string_view(text).substr(0, whole));
  text.erase(0, whole);
}

void Recording::note_size(unsigned columns, unsigned rows) {
  const std::lock_guard lock(mutex_);
  write_event("r", fmt::format("{}x{}", columns, rows));
}

void Recording::write_event(std::string_view kind, std::string_view data) {
  if (!failure_.empty()) return;
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(
                        std::chrono::steady_clock::now() - started_)
                        .count();
  const std::string line =
      fmt::format("[{}.{:03}, \"{}\", {}]\n", time / 1000, time % 1000, kind, Json(data).compact());
  if ((size_ += line.size()) > kMaxBytes) {
    failure_ = path_ + " has reached its limit of 1 GB";
  } else if (!write_all(file_.get(), line)) {
    failure_ = SystemError("write " + path_, errno).what();
  }
}

void Recording::check_whole() {
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) throw Error("the recording lacks the end of this run: " + failure_);
}

}  // namespace corral::terminal
