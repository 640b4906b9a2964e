// corral-fuzz --target=NAME --prepare=FOLDER      writes FOLDER/seeds/ and FOLDER/dictionary
// corral-fuzz --target=NAME [LIBFUZZER ARGUMENT...]

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <exception>
#include <map>
#include <span>

#include "base/files.h"
#include "base/text.h"
#include "target.h"

namespace corral::fuzz {
namespace {

std::map<std::string_view, Target (*)()>& all_targets() {
  static std::map<std::string_view, Target (*)()> targets;
  return targets;
}

Target& chosen_target() {
  static Target target;
  return target;
}

void prepare(const Target& target, const std::string& folder) {
  for (const Parser& parser : target.parsers) {
    int count = 0;
    for (const std::string& seed : parser.seeds) {
      expect(parser.check(seed), "this seed is accepted: " + printable(seed));
      store_file(fmt::format("{}/seeds/{}{}", folder, parser.letter, ++count),
                 parser.letter + seed);
    }
  }
  std::string dictionary;
  for (const std::string& word : target.dictionary) {
    dictionary += '"';
    for (const unsigned char byte : word) dictionary += fmt::format("\\x{:02x}", byte);
    dictionary += "\"\n";
  }
  store_file(folder + "/dictionary", dictionary);
}

// libFuzzer passes over options that start with two dashes. Returns whether it should go on.
bool read_options(std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    const std::string value(argument.substr(argument.find('=') + 1));
    if (argument.starts_with("--target=") && all_targets().contains(value)) {
      chosen_target() = all_targets().at(value)();
    }
    if (argument.starts_with("--prepare=") && !chosen_target().parsers.empty()) {
      prepare(chosen_target(), value);
      return false;
    }
  }
  expect(!chosen_target().parsers.empty(), "--target names a file of tests/fuzz/targets");
  return true;
}

}  // namespace

bool add_target(std::string_view name, Target (*make)()) noexcept {
  return all_targets().emplace(name, make).second;
}

}  // namespace corral::fuzz

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's
// interface
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  if (!corral::fuzz::read_options({*arguments, static_cast<std::size_t>(*count)})) std::exit(0);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(bytes), size);
  for (const corral::fuzz::Parser& parser : corral::fuzz::chosen_target().parsers) {
    try {
      if (input.starts_with(parser.letter)) parser.check(input.substr(1));
    } catch (const std::exception& error) {
      corral::fuzz::expect(false, std::string("only a refusal is thrown, not: ") + error.what());
    }
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
