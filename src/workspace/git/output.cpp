#include "workspace/git/output.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace corral::workspace {

// git's raw format with -z: a colon for each parent, the modes, the ids and a status, then a path.
void parse_raw_changes(std::string_view output, std::vector<CommitLine>& commits,
                       std::vector<CommittedChange>& changes) {
  const std::vector<std::string_view> fields = split(output, '\0');
  for (std::size_t at = 0; at < fields.size(); ++at) {
    const std::string_view field = fields[at].substr(fields[at].starts_with('\n') ? 1 : 0);
    if (field.starts_with('@')) {
      const std::size_t space = std::min(field.find(' '), field.size() - 1);
      commits.push_back(
          {std::string(field.substr(1, space - 1)), std::string(field.substr(space + 1, 200))});
    }
    const std::size_t parents = field.find_first_not_of(':');
    if (!field.starts_with(':') || parents == std::string_view::npos) continue;
    const std::vector<std::string_view> words = split(field.substr(parents), ' ');
    if (++at == fields.size() || words.size() < 2 * parents + 2) {
      throw Error("git described a commit in a way that corral cannot read");
    }
    changes.push_back({std::string(fields[at]),
                       {std::string(words[0]), std::string(words[parents + 1])},
                       {std::string(words[parents]), std::string(words[2 * parents + 1])}});
  }
}

std::vector<PatchEntry> parse_numstat(std::string_view output) {
  const std::vector<std::string_view> fields = split(output, '\0');
  std::vector<PatchEntry> entries;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    // "ADDED\tREMOVED\tPATH", or for a rename no path, and then the two paths.
    const std::size_t first = fields[at].find('\t');
    const std::size_t second = fields[at].find('\t', first + 1);
    PatchEntry entry{std::string(fields[at].substr(second + 1)), "",
                     number_at_start<std::size_t>(fields[at]),
                     number_at_start<std::size_t>(fields[at].substr(first + 1))};
    if (entry.path.empty() && at + 2 < fields.size()) {
      entry.renamed_from = fields[++at];
      entry.path = fields[++at];
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

std::map<std::string, CommittedVersion> parse_tree_listing(std::string_view output) {
  std::map<std::string, CommittedVersion> files;
  for (const std::string_view line : split(output, '\0')) {
    // "MODE KIND ID\tPATH"
    const std::size_t tab = line.find('\t');
    const std::vector<std::string_view> words = split(line.substr(0, tab), ' ');
    if (tab == std::string_view::npos || words.size() != 3) continue;
    files[std::string(line.substr(tab + 1))] = {std::string(words[0]), std::string(words[2])};
  }
  return files;
}

std::optional<std::size_t> blob_size(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() != 3 || words[1] != "blob") return std::nullopt;
  return number_at_start<std::size_t>(words[2]);
}

std::vector<std::string_view> parse_blobs(std::string_view output) {
  std::vector<std::string_view> blobs;
  ByteReader bytes(output);
  while (const auto size = blob_size(bytes.take(bytes.rest().find('\n')))) {
    bytes.take(1);
    const std::string_view content = bytes.take(*size);
    if (bytes.take(1) != "\n") break;
    blobs.push_back(content);
  }
  return blobs;
}

}  // namespace corral::workspace
