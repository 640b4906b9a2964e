#include "base/secret_text.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <list>

#include "base/error.h"
#include "base/overwritten_variables.h"

namespace corral {
namespace {

constexpr std::size_t kUsedStackBytes = 128 << 10;

struct SecretTexts {
  std::list<std::string> all;
  bool are_erased = false;
  std::set<std::string> overwritten;
};

SecretTexts& secret_texts() {
  static SecretTexts texts;
  return texts;
}

[[gnu::noinline]] void erase_used_stack() {
  // Called so, the compiler cannot leave the writing out.
  static void* (*const volatile kFill)(void*, int, std::size_t) = std::memset;
  std::array<char, kUsedStackBytes> stack;
  kFill(stack.data(), 0, stack.size());
}

}  // namespace

SecretText::SecretText(std::string text)
    : text_(&secret_texts().all.emplace_back(std::move(text))) {}

const std::string& SecretText::text() const {
  static const std::string kEmpty;
  if (secret_texts().are_erased) throw Error("only the broker has this secret now");
  return text_ == nullptr ? kEmpty : *text_;
}

void erase_secret_texts() {
  for (std::string& text : secret_texts().all) std::ranges::fill(text, '\0');
  secret_texts().are_erased = true;
  erase_used_stack();
}

void overwrite_variable(const std::string& name, const std::string& text) {
  char* value = std::getenv(name.c_str());
  if (value == nullptr) return;
  text.copy(value, std::strlen(value));
  secret_texts().overwritten.insert(name);
}

const std::set<std::string>& overwritten_variables() {
  return secret_texts().overwritten;
}

void erase_environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::memset(*entry, 0, std::strlen(*entry));
  }
  *environ = nullptr;
}

}  // namespace corral
