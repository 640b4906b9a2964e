#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/resolve.h"
#include "cli/commands.h"
#include "cli/named_path.h"
#include "host/find_locations.h"
#include "record/names.h"
#include "run/control/sandbox_link.h"
#include "sandbox/exec/tree_stream.h"

namespace corral::cli {
namespace {

struct CopyOperand {
  std::string run;  // empty on the host
  std::string path;

  explicit CopyOperand(const std::string& word) : path(word) {
    const std::size_t colon = word.find(':');
    if (colon == std::string::npos || !is_word_with(word.substr(0, colon), "-_")) return;
    run = word.substr(0, colon);
    path = colon + 1 == word.size() ? "." : word.substr(colon + 1);
  }

  // What it is called in a folder that it is copied into. With ".", only its content is.
  [[nodiscard]] std::string name() const {
    const std::string_view last =
        name_of(std::string_view(path).substr(0, path.find_last_not_of('/') + 1));
    return last.empty() || last == ".." ? "." : std::string(last);
  }
};

// A file operation in the sandbox, with this process at the other end of its stream.
void copy_with(const std::string& id, Words operation, bool sends,
               const std::function<void(int stream)>& own_part) {
  const auto link = run::SandboxLink::connect(record::find_live_run(host::find_locations(), id));
  Pipe data = make_pipe();
  Pipe errors = make_pipe();
  const int its_end = (sends ? data.reader : data.writer).get();
  const Channel lifeline =
      link.start({.command = std::move(operation),
                  .is_file_operation = true,
                  .streams = {duplicate(its_end), duplicate(its_end), std::move(errors.writer)}});
  Fd own = std::move(sends ? data.writer : data.reader);
  data = {};
  std::optional<sandbox::ExecAnswer> answer = sandbox::receive_exec_answer(lifeline);
  if (answer) answer->check_start("");
  std::optional<Error> failure;
  try {
    own_part(own.get());
  } catch (const Error& error) {
    failure = error;
  }
  own.reset();
  answer = sandbox::receive_exec_answer(lifeline);
  const std::string reason = read_all(errors.reader.get(), 16 << 10).value_or("");
  // When one side fails, the other finds its stream cut short.
  if (!reason.empty() && (!failure || reason != sandbox::kStreamCutShort))
    throw Error("in the sandbox: " + reason);
  if (failure) throw Error(*failure);
  if (!answer || answer->number != 0) throw Error("the copy was ended before it was whole");
}

Fd open_host_folder(const std::string& path) {
  Fd folder = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (!folder) throw_errno("open", path);
  return folder;
}

void copy_in(const CopyOperand& from, const CopyOperand& to) {
  const ResolvedPath source = resolve_named_path(from.path);
  if (!has_entry(source.path)) throw_errno("read", from.path);
  const Fd folder = open_host_folder(std::string(parent_of(source.path)));
  copy_with(to.run, {"unpack", to.path, from.name()}, true, [&](int stream) {
    sandbox::pack_tree(folder.get(), std::string(name_of(source.path)), stream);
  });
}

void copy_out(const CopyOperand& from, const CopyOperand& to) {
  const ResolvedPath target = resolve_named_path(to.path);
  const bool goes_into = target.kind == FileKind::Folder || to.path.ends_with('/');
  const Fd folder = open_host_folder(goes_into ? target.path : std::string(parent_of(target.path)));
  copy_with(from.run, {"pack", from.path}, false, [&](int stream) {
    sandbox::unpack_tree(stream, folder.get(),
                         goes_into ? from.name() : std::string(name_of(target.path)));
  });
}

}  // namespace

int cp_main(const Words& words) {
  const Words operands =
      parse_arguments({.synopsis = "corral cp SRC RUN:DST\n       corral cp RUN:SRC DST",
                       .summary = "Copy a file or folder into or out of a live run.",
                       .max_operands = 2},
                      words)
          .operands;
  const CopyOperand from(operands.empty() ? "" : operands.front());
  const CopyOperand to(operands.size() < 2 ? "" : operands.back());
  if (from.path.empty() || to.path.empty() || from.run.empty() == to.run.empty()) {
    throw Error("name one path on the host and one in a run",
                {{"for example", "corral cp notes.txt RUN:/tmp"},
                 {"for a name of the host's with a colon", "./a:b"}});
  }
  std::signal(SIGPIPE, SIG_IGN);
  from.run.empty() ? copy_in(from, to) : copy_out(from, to);
  return 0;
}

}  // namespace corral::cli
