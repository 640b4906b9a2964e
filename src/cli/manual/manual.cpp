#include "cli/manual/manual.h"

#include "base/embedded.h"
#include "base/text.h"

namespace corral {

std::span<const EmbeddedFile> policy_schemas();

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
  if (kind == "schema") return std::string(policy_schemas().front().text);
  throw Error("cannot generate " + in_quotes(kind),
              {suggest(kind, {"man", "bash", "zsh", "fish", "schema"})});
}

}  // namespace corral
