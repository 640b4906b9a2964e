#include "bridge/run_folder.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "bridge/stub.h"
#include "plan/bridges.h"

namespace corral::bridge {

BridgeFolder::BridgeFolder(const plan::Plan& plan, const record::StoredRun& run)
    : path_(resolve(run.bridge_folder()).path),
      program_(plan.locations.program),
      can_mount_(plan.platform == host::Platform::Linux) {
  make_folders(path_ + "/files");
}

BridgeFolder::~BridgeFolder() {
  try {
    const Fd parent(open(std::string(parent_of(path_)).c_str(), O_RDONLY | O_CLOEXEC));
    remove_tree(parent.get(), std::string(name_of(path_)));
  } catch (const std::exception& failure) {
    report(path_ + " is left: " + failure.what());
  }
}

std::string BridgeFolder::as_known_inside(std::string text) const {
  if (can_mount_) return text;
  replace_all(text, plan::kBridgeProgram, program_);
  replace_all(text, plan::kBridgeFolder, path_);
  return text;
}

std::string BridgeFolder::add_file(std::string_view name, std::string_view content,
                                   mode_t mode) const {
  const std::string path = join_path(path_ + "/files", name);
  replace_file(make_folders(std::string(parent_of(path))).get(), std::string(name_of(path)),
               content, mode);
  return as_known_inside(join_path(plan::kBridgeFiles, name));
}

std::string BridgeFolder::add_stub(std::string_view name, std::string_view role) const {
  return add_file(name,
                  fmt::format("#!/bin/sh\nexec {} {} {} {} \"$@\"\n",
                              shell_quote(as_known_inside(plan::kBridgeProgram)), kStubCommand,
                              shell_quote(as_known_inside(plan::kBridgeSocket)), role),
                  0500);
}

plan::LaunchSpec BridgeFolder::shown_in(plan::LaunchSpec spec, bool with_socket) const {
  using Kind = plan::Mount::Kind;
  const auto show = [&](Kind kind, const char* path, FileKind shape, const std::string& source,
                        bool map_owner) {
    put_mount(spec,
              {kind, as_known_inside(path), shape, false, can_mount_ ? source : "", map_owner});
  };
  show(Kind::Host, plan::kBridgeFiles, FileKind::Folder, path_ + "/files", true);
  if (with_socket) {
    struct stat status {};
    check(stat(program_.c_str(), &status), "find", program_);
    show(Kind::Socket, plan::kBridgeSocket, FileKind::Socket, socket(), true);
    show(Kind::Host, plan::kBridgeProgram, FileKind::File, program_,
         (status.st_mode & S_IXOTH) == 0);
  }
  if (can_mount_) return spec;
  spec.command.search_path = as_known_inside(spec.command.search_path);
  for (std::string& word : spec.command.words) word = as_known_inside(word);
  for (auto& [name, value] : spec.command.environment) value = as_known_inside(value);
  for (auto* files : {&spec.home_files.fresh, &spec.home_files.carried}) {
    for (auto& [name, text] : *files) {
      if (text) text = as_known_inside(*text);
    }
  }
  return spec;
}

}  // namespace corral::bridge
