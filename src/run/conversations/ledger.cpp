#include "run/conversations/ledger.h"

#include <fmt/format.h>
#include <sys/file.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "record/store.h"

namespace corral::run {
namespace {

// The name carries the format's version. Each line is "PATH SIZE SIZE".
constexpr const char* kConversationSizes = "sizes.v1";
constexpr std::size_t kMostLedgerBytes = 64 << 20;

}  // namespace

ConversationLedger::ConversationLedger(const std::string& project_state)
    : folder_(make_folders(join_path(project_state, record::kConversationsFolder))) {
  wait_for_lock(folder_.get(), LOCK_EX, "the project's conversations");
  const auto stored = read_file(kConversationSizes, kMostLedgerBytes, folder_.get());
  if (!stored) throw_if_shortage("read which conversations have crossed");
  const std::string text = stored.value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() != 3) continue;
    const auto on_host = number_at_start<std::size_t>(words[1]);
    const auto inside = number_at_start<std::size_t>(words[2]);
    if (on_host && inside) sizes_[std::string(words[0])] = {*on_host, *inside};
  }
}

ConversationLedger::Sizes ConversationLedger::sizes_of(const std::string& path) const {
  const auto found = sizes_.find(path);
  return found == sizes_.end() ? Sizes() : found->second;
}

void ConversationLedger::set(const std::string& path, Sizes sizes) {
  sizes_[path] = sizes;
  std::string text;
  for (const auto& [name, each] : sizes_) {
    text += fmt::format("{} {} {}\n", name, each.on_host, each.inside);
  }
  replace_file(folder_.get(), kConversationSizes, text);
}

}  // namespace corral::run
