#include "gateway/own_paths.h"

#include <algorithm>

#include "base/text.h"

namespace corral {
namespace {

constexpr std::size_t kMaxOwnRequestBytes = 16384;
constexpr int kForbidden = 403;

// However a server might read the path.
const std::string* own_path_in(const RequestTarget& target, const std::vector<std::string>& own) {
  const std::vector<std::string> readings = readings_of(target.path);
  if (readings.empty()) {
    throw Refusal(Refusal::Cause::Malformed, "servers would read its path in different ways");
  }
  for (const std::string& path : own) {
    const auto is_it = [&](const std::string& reading) {
      return lowercase(reading) == lowercase(path);
    };
    if (std::ranges::any_of(readings, is_it)) return &path;
  }
  return nullptr;
}

}  // namespace

Task<std::optional<OwnAnswer>> answer_own_path(Connection& connection, FilteredRequest& request) {
  const std::string* path = own_path_in(request.target, connection.order.own_paths);
  if (path == nullptr) co_return std::nullopt;
  co_await request.body.read_whole(kMaxOwnRequestBytes);
  const std::string* type = request.head.find("content-type");
  const bool is_form = type != nullptr && lowercase(*type).find("urlencoded") != std::string::npos;
  wire::OwnRequest question{connection.order.id, *path, request.body.content(), is_form};
  wire::OwnReply reply = co_await connection.ask_supervisor(std::move(question));
  co_return OwnAnswer{reply.status, "application/json", std::move(reply.body),
                      reply.status == kForbidden ? std::move(reply.reason) : ""};
}

}  // namespace corral
