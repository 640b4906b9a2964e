#include "host/image_facts.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/engine_facts.h"
#include "host/facts.h"
#include "host/toolchains.h"
#include "policy/agent_profile.h"

namespace corral::host {
namespace {

constexpr std::size_t kMaxImageFileBytes = 16 << 20;
constexpr std::size_t kMostTopEntries = 256;
constexpr int kMostLinksInImage = 40;
constexpr auto kSandboxsOwnTops =
    std::to_array<std::string_view>({"proc", "sys", "dev", "run", "tmp"});
constexpr auto kGlibcLoaders =
    std::to_array<const char*>({"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"});

// Where a path leads if `root` is the top, so that no link of the image leads to the host's files.
ResolvedPath resolve_in_image(const std::string& root, std::string_view path) {
  const auto names_in = [](std::string_view text) {
    const std::vector<std::string_view> names = split(text, '/');
    return std::deque<std::string>(names.begin(), names.end());
  };
  std::string reached = "/";
  int links = 0;
  for (std::deque<std::string> left = names_in(path); !left.empty();) {
    const std::string next = normalise(join_path(reached, left.front()));
    left.pop_front();
    const std::optional<std::string> target = read_link(root + next);
    if (target && ++links > kMostLinksInImage) return {};
    reached = !target ? next : (target->starts_with('/') ? "/" : reached);
    const std::deque<std::string> more = names_in(target.value_or(""));
    left.insert(left.begin(), more.begin(), more.end());
  }
  struct stat status {};
  const bool exists = lstat((root + reached).c_str(), &status) == 0;
  return {reached, exists ? kind_of_mode(status.st_mode) : FileKind::Missing};
}

std::string read_in_image(const std::string& root, std::string_view path) {
  return read_no_links(AT_FDCWD, root + resolve_in_image(root, path).path, kMaxImageFileBytes)
      .value_or("");
}

void list_top(ImageFacts& image) {
  const auto entries = list_folder(AT_FDCWD, image.root);
  if (!entries) throw_errno("list", image.root);
  if (entries->size() > kMostTopEntries)
    throw Error("the image has more than " + count_of(kMostTopEntries, "file") + " in its /");
  for (const FolderEntry& entry : *entries) {
    if (std::ranges::count(kSandboxsOwnTops, entry.name) > 0) continue;
    const auto target = entry.kind == FolderEntry::Kind::Link
                            ? read_link(join_path(image.root, entry.name))
                            : std::nullopt;
    const FileKind kind =
        entry.kind == FolderEntry::Kind::Folder ? FileKind::Folder : FileKind::File;
    image.top.push_back({"/" + entry.name, target ? FileKind::Link : kind, target.value_or("")});
  }
}

ResolvedPath find_in_image(const std::string& root, std::string_view name,
                           std::string_view search_path) {
  if (name.starts_with('/')) return resolve_in_image(root, name);
  for (const std::string_view folder : split(search_path, ':')) {
    ResolvedPath found = resolve_in_image(root, join_path(folder, name));
    if (found.kind == FileKind::File) return found;
  }
  return {};
}

void find_programs_in_image(const policy::Policy& policy, const std::string& search_path,
                            HostFacts& host) {
  const std::string& root = host.image->root;
  const std::string shell = policy.shell ? policy.shell->value : "/bin/bash";
  host.shell = find_in_image(root, shell, search_path);
  if (!policy.shell && host.shell.kind != FileKind::File) host.shell = {"/bin/sh", FileKind::File};
  host.sudo.host_has_program = resolve_in_image(root, "/usr/bin/sudo").kind == FileKind::File;
  std::string folders;
  for (const std::string_view folder : split(search_path, ':'))
    folders += root + resolve_in_image(root, folder).path + ":";
  // It follows the links of a program's own name on the host, so what lies elsewhere goes.
  host.helped_programs = find_helped_programs(folders + root + "/usr/lib/git-core");
  std::erase_if(host.helped_programs,
                [&](const HelpedProgram& program) { return !is_within(program.path, root); });
  for (HelpedProgram& program : host.helped_programs) program.path.erase(0, root.size());
}

std::string show_from_host(ImageFacts& image, const std::string& program) {
  constexpr std::string_view kPackages = "/node_modules/";
  const std::size_t packages = program.find(kPackages);
  const std::string shown =
      program.substr(0, packages == std::string::npos ? packages : packages + kPackages.size() - 1);
  image.from_host.push_back(
      {kHostFolderInImage + shown, shown == program ? FileKind::File : FileKind::Folder, shown});
  return kHostFolderInImage + program;
}

// A program, or a script for Node with the host's Node. Any other needs more of the host's system.
void find_hosts_agent(const policy::Agent& agent, HostFacts& host) {
  const auto find = [&](std::string_view name) {
    const std::string path = find_on_path(host.environment, name);
    const ResolvedPath where = path.empty() ? ResolvedPath() : resolve(path);
    return where.kind == FileKind::File && !has_writable_link(host, where) ? where.path : "";
  };
  const std::string program = find(agent.profile->program);
  const std::string start = start_of_file(program);
  const std::string_view first_line = std::string_view(start).substr(0, start.find('\n'));
  const bool is_for_node = start.starts_with("#!") && first_line.find("node") != std::string::npos;
  const std::string node = is_for_node ? find("node") : "";
  if (!start.starts_with("\177ELF") && node.empty()) {
    if (!program.empty()) {
      host.notices.push_back("the host's " + agent.name +
                             " needs the host's system, so the image must have its own");
    }
    return;
  }
  if (is_for_node) host.image->agent.push_back(show_from_host(*host.image, node));
  host.image->agent.push_back(show_from_host(*host.image, program));
}

// Where a program of the host's looks for them, which in such an image nothing else does.
void lend_glibc(ImageFacts& image) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&dladdr), &library) == 0) return;
  const std::string folder(parent_of(resolve(library.dli_fname).path));
  if (resolve_in_image(image.root, folder).kind != FileKind::Missing) return;
  image.from_host.push_back({resolve_in_image(image.root, folder).path, FileKind::Folder, folder});
  for (const char* loader : kGlibcLoaders) {
    const ResolvedPath place = resolve_in_image(image.root, loader);
    if (place.kind == FileKind::Missing && has_entry(loader))
      image.from_host.push_back({place.path, FileKind::File, resolve(loader).path});
  }
}

int glibc_needed_by(const Locations& locations, std::string_view helper) {
  return newest_glibc_named_in(
      read_file(join_path(parent_of(locations.gateway), helper), kMaxImageFileBytes).value_or(""));
}

}  // namespace

bool is_image_digest(std::string_view text) {
  constexpr std::string_view kStart = "sha256:";
  return text.starts_with(kStart) && text.size() == kStart.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", kStart.size()) == std::string_view::npos;
}

std::string image_folder(const Locations& locations, std::string_view digest) {
  std::string name(digest);
  std::ranges::replace(name, ':', '-');
  return join_path(resolve(join_path(locations.state, kImagesFolder)).path, name);
}

int newest_glibc_named_in(std::string_view bytes) {
  constexpr std::string_view kVersion = "GLIBC_2.";
  int newest = 0;
  for (std::size_t at = 0; (at = bytes.find(kVersion, at)) != std::string_view::npos;) {
    at += kVersion.size();
    newest = std::max(newest, number_at_start<int>(bytes.substr(at)).value_or(0));
  }
  return newest;
}

void survey_image(const policy::Policy& policy, bool runs_own_program, HostFacts& host) {
  host.image = std::make_shared<ImageFacts>();
  if (!policy.stored_image) return;
  ImageFacts& image = *host.image;
  const std::string folder = image_folder(host.locations, policy.stored_image->digest);
  image.root = folder + "/root";
  list_top(image);
  host.account.passwd = read_in_image(image.root, "/etc/passwd");
  host.account.group = read_in_image(image.root, "/etc/group");
  find_programs_in_image(policy, policy.stored_image->environment.at("PATH"), host);
  if (policy.agent) find_hosts_agent(*policy.agent, host);

  const int glibc = number_at_start<int>(read_file(folder + "/glibc", 16).value_or("")).value_or(0);
  image.loads_git_help = glibc > 0 && glibc >= glibc_needed_by(host.locations, "corral-git.so");
  image.loads_sudo =
      policy.sudo.value && (glibc == 0 || glibc >= glibc_needed_by(host.locations, "corral-sudo"));
  if (glibc == 0 && (runs_own_program || policy.sudo.value || !image.agent.empty()))
    lend_glibc(image);
}

}  // namespace corral::host
