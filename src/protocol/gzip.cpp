#include "protocol/gzip.h"

#include <algorithm>
#include <array>
#include <boost/beast/zlib/inflate_stream.hpp>

#include "protocol/http.h"

namespace corral::protocol {
namespace {

// 0 until all of it is there.
std::size_t size_of_gzip_header(std::string_view start) {
  constexpr std::size_t kFixedBytes = 10;
  constexpr char kHasName = 8;
  if (start.size() < kFixedBytes) return 0;
  if (!start.starts_with("\x1f\x8b\x08") || (start[3] != 0 && start[3] != kHasName)) {
    throw HttpError("its body has no plain gzip header");
  }
  if (start[3] == 0) return kFixedBytes;
  const std::size_t name_end = start.find('\0', kFixedBytes);
  return name_end == std::string_view::npos ? 0 : name_end + 1;
}

}  // namespace

struct GzipReader::Inflater : boost::beast::zlib::inflate_stream {};

GzipReader::GzipReader(std::size_t limit)
    : inflater_(std::make_unique<Inflater>()), limit_(limit) {}

GzipReader::~GzipReader() = default;

std::string_view GzipReader::read(std::string_view start) {
  namespace zlib = boost::beast::zlib;
  if (read_bytes_ == 0) read_bytes_ = size_of_gzip_header(start);
  std::array<char, 16384> buffer{};
  while (read_bytes_ > 0 && !ended_ && content_.size() < limit_) {
    zlib::z_params flow;
    flow.next_in = start.data() + read_bytes_;
    flow.avail_in = start.size() - read_bytes_;
    flow.next_out = buffer.data();
    flow.avail_out = std::min(buffer.size(), limit_ - content_.size());
    boost::beast::error_code code;
    inflater_->write(flow, zlib::Flush::sync, code);
    read_bytes_ += flow.total_in;
    content_.append(buffer.data(), flow.total_out);
    ended_ = code == zlib::error::end_of_stream;
    if (code && !ended_ && code != zlib::error::need_buffers) {
      throw HttpError("its gzip stream is damaged");
    }
    if (flow.total_in == 0 && flow.total_out == 0) break;
  }
  return content_;
}

}  // namespace corral::protocol
