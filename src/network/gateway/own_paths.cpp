#include "network/gateway/own_paths.h"

#include <algorithm>

#include "base/text.h"
#include "network/gateway/request_checks.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxOwnRequestBytes = 16384;
constexpr int kForbidden = 403;

}  // namespace

const std::string* own_path_in(const protocol::RequestTarget& target,
                               const std::vector<std::string>& own) {
  if (own.empty()) return nullptr;
  const std::vector<std::string> readings = clear_readings_of(target);
  for (const std::string& path : own) {
    const auto is_it = [&](const std::string& reading) {
      return lowercase(reading) == lowercase(path);
    };
    if (std::ranges::any_of(readings, is_it)) return &path;
  }
  return nullptr;
}

Task<OwnAnswer> answer_own_path(Connection& connection, std::string path,
                                FilteredRequest& request) {
  co_await request.body.read_whole(kMaxOwnRequestBytes);
  const std::string* type = request.head.find("content-type");
  const bool is_form = type != nullptr && lowercase(*type).find("urlencoded") != std::string::npos;
  protocol::wire::OwnRequest question{connection.order.id,    std::move(path),
                                      request.body.content(), is_form,
                                      connection.order.host,  connection.order.port};
  protocol::wire::OwnReply reply = co_await connection.ask_broker(std::move(question));
  co_return OwnAnswer{reply.status, "application/json", std::move(reply.body),
                      reply.status == kForbidden ? std::move(reply.reason) : ""};
}

}  // namespace corral::network
