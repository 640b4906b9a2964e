#include "network/gateway/request_filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "network/gateway/aws_signing.h"
#include "network/gateway/packages/age_filter.h"
#include "network/gateway/repository/repository_filter.h"

namespace corral::network {

std::unique_ptr<RequestFilter> filter_for(const protocol::wire::Carry& order) {
  if (!order.repository.empty()) return make_repository_filter(order.repository.front());
  if (order.min_age_seconds > 0) {
    return make_age_filter(order.host, std::chrono::seconds(order.min_age_seconds));
  }
  if (std::ranges::any_of(order.secret_uses, &protocol::wire::SecretUse::signs_for_aws)) {
    return make_aws_body_filter();
  }
  return nullptr;
}

protocol::HttpHead own_request(std::string_view method, std::string_view target,
                               const protocol::HttpHead& beside) {
  protocol::HttpHead request{.start_line = fmt::format("{} {} HTTP/1.1", method, target),
                             .method = std::string(method),
                             .target = std::string(target)};
  if (const std::string* host = beside.find("host")) request.set("host", *host);
  request.set("user-agent", "corral");
  request.set("accept-encoding", "identity");
  return request;
}

}  // namespace corral::network
