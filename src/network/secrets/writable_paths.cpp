#include "network/secrets/writable_paths.h"

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/resolve.h"

namespace corral::network {
namespace {

std::string root_around(std::string_view path, const std::vector<std::string>& roots) {
  const auto found =
      std::ranges::find_if(roots, [&](const std::string& root) { return is_within(path, root); });
  return found == roots.end() ? "" : *found;
}

bool separates_paths(char letter) {
  return std::string_view(" \t\n=:;,'\"`<>|&()").find(letter) != std::string_view::npos;
}

// Each absolute path that the text might hold. A path can have spaces, so it may end at any of the
// next few separators.
std::vector<std::string> paths_in(std::string_view text, const std::string& home) {
  constexpr int kMostSeparatorsInAPath = 4;
  std::vector<std::string> paths;
  for (std::size_t start = 0; start < text.size(); ++start) {
    if (start > 0 && !separates_paths(text[start - 1])) continue;
    std::string_view rest = text.substr(start);
    std::string path;
    for (const std::string_view spelling : {"~/", "$HOME/", "${HOME}/"}) {
      if (!rest.starts_with(spelling)) continue;
      path = home;
      rest.remove_prefix(spelling.size() - 1);
    }
    if (!rest.starts_with('/')) continue;
    int endings = 0;
    for (std::size_t end = 1; end <= rest.size() && endings <= kMostSeparatorsInAPath; ++end) {
      if (end < rest.size() && !separates_paths(rest[end])) continue;
      paths.push_back(std::string(path).append(rest.substr(0, end)));
      ++endings;
    }
  }
  return paths;
}

}  // namespace

WritablePaths::WritablePaths(const plan::NetworkSpec& spec, const host::Locations& locations)
    : home_(locations.home), now_(spec.writable), ever_(spec.once_writable) {
  // Other runs can write the project even if this one cannot. The home is never granted unasked.
  if (!is_within(locations.home, locations.project)) now_.push_back(locations.project);
  ever_.insert(ever_.end(), now_.begin(), now_.end());
}

std::string WritablePaths::mentioned_in(std::string_view text) const {
  for (const std::string& path : paths_in(text, home_)) {
    ResolvedPath where;
    try {
      where = resolve(path);
    } catch (const Error&) {
      where.path = normalise(path);  // it need not be a path at all
    }
    where.links.push_back({where.path});
    for (const Link& step : where.links) {
      if (std::string root = root_around(step.path, now_); !root.empty()) return root;
    }
  }
  return {};
}

std::string WritablePaths::doubtful_link(const std::string& path) const {
  for (const Link& link : resolve(path).links) {
    if (!root_around(link.path, ever_).empty()) return link.path;
  }
  return {};
}

}  // namespace corral::network
