#include "protocol/https_exchange.h"

#include <fmt/format.h>

#include "base/error.h"

namespace corral::protocol {
namespace {

constexpr std::size_t kMaxAnswerBytes = 1 << 20;

// Each step gives nothing if the connection ends too soon.
class AnswerReader {
 public:
  explicit AnswerReader(const std::function<std::string()>& receive) : receive_(receive) {}

  std::optional<HttpsAnswer> read(HttpReader::Kind kind) {
    while (true) {
      HttpReader reader(kind);
      if (!read_head(reader)) return std::nullopt;
      const HttpHead& head = reader.head();
      if (head.status < 200) continue;
      std::optional<std::string> body = read_body(reader);
      if (!body) return std::nullopt;
      HttpsAnswer answer{head.status, std::move(*body)};
      for (const HttpField& field : head.fields)
        answer.headers.emplace_back(field.name, field.value);
      return answer;
    }
  }

 private:
  bool read_head(HttpReader& reader) {
    std::size_t size = 0;
    while ((size = reader.read_head(unread_)) == 0) {
      if (!read_more()) return false;
    }
    unread_.erase(0, size);
    return true;
  }

  std::optional<std::string> read_body(HttpReader& reader) {
    const HttpHead& head = reader.head();
    if (head.body == HttpHead::Body::Chunked) return read_chunks(reader);
    if (head.body == HttpHead::Body::UntilClose) {
      while (read_more()) continue;
      return unread_;
    }
    while (unread_.size() < head.body_size) {
      if (!read_more()) return std::nullopt;
    }
    return unread_.substr(0, head.body_size);
  }

  std::optional<std::string> read_chunks(HttpReader& reader) {
    std::string body;
    while (!reader.done()) {
      const HttpReader::Piece piece = reader.read_chunked(unread_);
      body += piece.content;
      unread_.erase(0, piece.size);
      if (piece.size == 0 && !read_more()) return std::nullopt;
    }
    return body;
  }

  bool read_more() {
    const std::string bytes = receive_();
    if ((total_ += bytes.size()) > kMaxAnswerBytes) throw Error("the answer is longer than 1 MB");
    unread_ += bytes;
    return !bytes.empty();
  }

  const std::function<std::string()>& receive_;
  std::string unread_;
  std::size_t total_ = 0;
};

}  // namespace

std::string request_text(const HttpsRequest& request, const RequestTarget& target,
                         const HostPort& server) {
  std::string text;
  const auto add_line = [&](const std::string& line) {
    if (line.find_first_of("\r\n") != std::string::npos) throw Error("a header has a line end");
    text.append(line).append("\r\n");
  };
  add_line(fmt::format("{} {}{} HTTP/1.1", request.method, target.path, target.query));
  add_line("Host: " + (server.port == 443 ? HostPort{server.host} : server).text());
  add_line("User-Agent: corral");
  add_line("Connection: close");
  if (request.method != "GET") add_line(fmt::format("Content-Length: {}", request.body.size()));
  for (const auto& [name, value] : request.headers) add_line(fmt::format("{}: {}", name, value));
  return text.append("\r\n").append(request.body);
}

std::optional<HttpsAnswer> read_https_answer(HttpReader::Kind kind,
                                             const std::function<std::string()>& receive) {
  return AnswerReader(receive).read(kind);
}

}  // namespace corral::protocol
