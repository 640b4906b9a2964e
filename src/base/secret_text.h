#pragma once

#include <string>

namespace corral {

// A secret that corral came across in the user's settings. All copies share the one text, so that
// it can be erased once the broker has it.
class SecretText {
 public:
  SecretText() = default;
  SecretText(std::string text);  // NOLINT(google-explicit-constructor): it stands for its text

  // Throws after erase_secret_texts().
  [[nodiscard]] const std::string& text() const;

 private:
  const std::string* text_ = nullptr;
};

// Erases each one, and what the functions that have returned left on this thread's stack. What they
// left on the heap was erased as it was freed: see erasing_delete.cpp.
void erase_secret_texts();

// Overwrites a variable where the process was given it. The text must be as long as the value.
void overwrite_variable(const std::string& name, const std::string& text);

// For a process that needs none of its variables.
void erase_environment();

}  // namespace corral
