#include "network/gateway/kept_request.h"

namespace corral::network {
namespace {

std::size_t& bytes_kept_by_all() {
  static std::size_t total = 0;
  return total;
}

}  // namespace

bool KeptRequest::can_keep(const protocol::HttpHead& request) {
  return request.body == protocol::HttpHead::Body::Sized && request.body_size <= kMaxBodyBytes &&
         bytes_kept_by_all() + request.body_size <= kMaxBytesOfAll &&
         request.find("expect") == nullptr;
}

KeptRequest::KeptRequest(protocol::HttpHead request, protocol::RequestTarget where)
    : head(std::move(request)), target(std::move(where)) {
  bytes_kept_by_all() += head.body_size;
}

KeptRequest::~KeptRequest() {
  bytes_kept_by_all() -= head.body_size;
}

bool stays_open(const protocol::HttpHead& response, Stream& server) {
  if (response.is_last()) return false;
  Stream::Got got = Stream::Got::Bytes;
  while (got == Stream::Got::Bytes && !server.is_full()) got = server.fill_now();
  return got != Stream::Got::End;
}

}  // namespace corral::network
