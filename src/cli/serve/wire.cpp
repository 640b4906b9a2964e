#include "cli/serve/wire.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/shortage.h"
#include "base/text.h"
#include "protocol/encoding.h"
#include "record/plan_json.h"

namespace corral::cli {
namespace {

constexpr std::size_t kWireReadBytes = 256 << 10;
constexpr std::size_t kRoomyBacklog = 128 << 10;
constexpr std::size_t kLargestBacklog = 64 << 20;  // then no request is read either

std::string_view errno_name(int number) {
  constexpr auto kNames =
      std::to_array<std::pair<int, std::string_view>>({{ENOENT, "ENOENT"},
                                                       {EACCES, "EACCES"},
                                                       {EPERM, "EPERM"},
                                                       {EISDIR, "EISDIR"},
                                                       {ENOTDIR, "ENOTDIR"},
                                                       {EEXIST, "EEXIST"},
                                                       {EROFS, "EROFS"},
                                                       {ENOSPC, "ENOSPC"},
                                                       {EDQUOT, "EDQUOT"},
                                                       {ELOOP, "ELOOP"},
                                                       {EINVAL, "EINVAL"},
                                                       {EBUSY, "EBUSY"},
                                                       {EFBIG, "EFBIG"},
                                                       {ENAMETOOLONG, "ENAMETOOLONG"},
                                                       {ENXIO, "ENXIO"}});
  const auto* found = std::ranges::find(kNames, number, &std::pair<int, std::string_view>::first);
  return found == kNames.end() ? "EIO" : found->second;
}

RpcError bad_request(const std::string& reason) {
  return {RpcError::BadRequest, "request", reason};
}

}  // namespace

Json RpcError::describe(const Error& error) {
  const auto* own = dynamic_cast<const RpcError*>(&error);
  Json data = Json::object({{"code", own != nullptr ? own->code_ : name_of(error.error_code())},
                            {"fixes", record::to_json(error.fixes())}});
  if (own != nullptr && own->errno_ != 0) data.set("errno", errno_name(own->errno_));
  return Json::object({{"code", static_cast<int>(own != nullptr ? own->number_ : Refused)},
                       {"message", error.what()},
                       {"data", data}});
}

RpcError RpcRequest::bad(std::string_view name, std::string_view wanted) const {
  return {RpcError::BadParams, "params",
          fmt::format("{}: \"{}\" must be {}", method, name, wanted)};
}

std::optional<std::string> RpcRequest::text(std::string_view name) const {
  const Json value = params[name];
  std::optional<std::string> found = value.text();
  if (found ? found->find('\0') != std::string::npos : !value.is_null())
    throw bad(name, "a string with no zero byte");
  return found;
}

std::string RpcRequest::needed_text(std::string_view name) const {
  std::string found = text(name).value_or("");
  if (found.empty()) throw bad(name, "a string that is not empty");
  return found;
}

std::optional<std::uint64_t> RpcRequest::number(std::string_view name, std::uint64_t most) const {
  const Json value = params[name];
  const std::optional<std::uint64_t> found = value.whole_number();
  if (found ? *found > most : !value.is_null())
    throw bad(name, fmt::format("a whole number from 0 to {}", most));
  return found;
}

bool RpcRequest::flag(std::string_view name) const {
  const Json value = params[name];
  if (!value.is_null() && !value.is_true() && value.compact() != "false")
    throw bad(name, "true or false");
  return value.is_true();
}

std::vector<std::string> RpcRequest::texts(std::string_view name) const {
  const Json value = params[name];
  std::vector<std::string> all;
  for (const Json& item : value.items()) {
    std::optional<std::string> word = item.text();
    if (!word || word->find('\0') != std::string::npos)
      throw bad(name, "a list of strings with no zero byte");
    all.push_back(std::move(*word));
  }
  if (all.empty() && !value.is_null() && value.compact() != "[]")
    throw bad(name, "a list of strings");
  return all;
}

RpcWire::RpcWire(EventLoop& loop, Handlers handlers) : loop_(loop), handlers_(std::move(handlers)) {
  set_nonblocking(STDOUT_FILENO, true);
  listen();
}

void RpcWire::listen() {
  if (!is_closed_) readable_ = loop_.on_readable(STDIN_FILENO, [this] { read_more(); });
}

void RpcWire::read_more() {
  if (input_start_ > 0) {
    std::memmove(input_.data(), input_.data() + input_start_, input_end_ - input_start_);
    input_end_ -= std::exchange(input_start_, 0);
  }
  if (input_.size() < input_end_ + kWireReadBytes) input_.resize(input_end_ + kWireReadBytes);
  // No further than the awaited bytes, so that little is left to move.
  const std::size_t wanted =
      pending_ ? std::min<std::size_t>(awaited_ - input_end_, kWireReadBytes) : kWireReadBytes;
  const ssize_t count = read(STDIN_FILENO, input_.data() + input_end_, wanted);
  if (count < 0 && may_try_again()) return;
  if (count <= 0) return close();
  input_end_ += count;
  while (!is_closed_ && take_message()) continue;
}

bool RpcWire::take_message() {
  const std::string_view rest(input_.data() + input_start_, input_end_ - input_start_);
  if (bytes_to_skip_ > 0) {
    const std::size_t skipped = std::min<std::uint64_t>(bytes_to_skip_, rest.size());
    input_start_ += skipped;
    bytes_to_skip_ -= skipped;
    return bytes_to_skip_ == 0;
  }
  if (pending_) {
    if (rest.size() < awaited_) return false;
    input_start_ += awaited_;
    const Json message = std::move(*pending_);
    pending_.reset();
    dispatch(message, rest.substr(0, awaited_));
    return true;
  }
  const std::size_t end = rest.find('\n', searched_);
  if (std::min(end, rest.size()) > kMaxLineBytes && !std::exchange(skips_line_, true))
    send(Json::object(
        {{"id", Json()},
         {"error", RpcError::describe(bad_request("the line is longer than 16 MB"))}}));
  if (end == std::string_view::npos) {
    if (skips_line_) input_start_ = input_end_;
    searched_ = input_end_ - input_start_;
    return false;
  }
  input_start_ += end + 1;
  searched_ = 0;
  if (std::exchange(skips_line_, false) || trim(rest.substr(0, end)).empty()) return true;
  pending_ = Json::parse(rest.substr(0, end));
  if (!pending_) {
    const RpcError error(RpcError::Parse, "parse", "the line is not one JSON value in UTF-8");
    send(Json::object({{"id", Json()}, {"error", RpcError::describe(error)}}));
    return true;
  }
  awaited_ = (*pending_)["params"]["bytes"].whole_number().value_or(0);
  if (awaited_ > kMaxDataBytes) {
    const RpcError error = bad_request("a message carries up to 8 MB of bytes");
    send(Json::object({{"id", (*pending_)["id"]}, {"error", RpcError::describe(error)}}));
    pending_.reset();
    bytes_to_skip_ = awaited_;
  }
  return true;
}

void RpcWire::dispatch(const Json& message, std::string_view raw) {
  RpcRequest request{message["id"], message["method"].text().value_or(""), message["params"], raw};
  const bool has_good_id = request.id.is_null() || request.id.text() || request.id.whole_number() ||
                           request.id.compact().starts_with('-');
  if (message["jsonrpc"].text() != "2.0" || request.method.empty() || !has_good_id) {
    const RpcError error = bad_request(
        R"(a request is one object, with "jsonrpc": "2.0", a method, and a string or whole number for any id)");
    return send(Json::object(
        {{"id", has_good_id ? request.id : Json()}, {"error", RpcError::describe(error)}}));
  }
  try {
    if (!request.params.is_object() && !request.params.is_null())
      throw request.bad("params", "an object");
    std::optional<std::string> decoded;
    if (const std::optional<std::string> text = request.text("data")) {
      if (!(decoded = protocol::from_base64(*text)) || request.number("bytes"))
        throw request.bad("data", "base64, and not beside \"bytes\"");
      request.data = *decoded;
    }
    if (request.number("bytes").value_or(0) != raw.size())
      throw request.bad("bytes", "their count");
    handlers_.request(request);
  } catch (const Error& error) {
    refuse(request.id, error);
  }
}

void RpcWire::answer(const Json& id, Json result) {
  if (!id.is_null()) send(Json::object({{"id", id}}).set("result", std::move(result)));
}

void RpcWire::refuse(const Json& id, const Error& error) {
  if (!id.is_null()) send(Json::object({{"id", id}, {"error", RpcError::describe(error)}}));
}

void RpcWire::notify(std::string_view method, Json params, std::string_view data) {
  if (!data.empty())
    sends_raw_bytes_ ? params.set("bytes", data.size())
                     : params.set("data", protocol::to_base64(data));
  send(Json::object({{"method", method}, {"params", params}}), sends_raw_bytes_ ? data : "");
}

bool RpcWire::has_room() const {
  return output_.size() - output_start_ < kRoomyBacklog;
}

// What the client takes at once is not copied.
void RpcWire::send(const Json& message, std::string_view raw) {
  if (is_broken_) return;
  std::string line = R"({"jsonrpc":"2.0",)" + message.compact().substr(1) + "\n";
  std::size_t sent = 0;
  if (output_.empty()) {
    const std::array<iovec, 2> parts = {
        {{line.data(), line.size()}, {const_cast<char*>(raw.data()), raw.size()}}};
    sent = std::max<ssize_t>(writev(STDOUT_FILENO, parts.data(), parts.size()), 0);
    if (sent == line.size() + raw.size()) return;
    writable_ = loop_.on_writable(STDOUT_FILENO, [this] { write_more(); });
  }
  output_.append(line, std::min(sent, line.size()));
  output_.append(raw.substr(sent - std::min(sent, line.size())));
  if (output_.size() - output_start_ > kLargestBacklog) readable_.cancel();
}

void RpcWire::write_more() {
  const std::size_t backlog = output_.size() - output_start_;
  const ssize_t count = write(STDOUT_FILENO, output_.data() + output_start_, backlog);
  if (count < 0 && may_try_again()) return;
  if (count < 0) {
    is_broken_ = true;
    close();
  }
  output_start_ += count < 0 ? backlog : count;
  if (output_start_ >= output_.size() / 2) output_.erase(0, std::exchange(output_start_, 0));
  if (output_.empty()) writable_.cancel();
  if (backlog > kLargestBacklog) listen();
  if (has_room()) handlers_.has_room();
}

void RpcWire::close() {
  readable_.cancel();
  if (!std::exchange(is_closed_, true)) closing_ = loop_.after({}, handlers_.closed);
}

void RpcWire::flush() {
  write_all(STDOUT_FILENO, std::string_view(output_).substr(output_start_));
  set_nonblocking(STDOUT_FILENO, false);
}

}  // namespace corral::cli
