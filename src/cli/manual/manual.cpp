#include "cli/manual/manual.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "policy/key.h"

namespace corral::cli {
namespace {

std::string policy_schema() {
  Json properties = Json::object();
  for (const policy::PolicyKey& key : policy::key_table()) {
    if (key.name.empty()) continue;
    const std::string text =
        fmt::format(R"({{"description": {}, {}}})", Json(key.summary).compact(), key.schema);
    properties.set(key.name, Json::parse(text).value());
  }
  const Json schema =
      Json::object({{"$schema", "http://json-schema.org/draft-07/schema#"},
                    {"title", "corral policy"},
                    {"description", "corral.yaml, egg.yaml, config.yaml, or a file for --policy."},
                    {"type", "object"},
                    {"additionalProperties", false},
                    {"properties", properties},
                    {"definitions", Json::parse(policy::schema_definitions()).value()}});
  return schema.indented() + "\n";
}

}  // namespace

CommandHelp ask_for_help(CommandMain* main, Words words) {
  words.emplace_back("--help");
  try {
    main(words);
  } catch (HelpRequest& request) {
    return std::move(request.help);
  }
  throw Error("a command has no help");
}

void Manual::add(const Words& name, CommandMain* main, std::string_view summary) {
  CommandHelp help = ask_for_help(main, {name.begin() + 1, name.end()});
  help.name = join(name, " ");
  help.brief = summary;
  commands.push_back(help);
  for (const std::string& choice : help.choices()) {
    Words longer = name;
    longer.push_back(choice);
    add(longer, main, choice);
  }
}

std::string generate_file(std::string_view kind, const Manual& manual) {
  if (kind == "man") return man_page(manual);
  if (kind == "bash") return bash_completion(manual);
  if (kind == "zsh") return zsh_completion(manual);
  if (kind == "fish") return fish_completion(manual);
  if (kind == "schema") return policy_schema();
  throw Error("cannot generate " + policy::in_quotes(kind),
              {policy::suggest(kind, {"man", "bash", "zsh", "fish", "schema"})});
}

}  // namespace corral::cli
