#include "editor/filter/acp_filter.h"

#include <fmt/format.h>

#include "agent/text_masking.h"
#include "base/text.h"
#include "editor/message.h"

namespace corral::editor {
namespace {

constexpr int kAcpVersion = 1;
constexpr std::size_t kMaxPathsInCall = 256;

// The other kinds have the editor run a program, with the agent's arguments and variables.
Json own_logins(const Json& methods) {
  Json kept = Json::array();
  for (const Json& method : methods.items()) {
    if (method["type"].is_null() && method["_meta"]["terminal-auth"].is_null())
      kept.push(only(method, {"id", "name", "description"}));
  }
  return kept;
}

// Editors put their own features in `_meta`. These only show a command's output or a tool's name.
Json without_extensions(const Json& value) {
  if (!value.is_object()) {
    const std::vector<Json> items = value.items();
    Json list = Json::array();
    for (const Json& item : items) list.push(without_extensions(item));
    return items.empty() ? value : list;
  }
  Json kept = Json::object();
  for (const std::string& key : value.keys()) {
    if (key == "_meta") {
      kept.set(key, only(value[key],
                         {"terminal_info", "terminal_output", "terminal_exit", "claudeCode"}));
    } else if (key == "authMethods") {
      kept.set(key, own_logins(value[key]));
    } else {
      const bool is_data = is_among(key, {"rawInput", "rawOutput"});
      kept.set(key, is_data ? value[key] : without_extensions(value[key]));
    }
  }
  return kept;
}

Json vet_initialize(const Json& params) {
  const Json offered = params["clientCapabilities"];
  Json capabilities = only(offered, {"fs", "terminal", "session", "subagents", "plan"});
  capabilities.set("_meta", only(offered["_meta"], {"terminal_output"}));
  if (!offered["elicitation"]["form"].is_null())
    capabilities.set("elicitation", only(offered["elicitation"], {"form"}));
  return only(params, {"clientInfo"})
      .set("protocolVersion", kAcpVersion)
      .set("clientCapabilities", capabilities);
}

// Others send the files that the user opens, or a provider's key.
bool is_for_agent(std::string_view method) {
  return method.starts_with("session/") ||
         is_among(method, {"initialize", "authenticate", "logout", "auth/status", "quota/status",
                           "providers/list", "$/cancel_request"});
}

// As in the agent's own settings: each credential becomes a placeholder.
Json mask_server(Json server, agent::MaskedNames& names) {
  const auto masked = [&](std::string_view name, std::string value) {
    agent::mask_value(name, value, names);
    return value;
  };
  for (const char* key : {"env", "headers"}) {
    Json pairs = Json::array();
    for (const Json& pair : server[key].items()) {
      const std::string name = text_at(pair, "name");
      pairs.push(Json::object({{"name", name}, {"value", masked(name, text_at(pair, "value"))}}));
    }
    if (!server[key].is_null()) server.set(key, pairs);
  }
  Json words = Json::array();
  std::string flag;
  for (const Json& item : server["args"].items()) {
    const std::string word = item.text().value_or("");
    words.push(masked(flag, word));
    flag = word.starts_with('-') && word.find('=') == std::string::npos ? word : "";
  }
  if (!server["args"].is_null()) server.set("args", words);
  if (!server["url"].is_null()) server.set("url", masked("url", text_at(server, "url")));
  return server.erase("_meta");
}

Verdict rpc_refusal(const Json& id, int code, const std::string& reason) {
  return {.back = id.is_null() ? Json() : rpc_error(id, code, reason)};
}

}  // namespace

Verdict AcpFilter::from_agent(const Json& message) {
  const Json id = message["id"];
  if (message["method"].is_null()) {
    if (!message["error"].is_null())
      return {without_extensions(only(message, {"jsonrpc", "id", "error"}))};
    const Json result = without_extensions(message["result"]);
    const Json version = result["protocolVersion"];
    if (version.is_null() || version.whole_number() == kAcpVersion) return {rpc_result(id, result)};
    const std::string reason = "the agent does not speak version 1 of the protocol";
    return {rpc_error(id, kInvalidRequest, supervisor_.refuse("initialize", "", reason))};
  }
  const std::string method = text_at(message, "method");
  Json params = without_extensions(message["params"]);
  if (id.is_null() && params.is_object()) {
    if (method == "session/update")
      return {rpc_call({}, method, params.set("update", vet_tool_call(params["update"])))};
    if (is_among(method, {"$/cancel_request", "auth/status_update", "quota/status_update"}))
      return {rpc_call({}, method, params)};
  }
  const bool is_form = method == "elicitation/create" && text_at(params, "mode") == "form";
  if (id.is_null() || !params.is_object() || (method != "session/request_permission" && !is_form))
    return rpc_refusal(id, kNoSuchMethod, supervisor_.refuse(method, "", kNotOffered));
  if (!supervisor_.admit(method)) return rpc_refusal(id, kInternalError, kTooFast);
  if (!is_form) params.set("toolCall", vet_tool_call(params["toolCall"]));
  return {rpc_call(id, method, params)};
}

// An editor that follows the agent opens each location, and may open the file of a diff.
Json AcpFilter::vet_tool_call(Json call) const {
  std::size_t asked = 0;
  const auto is_shown = [&](const Json& item) {
    return ++asked <= kMaxPathsInCall &&
           supervisor_.access_to(text_at(item, "path")) >= Access::Readable;
  };
  if (!call["locations"].is_null()) {
    Json locations = Json::array();
    for (const Json& item : call["locations"].items()) {
      if (is_shown(item)) locations.push(only(item, {"path", "line"}));
    }
    call.set("locations", locations);
  }
  const std::vector<Json> items = call["content"].items();
  Json content = Json::array();
  for (const Json& item : items) {
    if (text_at(item, "type") != "diff" || is_shown(item)) {
      content.push(item);
      continue;
    }
    const std::string text = fmt::format("{}, in the sandbox:\n```\n{}\n```", text_at(item, "path"),
                                         text_at(item, "newText"));
    content.push(Json::object({{"type", "content"}, {"content", text_block(text)}}));
  }
  if (!items.empty()) call.set("content", content);
  return call;
}

Verdict AcpFilter::from_editor(const Json& message) {
  const std::string method = text_at(message, "method");
  const Json id = message["id"];
  if (method.empty()) return {message};
  if (!is_for_agent(method))
    return rpc_refusal(id, kNoSuchMethod, supervisor_.refuse(method, "", "not sent to a sandbox"));
  Json params = message["params"];
  if (method == "initialize") params = vet_initialize(params);
  if (method == "authenticate") params = only(params, {"methodId"});  // `_meta` may hold a key
  if (const auto folder = unseen_folder(params); folder && method != "session/list") {
    const std::string reason =
        fmt::format("the sandbox does not have this folder; start the agent there, or add --rw {}",
                    shell_quote(*folder));
    return rpc_refusal(id, kInvalidParams, supervisor_.refuse(method, *folder, reason));
  }
  if (!params["mcpServers"].is_null()) params.set("mcpServers", vet_servers(params["mcpServers"]));
  if (!params["prompt"].is_null()) params.set("prompt", vet_prompt(params["prompt"]));
  return {rpc_call(id, method, params)};
}

std::optional<std::string> AcpFilter::unseen_folder(const Json& params) const {
  std::vector<Json> folders = params["additionalDirectories"].items();
  if (!params["cwd"].is_null()) folders.push_back(params["cwd"]);
  for (const Json& item : folders) {
    std::string folder = item.text().value_or("");
    while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
    if (supervisor_.access_to(folder) < Access::Granted) return folder;
  }
  return std::nullopt;
}

Json AcpFilter::vet_servers(const Json& servers) const {
  Json kept = Json::array();
  for (const Json& server : servers.items()) {
    const std::string name = text_at(server, "name");
    if (!is_among(text_at(server, "type"), {"", "stdio", "http", "sse"})) {
      supervisor_.refuse("mcpServers", name, "left out, as it runs in the editor");
      continue;
    }
    agent::MaskedNames names;
    kept.push(mask_server(server, names));
    if (!names.empty()) supervisor_.refuse("mcpServers", name, "its credentials were taken out");
  }
  return kept;
}

// Some editors attach the open file unasked. The agent can still read a masked one for itself.
Json AcpFilter::vet_prompt(const Json& prompt) const {
  Json kept = Json::array();
  for (const Json& block : prompt.items()) {
    const std::string uri = text_at(block["resource"], "uri");
    if (supervisor_.access_to_uri(uri.substr(0, uri.find_first_of("?#"))) != Access::Hidden) {
      kept.push(block);
      continue;
    }
    supervisor_.refuse("session/prompt", uri, "a denied or masked file is not attached");
    kept.push(text_block(fmt::format("[corral left out {}, which is denied or masked]", uri)));
  }
  return kept;
}

}  // namespace corral::editor
