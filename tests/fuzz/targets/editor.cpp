// The filters between an editor and its agent, and their WebSocket frames.

#include <thread>

#include "base/text.h"
#include "editor/filter/acp_filter.h"
#include "editor/filter/claude_stream.h"
#include "editor/message.h"
#include "editor/websocket.h"
#include "target.h"

namespace corral::fuzz {
namespace {

// The one file that the sandbox has.
constexpr std::string_view kShownFile = "/p/a";

void play_supervisor(const Channel& filter) {
  for (Channel::Message message; filter.receive(message) == Channel::Status::Done;) {
    const std::optional<editor::Report> told = editor::Report::decode(message.bytes);
    expect(told.has_value(), "the supervisor can read each report");
    if (told.value().kind != editor::Report::Kind::Path) continue;
    const bool is_shown = told.value().path == kShownFile;
    filter.send(std::string(
        1, static_cast<char>(is_shown ? editor::Access::Writable : editor::Access::Hidden)));
  }
}

editor::Supervisor link_to_supervisor() {
  static const Channel kLink = [] {
    auto [ours, theirs] = Channel::make_pair();
    std::thread(play_supervisor, std::move(theirs)).detach();
    return std::move(ours);
  }();
  return editor::Supervisor(Channel(duplicate(kLink.fd())));
}

void check_acp_for_editor(const Json& message) {
  const std::string method = editor::text_at(message, "method");
  expect(editor::is_among(method,
                          {"", "session/update", "session/request_permission", "elicitation/create",
                           "$/cancel_request", "auth/status_update", "quota/status_update"}),
         "the editor is asked to read, write and run nothing");
  if (!method.starts_with("session/")) return;
  const Json call = message["params"][method == "session/update" ? "update" : "toolCall"];
  for (const Json& place : call["locations"].items())
    expect(place["path"].text() == kShownFile, "the editor follows the agent only to its files");
  for (const Json& item : call["content"].items()) {
    expect(item["type"].text() != "diff" || item["path"].text() == kShownFile,
           "the editor shows a diff only of the agent's files");
  }
}

void check_tools_for_editor(const Json& message) {
  if (message["method"].text() != "tools/call") return;
  const std::string tool = editor::text_at(message["params"], "name");
  expect(editor::is_among(tool, {"getDiagnostics", "openDiff", "close_tab", "closeAllDiffTabs"}),
         "only the offered tools are called");
  const Json arguments = message["params"]["arguments"];
  expect(tool != "openDiff" || (arguments["old_file_path"].text() == kShownFile &&
                                arguments["new_file_path"].text() == kShownFile),
         "a diff can be saved only where the sandbox can write");
}

void check_stream_for_editor(const Json& message) {
  if (message["type"].text() != "control_request") return;
  const Json request = message["request"];
  if (request["subtype"].text() == "mcp_message") check_tools_for_editor(request["message"]);
  expect(request["subtype"].text() != "hook_callback" ||
             request["input"]["tool_input"]["file_path"].text() == kShownFile,
         "a hook is called only for the agent's files");
}

// Each line is the agent's, or with a leading `<` the editor's. Accepted if all reach the other.
template <typename Filter, void (*kCheckForEditor)(const Json&)>
bool check_dialogue(std::string_view input) {
  editor::Supervisor supervisor = link_to_supervisor();
  Filter filter(supervisor);
  bool has_passed_all = true;
  while (!input.empty()) {
    const std::string_view line = take_line(input);
    const bool is_editors = line.starts_with('<');
    const std::optional<Json> message =
        editor::parse_message(std::string(line.substr(is_editors ? 1 : 0)));
    if (!message || !message->is_object()) return false;
    const editor::Verdict verdict =
        is_editors ? filter.from_editor(*message) : filter.from_agent(*message);
    has_passed_all = has_passed_all && !verdict.onward.is_null();
    // As the editor will read it.
    const Json sent = Json::parse(verdict.onward.compact()).value_or(Json());
    if (!is_editors) kCheckForEditor(sent);
  }
  return has_passed_all;
}

bool check_editor_frame(std::string_view bytes) {
  std::optional<editor::Frame> read;
  if (!accepts([&] { read = editor::read_frame(bytes); }) || !read) return false;
  const editor::Frame& frame = *read;
  expect(frame.size <= bytes.size() && !editor::read_frame(bytes.substr(0, frame.size - 1)),
         "a frame is taken only when all of it is there");
  for (const bool masked : {false, true}) {
    const std::string written = editor::write_frame(frame.kind, frame.payload, masked);
    const editor::Frame again = editor::read_frame(written).value();
    expect(again.kind == frame.kind && again.payload == frame.payload, "it survives being written");
  }
  return true;
}

bool check_editor_report(std::string_view bytes) {
  const std::optional<editor::Report> told = editor::Report::decode(bytes);
  expect(!told || told->encode() == bytes, "a report survives being written");
  return told.has_value();
}

Target editor_target() {
  const std::string diff =
      R"({"id":1,"method":"tools/call","params":{"name":"openDiff","arguments":{"tab_name":"t",)"
      R"("old_file_path":"/p/a","new_file_path":"/p/a","new_file_contents":"\ud800"}}})";
  return {
      {{'a',
        check_dialogue<editor::AcpFilter, check_acp_for_editor>,
        {R"({"method":"session/update","params":{"update":{"locations":[{"path":"/p/a"}],)"
         R"("content":[{"type":"diff","path":"/p/b"}],"_meta":{}}}})",
         R"({"id":1,"method":"session/request_permission","params":{"toolCall":{}}})",
         R"(<{"id":1,"method":"initialize","params":{"clientCapabilities":{"fs":{}}}})"
         "\n"
         R"({"id":1,"result":{"protocolVersion":1,"authMethods":[{"id":"a"}]}})",
         R"(<{"id":2,"method":"session/new","params":{"cwd":"/p/a","mcpServers":[{"args":["-k"],)"
         R"("env":[{"name":"KEY","value":"b"}]}],)"
         R"("prompt":[{"resource":{"uri":"file:///p/b"}}]}})"}},
       {'i',
        check_dialogue<editor::IdeTools, check_tools_for_editor>,
        {diff,
         R"({"id":1,"method":"tools/call","params":{"name":"getDiagnostics"}})"
         "\n"
         R"(<{"id":1,"result":{"content":[{"text":"[{\"uri\":\"file:///p/%61\"}]"}]}})",
         R"(<{"method":"selection_changed","params":{"filePath":"/p/b"}})"}},
       {'c',
        check_dialogue<editor::ClaudeStream, check_stream_for_editor>,
        {R"({"type":"control_request","request":{"subtype":"mcp_message","message":)" + diff + "}}",
         R"({"type":"control_request","request":{"subtype":"hook_callback","input":)"
         R"({"tool_input":{"file_path":"/p/a"}}}})",
         R"({"type":"control_response","response":{"response":{"pid":1}}})",
         R"(<{"request":{"subtype":"initialize"}})"}},
       {'f', check_editor_frame, {"\x81\x01z", "\x01\xfe\0\1maskz"s}},
       {'r', check_editor_report, {editor::Report{editor::Report::Kind::Path, "a", "b"}.encode()}}},
      {"\"method\":", "\"params\":", "\"id\":", "\"error\":", "\"/p/a\"", "\"/p/b\"", "\n<", "null",
       "\"fs/read_text_file\"", "\"terminal/create\"", "\"elicitation/create\"", "\"can_use_tool\"",
       "\"close_tab\"", "\"executeCode\"", "\"tools/list\"", "\"notifications/cancelled\"",
       "\"mcp_response\":", "\\udc00", "\\u0000"}};
}

const bool kHasEditor = add_target("editor", editor_target);

}  // namespace
}  // namespace corral::fuzz
