#include "editor/filter/claude_stream.h"

#include "editor/message.h"

namespace corral::editor {
namespace {

// What the extension only shows.
bool is_for_display(std::string_view type) {
  return is_among(type, {"assistant", "user", "result", "system", "stream_event", "tool_progress",
                         "tool_use_summary", "auth_status", "rate_limit_event", "prompt_suggestion",
                         "conversation_reset", "active_goal", "autocompact_state", "keep_alive",
                         "command_lifecycle", "control_cancel_request"});
}

Json control_request(const std::string& id, const Json& request) {
  return Json::object({{"type", "control_request"}, {"request_id", id}, {"request", request}});
}

Json control_response(const Json& response) {
  return Json::object({{"type", "control_response"}, {"response", response}});
}

Json control_success(const std::string& id, const Json& response) {
  return control_response(
      Json::object({{"subtype", "success"}, {"request_id", id}, {"response", response}}));
}

Json control_error(const std::string& id, const std::string& reason) {
  return control_response(
      Json::object({{"subtype", "error"}, {"request_id", id}, {"error", "corral: " + reason}}));
}

// Also the answer to a notification, which has no content.
Json mcp_success(const std::string& id, const Json& answer) {
  const Json response = answer.is_null() ? rpc_result(0, Json::object()) : answer;
  return control_success(id, Json::object({{"mcp_response", response}}));
}

std::string file_of(const Json& input) {
  return input["notebook_path"].is_null() ? text_at(input, "file_path") : "";
}

}  // namespace

Verdict ClaudeStream::from_agent(const Json& message) {
  const std::string type = text_at(message, "type");
  if (is_for_display(type)) return {message};
  if (type == "control_request")
    return vet_control(text_at(message, "request_id"), message["request"]);
  if (type != "control_response") {
    supervisor_.refuse(type, "", kNotOffered);
    return {};
  }
  // Its other members can carry requests, and a pid means another process outside.
  Json response = only(message["response"], {"subtype", "request_id", "response", "error"});
  if (Json body = response["response"]; body.is_object())
    response.set("response", body.erase("pid"));
  return {control_response(response)};
}

Verdict ClaudeStream::vet_control(const std::string& id, Json request) {
  const std::string subtype = text_at(request, "subtype");
  if (subtype == "mcp_message") return vet_mcp(id, request);
  if (subtype == "hook_callback") return vet_hook(id, request);
  const bool is_form = subtype == "elicitation" && request["url"].is_null();
  if (!is_form && !is_among(subtype, {"can_use_tool", "request_user_dialog"}))
    return {.back = control_error(id, supervisor_.refuse(subtype, "", kNotOffered))};
  // For these tools the extension opens the file in a diff. Under another name it only asks.
  const std::string tool = text_at(request, "tool_name");
  const std::string path = file_of(request["input"]);
  if (is_among(tool, {"Edit", "Write", "MultiEdit", "NotebookEdit"}) &&
      supervisor_.access_to(path) != Access::Writable) {
    request.set("tool_name", tool + " in the sandbox");
  }
  if (!supervisor_.admit(subtype, path)) return {.back = control_error(id, kTooFast)};
  return {control_request(id, request)};
}

// A hook that is not called has no objection, so the tool goes on inside.
Verdict ClaudeStream::vet_hook(const std::string& id, const Json& request) {
  const std::string path = file_of(request["input"]["tool_input"]);
  if (supervisor_.access_to(path) < Access::Readable) {
    supervisor_.refuse("hook_callback", path, kNotShown);
    return {.back = control_success(id, Json::object())};
  }
  if (!supervisor_.admit("hook_callback", path)) return {.back = control_error(id, kTooFast)};
  Json input =
      only(request["input"], {"hook_event_name", "session_id", "tool_name", "tool_use_id"});
  input.set("tool_input", Json::object({{"file_path", path}}));
  return {control_request(
      id, only(request, {"subtype", "callback_id", "tool_use_id"}).set("input", input))};
}

Verdict ClaudeStream::vet_mcp(const std::string& id, const Json& request) {
  const Verdict verdict = tools_.from_agent(request["message"]);
  if (verdict.onward.is_null()) return {.back = mcp_success(id, verdict.back)};
  return {control_request(
      id, only(request, {"subtype", "server_name"}).set("message", verdict.onward))};
}

Verdict ClaudeStream::from_editor(const Json& message) {
  const Json response = message["response"];
  if (const Json answer = response["response"]["mcp_response"]; !answer.is_null())
    return {mcp_success(text_at(response, "request_id"), tools_.from_editor(answer).onward)};
  Json request = message["request"];
  const std::string id = text_at(message, "request_id");
  // Without these ready-made lists of tools the agent asks, and gets the filtered ones.
  if (text_at(request, "subtype") == "initialize")
    return {control_request(id, request.erase("sdkMcpServerManifests"))};
  if (text_at(request, "subtype") != "mcp_message") return {message};
  const Json passed = tools_.from_editor(request["message"]).onward;
  if (passed.is_null()) return {.back = control_success(id, Json::object())};
  return {control_request(id, request.set("message", passed))};
}

}  // namespace corral::editor
