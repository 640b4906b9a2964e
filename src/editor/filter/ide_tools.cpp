#include "editor/filter/ide_tools.h"

#include <algorithm>

#include "editor/message.h"

namespace corral::editor {
namespace {

constexpr std::size_t kMaxNameBytes = 1024;  // of an id or a tab, which are kept

bool is_offered_tool(std::string_view name) {
  return is_among(name, {"getDiagnostics", "openDiff", "close_tab", "closeAllDiffTabs"});
}

// An editor finds the tab to close by its label, and saves it, so no file's tab may have this one.
std::string tab_label(const Json& arguments) {
  const std::string name = text_at(arguments, "tab_name");
  return name.find("[Claude Code]") == std::string::npos ? "[Claude Code] " + name : name;
}

Json tool_call(std::string_view name, const Json& arguments) {
  return Json::object({{"name", name}, {"arguments", arguments}});
}

}  // namespace

Verdict IdeTools::from_agent(const Json& message) {
  const std::string method = text_at(message, "method");
  const Json id = message["id"];
  if (id.is_null()) {
    if (method == "notifications/initialized") return {rpc_call({}, method, {})};
    if (method == "notifications/cancelled") return cancel(message["params"]["requestId"]);
    // Claude Code sends these by itself: a pid that means another process outside, switches for
    // the editor's experiments, telemetry, and notes of its writes, which name any file.
    if (!is_among(method, {"ide_connected", "experiment_gates", "log_event", "file_updated",
                           "file_written"}))
      supervisor_.refuse(method, "", kNotOffered);
    return {};
  }
  if (method.empty()) return {};  // the editor's requests are answered here
  Request request = vet_request(method, message["params"]);
  if (id.compact().size() > kMaxNameBytes) request.refusal = "its id is too long";
  if (waiting_.size() >= kMaxWaiting) request.refusal = "64 requests are waiting already";
  if (!request.refusal.empty()) {
    supervisor_.refuse(request.name, request.path, request.refusal);
    const int code = method == "tools/call" ? kInvalidParams : kNoSuchMethod;
    return {.back = rpc_error(id, code, request.refusal)};
  }
  if (!supervisor_.admit(request.name, request.path))
    return {.back = rpc_error(id, kInternalError, kTooFast)};
  waiting_[++last_id_] = {id, request.name};
  return {rpc_call(last_id_, method, request.params)};
}

Verdict IdeTools::cancel(const Json& id) {
  const std::string wanted = id.compact();
  const auto found = std::ranges::find_if(
      waiting_, [&](const auto& each) { return each.second.id.compact() == wanted; });
  if (found == waiting_.end()) return {};
  const Json params = Json::object({{"requestId", found->first}});
  waiting_.erase(found);
  return {rpc_call({}, "notifications/cancelled", params)};
}

IdeTools::Request IdeTools::vet_request(const std::string& method, const Json& params) {
  if (method == "initialize") {
    return {method,
            only(params, {"protocolVersion", "clientInfo"}).set("capabilities", Json::object())};
  }
  if (method == "ping" || method == "tools/list") return {method, only(params, {"cursor"})};
  if (method == "tools/call") return vet_tool(text_at(params, "name"), params["arguments"]);
  return {.name = method, .refusal = kNotOffered};
}

IdeTools::Request IdeTools::vet_tool(const std::string& name, const Json& arguments) {
  if (!is_offered_tool(name)) return {.name = name, .refusal = kNotOffered};
  if (name == "openDiff") return vet_diff(arguments);
  Request request{name, tool_call(name, Json::object())};
  if (name == "closeAllDiffTabs") diffs_.clear();
  if (name == "close_tab") {
    const std::string tab = tab_label(arguments);
    if (diffs_.erase(tab) == 0) request.refusal = "the agent did not open that tab";
    request.params = tool_call(name, Json::object({{"tab_name", tab}}));
  }
  if (const std::string uri = text_at(arguments, "uri"); name == "getDiagnostics" && !uri.empty()) {
    request.path = uri;
    if (supervisor_.access_to_uri(uri) < Access::Readable) request.refusal = kNotShown;
    request.params = tool_call(name, Json::object({{"uri", uri}}));
  }
  return request;
}

// An editor may write the file when the user accepts.
IdeTools::Request IdeTools::vet_diff(const Json& arguments) {
  const std::string tab = tab_label(arguments);
  Json diff = only(arguments, {"old_file_path", "new_file_path", "new_file_contents"});
  Request request{"openDiff", tool_call("openDiff", diff.set("tab_name", tab)),
                  text_at(arguments, "old_file_path")};
  if (request.path != text_at(arguments, "new_file_path") ||
      supervisor_.access_to(request.path) != Access::Writable) {
    request.refusal = "not a file of the project that the sandbox can write";
  } else if (!arguments["new_file_contents"].text() || tab.size() > kMaxNameBytes) {
    request.refusal = "a diff needs new contents and a short name";
  } else if (diffs_.size() >= kMaxOpenDiffs) {
    request.refusal = "64 diffs are open already";
  } else {
    diffs_.insert(tab);
  }
  return request;
}

Verdict IdeTools::from_editor(const Json& message) {
  const std::string method = text_at(message, "method");
  const Json id = message["id"];
  if (id.is_null()) return {vet_notification(method, message["params"])};
  if (method == "ping") return {.back = rpc_result(id, Json::object())};
  if (!method.empty()) return {.back = rpc_error(id, kNoSuchMethod, "not passed on")};
  const auto asked = waiting_.extract(id.whole_number().value_or(0));
  if (asked.empty()) return {};
  const Waiting& request = asked.mapped();
  if (!message["error"].is_null())
    return {only(message, {"jsonrpc", "error"}).set("id", request.id)};
  return {rpc_result(request.id, vet_result(request.name, message["result"]))};
}

Json IdeTools::vet_result(const std::string& name, const Json& result) const {
  if (name == "initialize") {
    const bool has_tools = !result["capabilities"]["tools"].is_null();
    return only(result, {"protocolVersion", "serverInfo"})
        .set("capabilities", has_tools ? only(result["capabilities"], {"tools"}) : Json::object());
  }
  if (name == "tools/list") {
    Json tools = Json::array();
    for (const Json& tool : result["tools"].items()) {
      if (is_offered_tool(text_at(tool, "name"))) tools.push(tool);
    }
    return only(result, {"nextCursor"}).set("tools", tools);
  }
  return name == "getDiagnostics" ? vet_diagnostics(result) : result;
}

// A text holds a list of files, or one file's diagnostic. One that names no file may quote any.
Json IdeTools::vet_diagnostics(const Json& result) const {
  Json kept = Json::array();
  for (const Json& block : result["content"].items()) {
    const Json parsed = parse_message(text_at(block, "text")).value_or(Json());
    for (const Json& file : parsed.is_object() ? std::vector{parsed} : parsed.items()) {
      const std::string uri = text_at(file, "uri");
      const Access access = uri.empty() ? supervisor_.access_to(text_at(file, "filePath"))
                                        : supervisor_.access_to_uri(uri);
      if (access >= Access::Readable) kept.push(file);
    }
  }
  return only(result, {"isError"}).set("content", Json::array().push(text_block(kept.compact())));
}

Json IdeTools::vet_notification(const std::string& method, const Json& params) const {
  if (method == "notifications/tools/list_changed") return rpc_call({}, method, {});
  if (!is_among(method, {"selection_changed", "at_mentioned"})) return {};
  const std::string path = text_at(params, "filePath");
  if (supervisor_.access_to(path) >= Access::Readable) {
    supervisor_.tell({Report::Kind::Passed, method, path});
    return rpc_call({}, method, params);
  }
  if (!path.empty()) supervisor_.refuse(method, path, kNotShown);
  if (method == "at_mentioned") return {};
  // Or the agent would keep the selection that the user has left.
  const Json start = Json::object({{"line", 0}, {"character", 0}});
  const Json none = Json::object({{"start", start}, {"end", start}, {"isEmpty", true}});
  return rpc_call({}, method, Json::object({{"text", ""}, {"selection", none}}));
}

}  // namespace corral::editor
