#pragma once

// A client inside signs with placeholders. The gateway takes that signature off and signs again.

#include <memory>
#include <string_view>

#include "network/gateway/request_filter.h"
#include "protocol/aws_signature.h"

namespace corral::network {

// Reads the body of each signed request whole, and puts its hash in the head.
std::unique_ptr<RequestFilter> make_aws_body_filter();

// For a request that has passed that filter. `keys` is as in wire::SecretUse. Throws Refusal.
void sign_for_aws(protocol::HttpHead& request, const protocol::AwsCredential& asked,
                  std::string_view keys);

}  // namespace corral::network
