// The files of a repository that a sandbox has written, and what git prints about it.

#include "git/repository.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "parts.h"
#include "workspace/git/output.h"
#include "workspace/git/refs.h"

namespace corral::fuzz {
namespace {

bool is_hexadecimal_id(std::string_view text) {
  return text.size() >= 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// HEAD, a loose branch, and the packed refs.
bool check_ref_files(std::string_view input) {
  const std::string folder = resolve(scratch_folder()).path + "/refs";
  store_file(folder + "/HEAD", take_line(input));
  store_file(folder + "/refs/heads/main", take_line(input));
  store_file(folder + "/packed-refs", input);
  const workspace::StagedTree tree(folder);
  const workspace::TextMap refs = workspace::read_refs(tree, {});
  for (const auto& [name, id] : refs) {
    if (name == "HEAD") continue;
    expect(name.starts_with("refs/") && normalise(name) == "/" + name &&
               name.find_first_of("\0\n\r "s) == std::string::npos,
           "a ref's name is one word, and a path within refs/");
    expect(is_hexadecimal_id(id), "git cannot take a ref's value for an option or a revision");
  }
  const std::string head = workspace::read_head_commit(tree, {});
  expect(head.empty() || is_hexadecimal_id(head), "HEAD gives an id or nothing");
  expect(!refs.contains("HEAD") || head == workspace::head_commit(refs),
         "the two readers of HEAD agree");
  return !head.empty();
}

bool check_dot_git_file(std::string_view text) {
  const std::string tree = resolve(scratch_folder()).path + "/tree";
  store_file(tree + "/.git", text);
  const git::Repository repository = git::find_repository(tree);
  if (repository.git_folder.empty()) return false;
  const std::string opened = repository.git_folder.substr(0, repository.git_folder.find('\0'));
  expect(is_within(normalise(opened), tree) && repository.common_folder == repository.git_folder,
         "a repository that does not point back is believed only within the work tree");
  return true;
}

// Any bytes, to each reader. Returns whether one of them found something.
bool check_git_output(std::string_view output) {
  std::vector<workspace::CommitLine> commits;
  std::vector<workspace::CommittedChange> changes;
  accepts([&] { workspace::parse_raw_changes(output, commits, changes); });
  const auto is_whole_field = [&](const std::string& path) {
    return contains("\0"s.append(output) + '\0', '\0' + path + '\0');
  };
  expect(std::ranges::all_of(changes, is_whole_field, &workspace::CommittedChange::path),
         "a path is whole");
  for (const workspace::CommitLine& commit : commits)
    expect(commit.subject.size() <= 200, "it is short");
  const std::vector<std::string_view> blobs = workspace::parse_blobs(output);
  for (const std::string_view blob : blobs) {
    expect(contains(output, "\n"s.append(blob) + "\n"), "a blob that is cut short is left out");
  }
  const bool has_counts = std::ranges::any_of(
      workspace::parse_numstat(output),
      [](const workspace::PatchEntry& entry) { return entry.added.has_value(); });
  const bool has_files = !workspace::parse_tree_listing(output).empty();
  return has_counts || has_files || !changes.empty() || !blobs.empty();
}

void check_name_in_log(const std::string& name) {
  const std::string output = "@c1 " + name + "\0\n:100644 100755 a1 a2 M\0"s + name + "\0@c2 \0"s +
                             "::000000 120000 160000 b1 b2 b3 AT\0"s + name + '\0';
  std::vector<workspace::CommitLine> commits;
  std::vector<workspace::CommittedChange> changes;
  workspace::parse_raw_changes(output, commits, changes);
  expect(commits.size() == 2 && commits[0].id == "c1" && commits[1].id == "c2" &&
             commits[0].subject == name.substr(0, 200),
         "a name cannot add or hide a commit");
  expect(changes.size() == 2 && changes[0].path == name && changes[0].after.id == "a2" &&
             changes[1].path == name && changes[1].before.id == "b1" &&
             changes[1].after.mode == "160000" && changes[1].after.id == "b3",
         "a name cannot add or hide a change");
}

// git's honest output about a file whose name and content the sandbox chose.
bool check_names_in_git_output(std::string_view content) {
  const std::string name(content.substr(0, content.find('\0')));
  if (name.empty()) return false;
  check_name_in_log(name);
  const std::vector<workspace::PatchEntry> entries =
      workspace::parse_numstat("-\t-\t" + name + "\0"s + "3\t4\t\0"s + name + "\0b"s + name + '\0');
  expect(entries.size() == 2 && entries[0].path == name && !entries[0].added &&
             entries[1].renamed_from == name && entries[1].path == "b" + name &&
             entries[1].added == 3U && entries[1].removed == 4U,
         "a name cannot change a count");
  const auto files = workspace::parse_tree_listing("100755 blob a1\t" + name + '\0');
  expect(files.size() == 1 && files.at(name).mode == "100755" && files.at(name).id == "a1",
         "a name cannot change a listing");
  const std::string batch = fmt::format("a1 blob {}\n{}\na2 blob 1\nx\n", content.size(), content);
  expect(workspace::parse_blobs(batch) == std::vector<std::string_view>{content, "x"},
         "a blob cannot pass for two");
  return true;
}

}  // namespace

Target repository_part() {
  const std::string id(40, 'a');
  return {{{'r',
            check_ref_files,
            {"ref: refs/heads/main\n" + id + "\n", id + "\n\n",
             "ref: refs/heads/b\n\n# pack-refs\n" + id + " refs/heads/b\n^" + id + "\n"}},
           {'g', check_dot_git_file, {"gitdir: a/../b\n"}},
           {'o',
            check_git_output,
            {"@a b\0\n:100644 100644 a b M\0c\0"s, "1\t2\t\0a\0b\0"s, "100644 blob a\tb\0"s,
             "a blob 2\nbc\n"}},
           {'n', check_names_in_git_output, {"a b\tc", "\n@a b", ":1 2 a b M\0a blob 1\n"s}}},
          {"refs/", "refs/tags/", "HEAD", "..", "/../", ".lock", "@{", "gitdir: ", "::", " blob ",
           " missing\n", "18446744073709551615", id}};
}

}  // namespace corral::fuzz
