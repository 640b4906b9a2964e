#include "workspace/stored.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/digest.h"
#include "base/files.h"
#include "base/report.h"

namespace corral::workspace {
namespace {

constexpr std::string_view kStoredHeader = "corral-review 1.1\n";
constexpr std::string_view kVersion1Header = "corral-review 1\n";
constexpr std::size_t kChecksumBytes = 8;
constexpr std::size_t kMaxStoredBytes = std::size_t{2} << 30;

std::string checksum_of(std::string_view bytes) {
  return ByteWriter().number(add_to_digest(kDigestStart, bytes)).bytes();
}

}  // namespace

StoredWriter::StoredWriter() {
  raw(kStoredHeader);
}

void StoredWriter::texts(const std::vector<std::string>& list) {
  number(list.size(), 4);
  for (const std::string& text : list) sized(text);
}

void StoredWriter::pairs(const TextMap& map) {
  number(map.size(), 4);
  for (const auto& [key, value] : map) sized(key).sized(value);
}

std::string StoredWriter::with_checksum() const {
  return bytes() + checksum_of(bytes());
}

void StoredWriter::save(const std::string& path) const {
  const std::string draft = path + ".draft";
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), with_checksum()) || fsync(file.get()) < 0)
    throw_errno("write", path);
  check(rename(draft.c_str(), path.c_str()), "write", path);
}

StoredReader::StoredReader(const std::string& path)
    : path_(path), content_(read_file(path, kMaxStoredBytes)) {
  if (!content_) {
    if (errno != ENOENT && errno != ENOTDIR) throw_errno("read", path);
    return;
  }
  std::string_view body = *content_;
  if (is_version_1()) {
    bytes_ = ByteReader(body.substr(kVersion1Header.size()));
    return;
  }
  body.remove_suffix(std::min(body.size(), kChecksumBytes));
  bytes_ = ByteReader(body);
  if (bytes_.take(kStoredHeader.size()) != kStoredHeader || !content_->ends_with(checksum_of(body)))
    bytes_.fail();
  finish();
}

bool StoredReader::is_version_1() const {
  return exists() && content_->starts_with(kVersion1Header);
}

std::size_t StoredReader::count() {
  const auto items = bytes_.number<std::uint32_t>();
  if (items > bytes_.rest().size()) bytes_.fail();
  return bytes_.ok() ? items : 0;
}

std::vector<std::string> StoredReader::texts() {
  std::vector<std::string> list(count());
  for (std::string& item : list) item = text();
  return list;
}

TextMap StoredReader::pairs() {
  TextMap map;
  for (std::size_t left = count(); left > 0; --left) {
    std::string key = text();
    map[std::move(key)] = text();
  }
  return map;
}

void StoredReader::finish() const {
  if (!exists() || bytes_.ok()) return;
  throw Error(path_ + " is damaged, or a later corral wrote it",
              {{"fix", "use that corral, or take what you need from the folder and remove it"}});
}

void report_damage(const Error& damage) {
  static std::set<std::string> said;
  if (said.insert(damage.what()).second) report(damage);
}

}  // namespace corral::workspace
