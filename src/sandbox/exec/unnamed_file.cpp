#include "sandbox/exec/unnamed_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.h"

namespace corral::sandbox {

Fd make_unnamed_file() {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::tmpfile());
  if (!file) throw_errno("make a temporary file");
  return duplicate(fileno(file.get()));
}

std::string read_unnamed_file(const Fd& file, std::size_t limit, std::size_t start) {
  struct stat status {};
  if (fstat(file.get(), &status) < 0) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  std::string text(std::min(limit, size - std::min(start, size)), '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), static_cast<off_t>(start));
  text.resize(count < 0 ? 0 : count);
  return text;
}

}  // namespace corral::sandbox
