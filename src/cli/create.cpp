#include "cli/create.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/files.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/manual/help.h"
#include "cli/own_process.h"
#include "host/find_locations.h"
#include "run/control/messages.h"
#include "run/creation.h"
#include "sandbox/exec/unnamed_file.h"
#include "workspace/review/snapshot/store.h"

namespace corral::cli {
namespace {

constexpr int kCreatorDescriptor = 3;
constexpr std::size_t kMostMessageBytes = 64 << 10;

Arguments parse_create(const Words& words) {
  return parse_arguments(
      {.synopsis = "corral create [FLAGS]",
       .summary = "Start a sandbox with no command of its own, and print its id.",
       .flags = create_flags()},
      words);
}

// Paths in flags still mean what they did where the user stands.
void move_to_folder(const std::string& folder, const host::Locations& from, Arguments& arguments) {
  constexpr auto kNamePaths =
      std::to_array<std::string_view>({"--policy", "--ro", "--rw", "--deny", "--socket"});
  for (policy::Flag& flag : arguments.flags) {
    if (std::ranges::count(kNamePaths, flag.name) > 0 && !flag.value.starts_with('/') &&
        !flag.value.starts_with('~') && !flag.value.starts_with("**")) {
      flag.value = join_path(from.current, flag.value);
    }
  }
  check(chdir(folder.c_str()), "enter", folder);
}

// Returns the folder of the snapshot to fork, if there is one.
std::string choose_workspace(Arguments& arguments) {
  const std::optional<std::string> from = arguments.value("--from");
  if (!from && !arguments.has("--scratch")) return "";
  if (arguments.has("--repo") || (from && arguments.has("--scratch")))
    throw Error("a sandbox starts from one place", {{"keep one of", "--from, --scratch, --repo"}});
  const host::Locations locations = host::find_locations();
  arguments.flags.push_back({"--review", "true"});
  if (!from) {
    const std::string folder = scratch_folder(locations);
    if (!entries_of(make_folders(folder).get()).empty()) {
      throw Error("the scratch folder is not empty",
                  {{"take what you need from it, then", "rm -r " + shell_quote(folder)}});
    }
    move_to_folder(folder, locations, arguments);
    return "";
  }
  const workspace::Snapshot snapshot = workspace::find_snapshot(locations, *from);
  if (snapshot.has_installs()) arguments.flags.push_back({"--sudo", "true"});
  const std::string& project = snapshot.review.project().path;
  if (project != locations.project) move_to_folder(project, locations, arguments);
  return snapshot.review.folder;
}

void refuse_what_needs_a_command(const policy::Policy& policy) {
  if (policy.runtime.value == policy::Runtime::Gvisor) {
    throw policy::error_at(policy.runtime.origin, "a run under gVisor takes no further commands",
                           {{"give it one", "corral run --runtime gvisor -- COMMAND"}});
  }
  if (policy.audit.value) {
    throw policy::error_at(policy.audit.origin, "audit records only a run's own command",
                           {{"give it one", "corral run -- COMMAND"}});
  }
}

int supervise_created(const Channel& creator) {
  Channel::Message order;
  const Channel::Status status = creator.receive(order);
  if (status == Channel::Status::Failed) throw_if_shortage("read the sandbox's flags");
  if (status != Channel::Status::Done) throw Error("this is for corral to start");
  ByteReader reader(order.bytes);
  run::Creation creation{creator, reader.number<std::uint8_t>() != 0};
  Words words;
  while (!reader.rest().empty()) words.emplace_back(reader.sized());
  Request request = with_error_code(ErrorCode::Usage, [&] {
    Arguments arguments = parse_create(words);
    creation.snapshot = choose_workspace(arguments);
    return make_request(arguments, {"create"});
  });
  with_error_code(ErrorCode::Unenforceable, [&] { refuse_what_needs_a_command(request.policy); });
  request.creation = &creation;
  request.may_offer = false;
  return run_command(std::move(request));
}

}  // namespace

std::vector<policy::FlagSpec> create_flags() {
  std::vector<policy::FlagSpec> flags = run_flags();
  std::erase_if(flags, [](const policy::FlagSpec& flag) {
    return flag.name == "--detach" || flag.name == "--ide" || flag.name.starts_with("--json");
  });
  flags.insert(flags.begin(), {{"--from", "SNAPSHOT", "Start from the files of this snapshot"},
                               {"--scratch", "", "Start in an empty folder, and not the project"}});
  return flags;
}

std::string scratch_folder(const host::Locations& locations) {
  return join_path(resolve(std::string(parent_of(locations.state))).path, "corral-scratch");
}

// The channel is never closed, so that it tells the creator when this process has exited.
int sandbox_main() {
  // Whoever started corral may be waiting for a pipe to close.
  for (const FolderEntry& entry : entries_of(AT_FDCWD, "/dev/fd")) {
    if (const int fd = number_at_start<int>(entry.name).value_or(0); fd > kCreatorDescriptor)
      close(fd);
  }
  check(fcntl(kCreatorDescriptor, F_SETFD, FD_CLOEXEC), "take descriptor 3");
  static const Channel creator{Fd(kCreatorDescriptor)};
  Error refusal("a sandbox has no help to show");
  try {
    return supervise_created(creator);
  } catch (const Error& error) {
    refusal = error;
  } catch (const HelpRequest&) {
    refusal.set_error_code(ErrorCode::Usage);
  } catch (const std::exception& error) {
    refusal = Error(error.what());
  }
  Json reply = Json::parse(run::encode_reply(refusal)).value_or(Json::object());
  creator.send(reply.set("code", static_cast<unsigned>(refusal.error_code())).compact());
  return kExitRefused;
}

NewSandbox::NewSandbox(const Words& flags, const std::string& folder, bool is_kept)
    : messages_(sandbox::make_unnamed_file()) {
  ByteWriter order;
  order.number(std::uint8_t{is_kept});
  for (const std::string& word : flags) order.sized(word);
  if (order.bytes().size() > Channel::kMaxBytes) {
    throw coded(ErrorCode::Usage, Error("the flags are longer than 32 KB",
                                        {{"put them in a file", "--policy FILE"}}));
  }
  auto [here, there] = Channel::make_pair();
  creator_ = std::move(here);
  const Fd null = open_null_device();
  supervisor_ = start_own_process({std::string(kSandboxCommand)}, folder,
                                  {null.get(), null.get(), messages_.get(), there.fd()});
  if (creator_.send(order.bytes()) == Channel::Status::Failed)
    throw_errno("speak with the sandbox's supervisor");
}

run::SandboxLink NewSandbox::take_link() const {
  Channel::Message answer;
  const Channel::Status status = creator_.receive(answer);
  if (status == Channel::Status::Failed) throw_errno("hear from the sandbox's supervisor");
  if (status != Channel::Status::Done) {
    const std::string said =
        sandbox::read_unnamed_file(messages_, kMostMessageBytes, messages_read_);
    throw coded(ErrorCode::Launch, Error("the sandbox's supervisor ended during the launch" +
                                         (said.empty() ? "" : ": " + std::string(trim(said)))));
  }
  const auto code = Json::parse(answer.bytes).value_or(Json())["code"].whole_number();
  return with_error_code(static_cast<ErrorCode>(code.value_or(0)),
                         [&] { return run::SandboxLink::from(std::move(answer)); });
}

std::string NewSandbox::take_messages() {
  std::string text = sandbox::read_unnamed_file(messages_, kMostMessageBytes, messages_read_);
  messages_read_ += text.size();
  return text;
}

int create_main(const Words& words) {
  parse_create(words);
  NewSandbox sandbox(words, "", true);
  std::optional<run::SandboxLink> link;
  try {
    link = sandbox.take_link();
  } catch (const Error&) {
    write_all(STDERR_FILENO, sandbox.take_messages());
    throw;
  }
  write_all(STDERR_FILENO, sandbox.take_messages());
  try {
    print_output(link->run.id() + "\n");
  } catch (const Error&) {
    link->order(run::LinkOrder::Discard);  // nobody has learnt of it
    throw;
  }
  return 0;
}

}  // namespace corral::cli
