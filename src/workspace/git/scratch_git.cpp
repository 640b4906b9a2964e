#include "workspace/git/scratch_git.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/config.h"
#include "workspace/entry.h"
#include "workspace/git/output.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxGitOutput = std::size_t{1} << 30;
constexpr std::size_t kMaxObjectsRead = 512 << 20;

}  // namespace

ScratchGit::ScratchGit(const host::Locations& locations, std::string common_folder)
    : locations_(locations), common_folder_(std::move(common_folder)) {}

ScratchGit::~ScratchGit() {
  if (!top_) return;
  try {
    remove_tree(make_folders(std::string(parent_of(folder_))).get(), std::string(name_of(folder_)));
  } catch (const Error&) {
    return;  // the next one clears it away
  }
}

// Who makes a merge commit, and how objects are named. The rest of the project's config is not
// read.
std::string ScratchGit::config() const {
  std::vector<git::GitSetting> settings = user_settings_.identity;
  if (!common_folder_.empty()) {
    const Fd common = open_tree_folder(AT_FDCWD, common_folder_);
    for (git::GitSetting& setting : git::parse_git_config(
             content_at(common.get(), "config", git::kMaxGitFileBytes).value_or(""))) {
      settings.push_back(std::move(setting));
    }
  }
  std::string text =
      "[core]\nrepositoryformatversion = 1\nbare = false\nfsync = none\nlooseCompression = 1\n"
      "[user]\nname = corral\nemail = corral@localhost\n";
  for (const git::GitSetting& setting : settings) {
    const std::string name = setting.section + "." + setting.key;
    if (name == "user.name" || name == "user.email" || name == "extensions.objectformat") {
      text += git::format_git_setting(setting);
    }
  }
  return text;
}

void ScratchGit::make() {
  if (top_) return;
  const std::string parent = resolve(join_path(locations_.state, "scratch")).path;
  const Fd all = make_folders(parent);
  flock(all.get(), LOCK_EX);  // so that nobody takes the new folder for litter
  remove_litter(parent, "kept");
  folder_ = fmt::format("{}/{:016x}", parent, random_bits());
  top_ = make_folders(folder_);
  flock(top_.get(), LOCK_EX);
  for (const char* part : {"repo/refs", "repo/objects/pack", "empty"}) make_folders(path(part));
  write("repo/HEAD", "ref: refs/heads/none\n");
  user_settings_ = find_user_git_settings(locations_, path("user"));
  write("repo/config", config());
  if (common_folder_.empty()) return;
  const Fd common = open_tree_folder(AT_FDCWD, common_folder_);
  if (!entry_in(common.get(), "objects").is_folder()) return;
  objects_ = join_path(common_folder_, "objects");
  write("repo/objects/info/alternates", git_quoted(objects_) + "\n");
  if (const auto shallow = content_at(common.get(), "shallow", kMaxInspectedBytes)) {
    write("repo/shallow", *shallow);
  }
}

std::string ScratchGit::path(std::string_view relative) {
  make();
  return join_path(folder_, relative);
}

const std::string& ScratchGit::global_ignore() {
  make();
  return user_settings_.ignore;
}

int ScratchGit::top() {
  make();
  return top_.get();
}

std::string ScratchGit::write(const std::string& relative, std::string_view content) {
  std::string whole = path(relative);
  store_file(whole, content);
  return whole;
}

sandbox::ToolResult ScratchGit::attempt(const GitCall& call) {
  sandbox::ToolRequest request{{"git"},          path("empty"), call.readable, {folder_},
                               call.environment, call.input,    kMaxGitOutput};
  request.command.insert(request.command.end(), call.words.begin(), call.words.end());
  if (!objects_.empty()) request.readable.push_back(objects_);
  for (const std::string& store : user_settings_.borrowed_stores) request.readable.push_back(store);
  request.environment.insert({{"GIT_DIR", path("repo")},
                              {"GIT_CONFIG_NOSYSTEM", "1"},
                              {"GIT_ATTR_NOSYSTEM", "1"},
                              {"GIT_NO_REPLACE_OBJECTS", "1"}});
  sandbox::ToolResult result = sandbox::run_confined(locations_, request);
  if (result.status == kExitNotFound) {
    throw Error("reviewing these changes needs git", {{"install it", "sudo apt-get install git"}});
  }
  return result;
}

std::string ScratchGit::run(const GitCall& call) {
  sandbox::ToolResult result = attempt(call);
  if (result.status == 0) return std::move(result.output);
  const std::string_view errors = trim(result.errors);
  throw Error(fmt::format("git {} failed: {}", call.words.front(),
                          errors.substr(0, std::min<std::size_t>(errors.find('\n'), 300))));
}

TextMap ScratchGit::read_objects(const std::set<std::string>& names, const std::string& index) {
  std::vector<std::string> asked;
  for (const std::string& name : names) {
    if (name.find_first_of("\r\n") == std::string::npos) asked.push_back(name);
  }
  if (asked.empty()) return {};
  const std::string sizes =
      run(with_index({{"cat-file", "--batch-check"}, join(asked, "\n") + "\n"}, index));
  const std::vector<std::string_view> lines = split(sizes, '\n');
  std::vector<std::string> wanted;
  std::size_t total = 0;
  for (std::size_t at = 0; at < std::min(lines.size(), asked.size()); ++at) {
    const std::optional<std::size_t> size = blob_size(lines[at]);
    if (!size || *size > kMaxInspectedBytes || total + *size > kMaxObjectsRead) continue;
    total += *size;
    wanted.push_back(asked[at]);
  }
  if (wanted.empty()) return {};
  const std::string all =
      run(with_index({{"cat-file", "--batch"}, join(wanted, "\n") + "\n"}, index));
  const std::vector<std::string_view> blobs = parse_blobs(all);
  TextMap contents;
  for (std::size_t at = 0; at < std::min(blobs.size(), wanted.size()); ++at) {
    contents[wanted[at]] = blobs[at];
  }
  return contents;
}

GitCall with_index(GitCall call, const std::string& index) {
  if (index.empty()) return call;
  const ResolvedPath where = resolve(index);
  if (where.kind != FileKind::File || name_of(where.path) != name_of(index)) return call;
  call.environment["GIT_INDEX_FILE"] = where.path;
  call.readable.push_back(where.path);
  return call;
}

std::string empty_tree(ScratchGit& git) {
  return std::string(trim(git.run({{"hash-object", "-w", "-t", "tree", "--stdin"}})));
}

std::string git_quoted(std::string_view path) {
  std::string quoted = "\"";
  for (const unsigned char letter : path) {
    const bool is_plain = letter >= ' ' && letter < 0x7f && letter != '"' && letter != '\\';
    quoted +=
        is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return quoted + "\"";
}

std::string alternates_for(const std::vector<std::string>& folders) {
  std::string list;
  for (const std::string& folder : folders) list += (list.empty() ? "" : ":") + git_quoted(folder);
  return list;
}

void remove_litter(const std::string& parent, const std::string& mark) {
  const Fd all(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (const std::string& name : names_in(all.get(), parent)) {
    const Fd folder = open_tree_folder(all.get(), name);
    if (!folder || entry_in(folder.get(), mark).exists()) continue;
    if (flock(folder.get(), LOCK_EX | LOCK_NB) == 0) remove_tree(all.get(), name);
  }
}

}  // namespace corral::workspace
