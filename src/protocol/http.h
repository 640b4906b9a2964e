#pragma once

// HTTP/1 messages, read by Beast. Whatever two servers could frame differently is refused.

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace corral::protocol {

inline constexpr std::size_t kMaxHeadBytes = 65536;

class HttpError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct HttpField {
  std::string name;  // lower case
  std::string value;
  std::string line;  // as it is sent, without its line end

  void set_value(std::string_view text);
};

struct HttpHead {
  enum class Body { Sized, Chunked, UntilClose };

  std::string start_line;
  std::string method;
  std::string target;
  int status = 0;
  std::vector<HttpField> fields;
  Body body = Body::Sized;
  std::uint64_t body_size = 0;

  // Names are in lower case.
  [[nodiscard]] const std::string* find(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> connection_options() const;  // in lower case
  [[nodiscard]] bool is_http_1_0() const;
  // Whether the connection is to close after this exchange.
  [[nodiscard]] bool is_last() const;
  void remove(std::string_view name);
  void set(std::string_view name, std::string_view value);
  void set_target(std::string_view text);

  // The very bytes that were read, unless something has been changed.
  [[nodiscard]] std::string text() const;
};

// Reads one message. Each call gets the bytes not yet consumed. All throw HttpError.
class HttpReader {
 public:
  enum class Kind { Request, Response, ResponseWithoutBody };

  struct Piece {
    std::size_t size = 0;      // to consume; 0 if more must arrive
    std::string_view content;  // empty for framing
  };

  explicit HttpReader(Kind kind);
  HttpReader(const HttpReader&) = delete;
  HttpReader& operator=(const HttpReader&) = delete;
  ~HttpReader();

  // Returns the size of the head once all of it is there, else 0.
  std::size_t read_head(std::string_view bytes);
  HttpHead& head() { return head_; }

  // The line end after a chunk is a piece of its own, so that it need not wait for the next chunk.
  Piece read_chunked(std::string_view bytes);
  [[nodiscard]] bool done() const;
  [[nodiscard]] const std::vector<HttpField>& trailers() const { return trailers_; }

 private:
  class Parser;
  template <bool kIsRequest>
  class BeastParser;

  std::size_t find_head_end(std::string_view bytes);
  void check_framing() const;

  HttpHead head_;
  std::vector<HttpField> trailers_;
  std::unique_ptr<Parser> parser_;
  std::size_t scanned_ = 0;
  std::uint64_t chunk_left_ = 0;
  enum class ChunkEnd { None, Due, Passed } chunk_end_ = ChunkEnd::None;
};

// A whole plain-text response from corral itself, which closes the connection.
std::string own_response(int status, std::string_view text, bool with_body = true);

// The head of one of any type, after which the connection stays open.
std::string own_response_head(int status, std::string_view content_type, std::size_t body_size);

}  // namespace corral::protocol
