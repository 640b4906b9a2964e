#pragma once

// Between HTTP/2's lists of fields and the heads that are judged.

#include <string_view>
#include <vector>

#include "protocol/http.h"

namespace corral::network {

using FieldList = std::vector<protocol::HttpField>;

// The request goes through HTTP/1's reader, so that it meets the same checks. A body of no stated
// length counts as Chunked. Throws HttpError.
protocol::HttpHead request_in(const FieldList& fields, bool has_body);
protocol::HttpHead response_in(const FieldList& fields, bool has_body);

FieldList fields_of(const protocol::HttpHead& head);

FieldList own_response_fields(int status, std::string_view content_type, std::size_t body_size);
// A gRPC client shows no body, so it gets the reason as a status.
FieldList grpc_failure_fields(int http_status, std::string_view reason);

}  // namespace corral::network
