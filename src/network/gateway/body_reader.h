#pragma once

#include <string>
#include <vector>

#include "network/gateway/task.h"
#include "protocol/http.h"

namespace corral::network {

// The body of one message, in any version of HTTP. All throw HttpError or Broken.
class BodyReader {
 public:
  virtual ~BodyReader() = default;

  // The content that has arrived since the last call, which may be none.
  virtual std::string take() = 0;
  // After a take(), unless the body is whole: waits until another is worth trying.
  virtual Task<> await_more() = 0;
  // Whether take() has given all of it.
  [[nodiscard]] virtual bool is_whole() const = 0;
  [[nodiscard]] virtual const std::vector<protocol::HttpField>& trailers() const = 0;

  // Bytes that it keeps of what was taken, which count against the limits on held bodies.
  [[nodiscard]] virtual std::size_t bytes_kept() const { return 0; }
};

}  // namespace corral::network
