// The methods on whole sandboxes and on snapshots.

#include <fmt/format.h>
#include <sys/wait.h>

#include "base/children.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/serve/server.h"
#include "host/find_locations.h"
#include "protocol/encoding.h"
#include "record/names.h"
#include "workspace/review/apply/apply.h"

namespace corral::cli {
namespace {

// Its standard output. Throws what the command said if it failed.
const std::string& printed_by(const RpcTask& task, std::string_view code) {
  if (task.output(0).is_cut) throw RpcError(code, "the answer is longer than 256 MB");
  if (task.end().exit_status() == 0) return task.output(0).text;
  constexpr std::string_view kLead = "corral: ";
  std::string_view said = trim(task.output(1).text);
  if (said.starts_with(kLead)) said.remove_prefix(kLead.size());
  throw RpcError(code, std::string(said));
}

auto messages_or(std::string_view code) {
  return [code](const RpcTask& task) {
    printed_by(task, code);
    return Json::object({{"messages", task.output(1).text}});
  };
}

void require_review(const ServedSandbox& box) {
  if (box.is_reviewed()) return;
  throw RpcError(RpcError::Refused, "workspace", "sandbox " + box.id() + " stages no changes",
                 {{"create it with", "--review"}});
}

Json patch_answer(const std::string& patch) {
  Json answer = Json::object({{"patch", patch}});
  const bool is_utf8 = Json::parse(Json(patch).compact()).value_or(Json()).text() == patch;
  return is_utf8 ? answer : answer.set("patch_bytes", protocol::to_base64(patch));
}

Words with_target(Words words, const ServedSandbox& box, const RpcRequest& request) {
  words.insert(words.end(), {"--", box.id()});
  for (const std::string& path : request.texts("paths")) words.push_back(path);
  return words;
}

}  // namespace

void RpcServer::create(const RpcRequest& request) {
  check_room_for(request.id);
  std::erase_if(let_go_, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
  Words flags = flags_;
  for (const std::string& word : request.texts("flags")) flags.push_back(word);
  const bool is_kept = request.flag("keep");
  NewSandbox sandbox(flags, request.text("folder").value_or(""), is_kept);
  const auto launch = launches_.insert(launches_.end(), {std::move(sandbox), request.id, is_kept});
  launch->over = loop_.on_readable(launch->sandbox.fd(), [this, launch] { finish_launch(launch); });
}

void RpcServer::finish_launch(std::list<Launch>::iterator launch) {
  try {
    run::SandboxLink link = launch->sandbox.take_link();
    const auto box = std::make_shared<ServedSandbox>(loop_, wire_, std::move(link),
                                                     std::move(launch->sandbox), launch->is_kept);
    boxes_[box->id()] = box;
    wire_.answer(launch->id, box->describe());
    if (is_shutting_down_) close_box(box, Json());
  } catch (const Error& error) {
    let_go_.push_back(launch->sandbox.supervisor());
    wire_.refuse(launch->id, error);
  }
  launches_.erase(launch);
  stop_if_done();
}

void RpcServer::connect(const RpcRequest& request) {
  const std::string word = request.needed_text("sandbox");
  try {
    const record::StoredRun run = record::find_live_run(host::find_locations(), word);
    if (!boxes_.contains(run.id())) {
      boxes_[run.id()] = std::make_shared<ServedSandbox>(
          loop_, wire_, run::SandboxLink::connect(run), std::nullopt, true);
    }
    wire_.answer(request.id, boxes_.at(run.id())->describe());
  } catch (const Error& error) {
    throw RpcError(RpcError::Refused, "no-sandbox", error.what(), error.fixes());
  }
}

void RpcServer::list(const RpcRequest& request) {
  run_own_command(request.id, {"ps", "--json"}, "", [](const RpcTask& task) {
    return Json::object({{"sandboxes", lines_as_list(printed_by(task, "other"))}});
  });
}

void RpcServer::stop(const RpcRequest& request) {
  const Box box = box_of(request);
  box->end(run::LinkOrder::Stop);
  later(box, request.id, [this, box, id = request.id] { wire_.answer(id, box->outcome()); });
}

void RpcServer::close(const RpcRequest& request) {
  close_box(box_of(request), request.id);
}

// One that ended by itself, as at a limit, has kept its changes until now.
void RpcServer::close_box(const Box& box, const Json& id) {
  if (box->wait_for_checks([this, box, id] { close_box(box, id); })) return;
  const auto forget = [this, box, id] {
    boxes_.erase(box->id());
    if (box->is_kept() || !box->has_own_review()) return wire_.answer(id, Json::object());
    run_own_command(id, {"discard", "--", box->id()}, box->project(), messages_or("workspace"));
  };
  if (box->is_kept() && !box->is_awaited()) {
    if (box->supervisor() > 0) let_go_.push_back(box->supervisor());
    return forget();
  }
  if (!box->is_kept()) box->end(run::LinkOrder::Discard);
  later(box, id, forget);
}

void RpcServer::events(const RpcRequest& request) {
  const Box box = box_of(request);
  if (request.flag("watch")) box->watch();
  wire_.answer(request.id, Json::object({{"events", box->events()}}));
}

void RpcServer::allow(const RpcRequest& request) {
  const Box box = box_of(request);
  Words words = {"allow", "--", box->live_link().run.id(), request.needed_text("rule")};
  if (request.flag("private")) words.insert(words.begin() + 1, "--private");
  run_own_command(request.id, words, box->project(), messages_or("network"));
}

void RpcServer::grant(const RpcRequest& request) {
  const Box box = box_of(request);
  const std::string flag =
      (request.flag("writable") ? "--rw=" : "--ro=") + request.needed_text("path");
  run_own_command(request.id, {"allow", flag, box->live_link().run.id()}, box->project(),
                  messages_or("unenforceable"));
}

void RpcServer::publish(const RpcRequest& request) {
  const Box box = box_of(request);
  const std::uint64_t port = request.number("port", UINT16_MAX).value_or(0);
  if (port == 0) throw request.bad("port", "a port's number");
  const std::string flag =
      fmt::format("--publish={}:{}", request.number("host_port", UINT16_MAX).value_or(0), port);
  run_own_command(request.id, {"allow", flag, box->live_link().run.id()}, box->project(),
                  [](const RpcTask& task) {
                    const std::string& said = printed_by(task, "network");
                    return Json::object({{"host_port", number_at_start<int>(said).value_or(0)}});
                  });
}

void RpcServer::diff(const RpcRequest& request) {
  const Box box = box_of(request);
  require_review(*box);
  const bool as_json = request.flag("json");
  const Words words = with_target({"diff", as_json ? "--json" : "--no-pager"}, *box, request);
  // A sandbox that changed nothing leaves no review when it ends.
  if (!box->has_review()) {
    return wire_.answer(request.id, as_json ? Json::object({{"files", Json::array()}})
                                            : Json::object({{"patch", ""}}));
  }
  run_own_command(request.id, words, box->project(), [as_json](const RpcTask& task) {
    const std::string& text = printed_by(task, "workspace");
    return as_json ? Json::parse(text).value_or(Json()) : patch_answer(text);
  });
}

void RpcServer::end_then_run(const RpcRequest& request, Words words) {
  const Box box = box_of(request);
  require_review(*box);
  if (!request.id.is_null()) check_room_for(request.id);
  words = with_target(std::move(words), *box, request);
  const auto go_on = [this, box, words, id = request.id] {
    box->end(run::LinkOrder::Stop);
    later(box, id, [this, box, words, id] {
      if (!box->has_review()) return wire_.answer(id, Json::object({{"messages", ""}}));
      run_own_command(id, words, box->project(), [](const RpcTask& task) {
        const bool is_conflict = task.end().exit_status() == workspace::kExitConflict;
        return messages_or(is_conflict ? "conflict" : "workspace")(task);
      });
    });
  };
  if (box->has_ended() || request.texts("paths").empty()) return go_on();
  // A mistyped path must not cost the sandbox, so `diff` looks for each first.
  run_own_command(Json(), with_target({"diff", "--stat", "--no-pager"}, *box, request),
                  box->project(), [this, box, go_on, id = request.id](const RpcTask& task) {
                    try {
                      printed_by(task, "workspace");
                      go_on();
                    } catch (const Error& error) {
                      wire_.refuse(id, error);
                    }
                    box->end_check();
                    return Json();
                  });
  box->begin_check();
}

void RpcServer::apply(const RpcRequest& request) {
  if (box_of(request)->project() == scratch_folder(host::find_locations())) {
    throw RpcError(RpcError::Refused, "workspace", "a scratch sandbox has no project to apply to",
                   {{"take its files with", "file.copy or file.read"}});
  }
  end_then_run(request, request.flag("overwrite") ? Words{"apply", "--overwrite"} : Words{"apply"});
}

void RpcServer::discard(const RpcRequest& request) {
  end_then_run(request, {"discard"});
}

void RpcServer::snapshot(const RpcRequest& request) {
  const Box box = box_of(request);
  require_review(*box);
  run_own_command(request.id, {"snapshot", box->id()}, box->project(), [](const RpcTask& task) {
    return Json::object({{"snapshot", trim(printed_by(task, "workspace"))}});
  });
}

void RpcServer::list_snapshots(const RpcRequest& request) {
  run_own_command(request.id, {"snapshot", "--list", "--json"}, "", [](const RpcTask& task) {
    return Json::object({{"snapshots", lines_as_list(printed_by(task, "workspace"))}});
  });
}

void RpcServer::remove_snapshot(const RpcRequest& request) {
  run_own_command(request.id, {"snapshot", "--remove", "--", request.needed_text("snapshot")}, "",
                  messages_or("workspace"));
}

void RpcServer::copy(const RpcRequest& request) {
  const std::string inside =
      box_of(request)->live_link().run.id() + ":" + request.needed_text("path");
  std::string outside = request.needed_text("host_path");
  if (!outside.starts_with('/')) outside.insert(0, "./");
  run_own_command(request.id,
                  request.flag("out") ? Words{"cp", inside, outside} : Words{"cp", outside, inside},
                  "", messages_or("file"));
}

}  // namespace corral::cli
