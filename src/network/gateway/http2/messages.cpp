#include "network/gateway/http2/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"

namespace corral::network {
namespace {

constexpr auto kFieldsOfHttp1 = std::to_array<std::string_view>(
    {"host", "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"});

std::string_view value_in(const FieldList& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &protocol::HttpField::name);
  return found == fields.end() ? std::string_view() : found->value;
}

// nghttp2 has checked that it is one.
std::uint64_t number_in_field(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string as_http1(const FieldList& fields) {
  const std::string_view authority = value_in(fields, ":authority");
  std::string text =
      fmt::format("{} {} HTTP/1.1\r\n", value_in(fields, ":method"), value_in(fields, ":path"));
  if (!authority.empty()) text += fmt::format("host: {}\r\n", authority);
  for (const protocol::HttpField& field : fields) {
    if (field.value.find_first_of("\r\n") != std::string::npos) {
      throw protocol::HttpError("a header has a line end in it");
    }
    if (field.name.starts_with(':') || (field.name == "host" && field.value == authority)) continue;
    text += fmt::format("{}: {}\r\n", field.name, field.value);
  }
  return text + "\r\n";
}

}  // namespace

protocol::HttpHead request_in(const FieldList& fields, bool has_body) {
  if (value_in(fields, ":scheme") != "https" || value_in(fields, ":path").empty()) {
    throw protocol::HttpError("it is not a request for an https URL");
  }
  const std::string text = as_http1(fields);
  protocol::HttpReader reader(protocol::HttpReader::Kind::Request);
  if (reader.read_head(text) != text.size()) throw protocol::HttpError("its headers are malformed");
  protocol::HttpHead head = std::move(reader.head());
  if (has_body && head.find("content-length") == nullptr)
    head.body = protocol::HttpHead::Body::Chunked;
  return head;
}

protocol::HttpHead response_in(const FieldList& fields, bool has_body) {
  protocol::HttpHead head{.status = static_cast<int>(number_in_field(value_in(fields, ":status")))};
  std::ranges::copy_if(
      fields, std::back_inserter(head.fields),
      [](const protocol::HttpField& field) { return !field.name.starts_with(':'); });
  if (!has_body) return head;
  const std::string* length = head.find("content-length");
  head.body =
      length == nullptr ? protocol::HttpHead::Body::Chunked : protocol::HttpHead::Body::Sized;
  head.body_size = length == nullptr ? 0 : number_in_field(*length);
  return head;
}

FieldList fields_of(const protocol::HttpHead& head) {
  FieldList fields;
  if (head.status != 0) {
    fields.push_back({":status", std::to_string(head.status)});
  } else {
    fields = {{":method", head.method}, {":scheme", "https"}, {":path", head.target}};
    if (const std::string* host = head.find("host")) fields.push_back({":authority", *host});
  }
  for (const protocol::HttpField& field : head.fields) {
    if (std::ranges::count(kFieldsOfHttp1, field.name) == 0) fields.push_back(field);
  }
  return fields;
}

FieldList own_response_fields(int status, std::string_view content_type, std::size_t body_size) {
  return {{":status", std::to_string(status)},
          {"content-type", std::string(content_type)},
          {"content-length", std::to_string(body_size)},
          {"x-content-type-options", "nosniff"}};
}

FieldList grpc_failure_fields(int http_status, std::string_view reason) {
  constexpr const char* kPermissionDenied = "7";
  constexpr const char* kInternal = "13";
  std::string message;
  for (const char letter : trim(reason)) {
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '%';
    message += is_plain ? std::string(1, letter)
                        : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return {{":status", "200"},
          {"content-type", "application/grpc"},
          {"grpc-status", http_status == 403 ? kPermissionDenied : kInternal},
          {"grpc-message", message}};
}

}  // namespace corral::network
