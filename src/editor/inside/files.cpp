#include "editor/inside/files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

std::string absolute_path_in(const Json& params) {
  std::string path = text_at(params, "path");
  if (!path.starts_with('/') || path.find('\0') != std::string::npos)
    throw Error("the path must be absolute");
  return path;
}

std::size_t after_lines(std::string_view text, std::size_t at, std::uint64_t count) {
  for (; count > 0 && at < text.size(); --count)
    at = std::min(text.find('\n', at), text.size() - 1) + 1;
  return at;
}

}  // namespace

Json read_text_file(const Json& params) {
  const std::string path = absolute_path_in(params);
  const std::optional<std::string> text = read_file(path, kMaxMessageBytes);
  if (!text) throw_errno("read", path);
  const std::uint64_t line = std::max<std::uint64_t>(params["line"].whole_number().value_or(1), 1);
  const std::size_t start = after_lines(*text, 0, line - 1);
  const std::size_t end =
      after_lines(*text, start, params["limit"].whole_number().value_or(text->size()));
  const std::string wanted = text->substr(start, end - start);
  Json result = Json::object({{"content", wanted}});
  // Sent with U+FFFD in it, it would be written back so.
  if (text_at(Json::parse(result.compact()).value_or(Json()), "content") != wanted)
    throw Error(path + " is not UTF-8 text");
  return result;
}

Json write_text_file(const Json& params) {
  const std::string path = absolute_path_in(params);
  const std::optional<std::string> content = params["content"].text();
  if (!content) throw Error("there is no content to write");
  std::error_code ignored;  // the next call tells
  std::filesystem::create_directories(parent_of(path), ignored);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), *content)) throw_errno("write", path);
  return Json::object();
}

}  // namespace corral::editor
