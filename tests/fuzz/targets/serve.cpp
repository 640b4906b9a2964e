// What `corral serve` reads from its client, and the trees that `corral cp` takes out of a sandbox.

#include <unistd.h>

#include "base/files.h"
#include "base/remove_tree.h"
#include "base/text.h"
#include "cli/serve/wire.h"
#include "sandbox/exec/tree_stream.h"
#include "sandbox/exec/unnamed_file.h"
#include "target.h"

namespace corral::fuzz {
namespace {

constexpr std::size_t kMostServedBytes = 16 << 20;

// It reads a parameter of each type, and answers with them.
void echo_request(cli::RpcWire& wire, const cli::RpcRequest& request) {
  const std::string text = request.text("text").value_or("");
  expect(text.find('\0') == std::string::npos, "a text can be a path or an argument");
  wire.answer(request.id, Json::object({{"text", text},
                                        {"texts", request.texts("texts")},
                                        {"number", request.number("number", 9).value_or(0)},
                                        {"flag", request.flag("flag")},
                                        {"data", request.data}}));
}

// Each turn of the loop brings one piece.
std::string rpc_answers_to(std::vector<std::string_view> pieces) {
  Pipe input = make_pipe();
  const Fd output = sandbox::make_unnamed_file();
  check(dup2(input.reader.get(), STDIN_FILENO), "replace the input");
  check(dup2(output.get(), STDOUT_FILENO), "replace the output");
  EventLoop loop;
  cli::RpcWire wire(
      loop, {.request = [&wire](const cli::RpcRequest& request) { echo_request(wire, request); },
             .has_room = [] {},
             .closed = [&loop] { loop.stop(); }});
  std::size_t next = 0;
  EventLoop::Wait feeding;
  feeding = loop.on_writable(input.writer.get(), [&] {
    if (next < pieces.size())
      return static_cast<void>(write_all(input.writer.get(), pieces[next++]));
    feeding.cancel();
    input.writer.reset();
  });
  loop.run();
  wire.flush();
  return sandbox::read_unnamed_file(output, kMostServedBytes);
}

bool check_rpc_lines(std::string_view input) {
  const std::string answers = rpc_answers_to({input});
  expect(answers == rpc_answers_to(pieces_of(input)), "the cuts between reads do not matter");
  bool has_result = false;
  for (const std::string_view line : split(answers, '\n')) {
    const Json answer = Json::parse(line).value_or(Json());
    expect(answer["result"].is_object() != answer["error"].is_object(),
           "each line is a result or an error");
    has_result = has_result || answer["result"].is_object();
  }
  return has_result;
}

Fd file_holding(std::string_view bytes) {
  Fd file = sandbox::make_unnamed_file();
  expect(write_all(file.get(), bytes) && lseek(file.get(), 0, SEEK_SET) == 0, "there is room");
  return file;
}

// The folder has the user's file, and the copy has links to both from an earlier time.
Fd folder_for_copy() {
  remove_tree(make_folders(scratch_folder()).get(), "host");
  store_file(scratch_folder() + "/host/mine", "mine");
  const Fd copy = make_folders(scratch_folder() + "/host/copy");
  check(symlinkat("..", copy.get(), "up"), "make a link");
  check(symlinkat("../mine", copy.get(), "mine"), "make a link");
  return make_folders(scratch_folder() + "/host");
}

bool check_tree_stream(std::string_view bytes) {
  const Fd host = folder_for_copy();
  const bool is_whole =
      accepts([&] { sandbox::unpack_tree(file_holding(bytes).get(), host.get(), "copy"); });
  expect(entries_of(host.get()).size() == 2 && read_no_links(host.get(), "mine", 4) == "mine",
         "nothing is written but under the given name");
  return is_whole;
}

std::string packed_tree() {
  const Fd host = folder_for_copy();
  store_file(scratch_folder() + "/host/copy/uq/mine", "theirs");
  const Fd stream = sandbox::make_unnamed_file();
  sandbox::pack_tree(host.get(), "copy", stream.get());
  return sandbox::read_unnamed_file(stream, kMostServedBytes);
}

Target serve_target() {
  const std::string head = R"({"jsonrpc":"2.0","id":1,"method":"a","params":)";
  return {{{'j',
            check_rpc_lines,
            {head + R"({"text":"a","texts":["b"],"number":1,"flag":true,"data":"YQ=="}})" + "\n",
             head + "{\"bytes\":3}}\na\nb" + head + "null}\r\n"}},
           {'t', check_tree_stream, {packed_tree()}}},
          {head, "\"bytes\":", "8388609", "\\u0000", "-1", "null", "\0\2.."s, "\0\2up"s,
           "\0\4mine"s, "../mine"}};
}

const bool kHasServe = add_target("serve", serve_target);

}  // namespace
}  // namespace corral::fuzz
