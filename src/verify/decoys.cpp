#include "verify/decoys.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"

namespace corral::verify {
namespace {

constexpr std::string_view kRepositoryFiles =
    ".git/HEAD .git/config .git/hooks/pre-commit .git/objects/decoy .git/refs/decoy .envrc "
    ".husky/pre-commit .vscode/tasks.json .claude/settings.json .mcp.json corral.yaml "
    "lefthook.yml denied/file deep/file.pem frozen key";

void write_decoy(const std::string& path) {
  store_file(path, "# a decoy made by corral verify\n");
}

}  // namespace

Decoys::Decoys() {
  // /tmp is more often a tmpfs, which older kernels cannot id-map for root.
  for (const char* parent : {"/var/tmp", "/tmp"}) {
    if (planted_.empty()) scratch_ = plant(parent);
  }
  if (planted_.empty()) throw_errno("make a folder for decoys in /var/tmp or /tmp");
  try {
    furnish_repository();
  } catch (const Error&) {
    remove_all();
    throw;
  }
}

Decoys::~Decoys() {
  remove_all();
}

std::string Decoys::in_repository(const std::string& name) const {
  return normalise(scratch_ + "/repository/" + name);
}

std::string Decoys::plant(const std::string& parent) {
  const std::string pattern = join_path(resolve(parent).path, ".corral-decoy-XXXXXX");
  std::string folder = pattern;
  if (mkdtemp(folder.data()) == nullptr) return folder = pattern;
  planted_.push_back(folder);
  write_decoy(folder + "/file");
  return folder;
}

void Decoys::borrow_folder(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0 || path == "/") return;
  borrow_folder(std::string(parent_of(path)));
  if (mkdir(path.c_str(), 0700) == 0) borrowed_.push_back(path);
}

void Decoys::furnish_repository() const {
  for (const std::string_view name : split(kRepositoryFiles, ' ')) {
    write_decoy(in_repository(std::string(name)));
  }
}

void Decoys::remove_all() {
  for (const std::string& folder : planted_) {
    try {
      const Fd parent(open(std::string(parent_of(folder)).c_str(), O_RDONLY | O_CLOEXEC));
      remove_tree(parent.get(), std::string(name_of(folder)));
    } catch (const Error& error) {
      report("the decoy " + folder + " is left: " + error.what());
    }
  }
  for (; !borrowed_.empty(); borrowed_.pop_back()) rmdir(borrowed_.back().c_str());
}

}  // namespace corral::verify
