#include "sandbox/seatbelt/denials.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/json.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kLongestLogLine = 65536;

// Nearly every program asks for these, and does as well without.
constexpr auto kIdleTargets = std::to_array<std::string_view>(
    {"com.apple.analyticsd", "com.apple.diagnosticd", "com.apple.cfprefsd", "kern.bootargs",
     "kern.iossupportversion", "kern.willshutdown"});

// The sandbox chose the paths, so none is offered for pasting.
std::string flag_that_allows(std::string_view program, std::string_view target) {
  if (program.starts_with("codex") && target.find("cfprefs") != std::string_view::npos) {
    return "--macos-service preferences";
  }
  if (program.starts_with("bun") && target == "/Users") return "--macos-service parent_folders";
  if (target.starts_with("com.apple.trustd")) return "--macos-service certificates";
  return target == "com.apple.FSEvents" ? "--macos-service file_watching" : "";
}

}  // namespace

// The message is "Sandbox: NAME(PID) deny(1) OPERATION TARGET", and then the tag on a line.
std::optional<Denial> read_denial(std::string_view line, std::string_view tag) {
  const std::optional<Json> entry = Json::parse(line);
  const std::string message = entry ? (*entry)["eventMessage"].text().value_or("") : "";
  constexpr std::string_view kVerdict = ") deny(1) ";
  const std::size_t start = message.find(kVerdict);
  const std::size_t end = message.rfind("\n" + std::string(tag));
  if (start == std::string::npos || end == std::string::npos || end < start + kVerdict.size()) {
    return std::nullopt;
  }
  const std::string_view denial =
      std::string_view(message).substr(0, end).substr(start + kVerdict.size());
  const std::string_view operation = denial.substr(0, denial.find(' '));
  const std::string_view target = denial.substr(std::min(operation.size() + 1, denial.size()));
  const std::string_view program = std::string_view(message).substr(message.find(' ') + 1);
  std::string flag = flag_that_allows(program, target);
  const auto is_idle = [&](std::string_view idle) { return target.starts_with(idle); };
  const bool seeks_terminal = operation == "file-read-metadata" && target.starts_with("/dev/");
  // The run's own folder is where the canaries are.
  if ((flag.empty() && std::ranges::any_of(kIdleTargets, is_idle)) || seeks_terminal ||
      target.find(tag) != std::string_view::npos) {
    return std::nullopt;
  }
  return Denial{std::string(operation), std::string(target), std::move(flag)};
}

DenialReader::DenialReader(EventLoop& loop, Fd log, std::string tag,
                           std::function<void(const Denial&)> denied)
    : log_(std::move(log)), tag_(std::move(tag)), denied_(std::move(denied)) {
  set_nonblocking(log_.get(), true);
  readable_ = loop.on_readable(log_.get(), [this] { read_some(); });
}

bool DenialReader::read_some() {
  std::array<char, 16384> buffer{};
  const ssize_t count = read(log_.get(), buffer.data(), buffer.size());
  if (count == 0) readable_.cancel();
  if (count <= 0) return false;
  unread_.append(buffer.data(), count);
  for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
    if (const auto event = read_denial(std::string_view(unread_).substr(0, end), tag_)) {
      denied_(*event);
    }
    unread_.erase(0, end + 1);
  }
  if (unread_.size() > kLongestLogLine) unread_.clear();
  return true;
}

}  // namespace corral::sandbox
