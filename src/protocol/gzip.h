#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace corral::protocol {

// Inflates the start of a gzip stream as it arrives. It reads only the first member.
class GzipReader {
 public:
  explicit GzipReader(std::size_t limit);
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader();

  // `start` is all of the stream so far. Returns all of its content so far, up to the limit.
  // Throws HttpError.
  std::string_view read(std::string_view start);

 private:
  struct Inflater;

  std::unique_ptr<Inflater> inflater_;
  std::size_t limit_;
  std::size_t read_bytes_ = 0;
  std::string content_;
  bool ended_ = false;
};

}  // namespace corral::protocol
