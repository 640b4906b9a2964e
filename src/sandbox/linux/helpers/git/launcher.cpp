// Stands at the path of git, and of a few tools for files, and starts the real program with the
// library of calls.cpp. It is on the way of every such command, so it uses the C library alone.

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "plan/git_help.h"

int main(int /*count*/, char** words) {
  std::array<char, PATH_MAX> own{};
  std::array<char, 2 * PATH_MAX> text{};
  const auto* started = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  // Started by a script's first line, it has the script for that name. A nested sandbox may lack
  // /proc.
  if (readlink("/proc/self/exe", own.data(), own.size() - 1) > 0 ||
      realpath(started, own.data()) != nullptr) {
    const char* others = std::getenv("LD_PRELOAD");
    std::snprintf(text.data(), text.size(), "%s%s%s", corral::plan::kHelpLibrary,
                  others == nullptr ? "" : ":", others == nullptr ? "" : others);
    setenv("LD_PRELOAD", text.data(), 1);
    std::ranges::replace(own, '/', corral::plan::kHelpSeparator);
    std::snprintf(text.data(), text.size(), "%s/%s", corral::plan::kHelpFolder, own.data());
    execv(text.data(), words);
  }
  std::fprintf(stderr,
               "corral: %s is a stand-in for a program in %s, which cannot be started: %m\n",
               started, corral::plan::kHelpFolder);
  return 127;
}
