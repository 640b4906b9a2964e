// Each script walks the words typed so far to find the command, and then offers what a table says.

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "cli/manual/manual.h"
#include "policy/agents.h"
#include "policy/presets.h"

namespace corral::cli {
namespace {

constexpr std::string_view kBashWalk = R"(
_corral() {
  local current=$2 command='' flag='' last_flag='' word='' at flags valued words kind
  COMPREPLY=()
  _corral_command ''
  for ((at = 1; at < COMP_CWORD; at++)); do
    word=${COMP_WORDS[at]}
    # bash splits --env=A=b and host:port at the punctuation.
    if [[ $word == [=:] ]]; then
      [[ $flag ]] || flag=$last_flag
    elif [[ $flag ]]; then
      last_flag=$flag
      flag=''
    elif [[ " ${valued[*]} " == *" $word "* ]]; then
      flag=$word
    elif [[ " ${words[*]} " == *" $word "* ]]; then
      command=${command:+$command }$word
      _corral_command "$command"
    elif [[ $kind == command && ($word == -- || $word != -?*) ]]; then
      [[ $word == -- ]] && ((++at))
      if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
      elif ((at == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
      else
        compopt -o default 2>/dev/null
      fi
      return
    fi
  done
  if [[ $flag ]]; then
    _corral_value "$flag"
    if [[ $word == : || ${COMP_WORDS[at]} == : ]]; then words=("${words[@]#*:}"); fi
  elif [[ $current == -* ]]; then
    words=("${flags[@]}")
  elif [[ $kind == command && $command ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
    return
  fi
  [[ $kind == files ]] && compopt -o default 2>/dev/null
  mapfile -t COMPREPLY < <(compgen -W "${words[*]}" -- "$current")
}
complete -F _corral corral
)";

constexpr std::string_view kZshWalk = R"(
_corral() {
  local command='' flag='' word kind at
  local -a flags valued offers typed=("${(@)words}")
  _corral_command ''
  for ((at = 2; at < CURRENT; at++)); do
    word=${typed[at]}
    if [[ -n $flag ]]; then
      flag=''
    elif ((${valued[(Ie)$word]})); then
      flag=$word
    elif [[ ${offers[(I)${(b)word}(|:*)]} != 0 ]]; then
      command=${command:+$command }$word
      _corral_command "$command"
    elif [[ $kind == command && ($word == -- || $word != -?*) ]]; then
      [[ $word == -- ]] && ((++at))
      words=("${(@)typed[at,-1]}")
      ((CURRENT -= at - 1))
      _normal
      return
    fi
  done
  if [[ -n $flag ]]; then
    _corral_value "$flag"
  elif [[ $PREFIX == -* ]]; then
    offers=("${flags[@]}") kind=''
  elif [[ $kind == command && -n $command ]]; then
    _command_names -e
    return
  fi
  if ((${#offers})); then _describe corral offers; elif [[ $kind == files ]]; then _files; fi
}
_corral "$@"
)";

constexpr std::string_view kFishWalk = R"fish(
function __corral_complete
    set -l typed (commandline -opc)[2..-1]
    set -l command
    set -l flag
    while set -q typed[1]
        set -l word $typed[1]
        if test -n "$flag"
            set flag
        else if contains -- $word (__corral_command "$command" valued)
            set flag $word
        else if contains -- $word (__corral_command "$command" words | string split -f1 \t)
            set -a command $word
        else if test (__corral_command "$command" kind) = command
            and begin; test $word = --; or not string match -q -- '-*' $word; end
            test $word = --; and set -e typed[1]
            set -l current (commandline -ct)
            complete -C (string join " " -- (string escape -- $typed) "$current")
            return
        end
        set -e typed[1]
    end
    if test -n "$flag"
        __corral_value $flag
    else if string match -q -- '-*' (commandline -ct)
        __corral_command "$command" flags
    else if test -n "$command" -a (__corral_command "$command" kind) = command
        __fish_complete_command
    else if test (__corral_command "$command" kind) = files
        __fish_complete_path (commandline -ct)
    else
        __corral_command "$command" words
    end
end
complete -c corral -f -a '(__corral_complete)'
)fish";

struct Offer {
  std::string word;
  std::string meaning;
};

// What may follow a command, or a flag that takes a value.
struct Offers {
  std::string kind = "none";  // of the operand: "command", "files" or "none"
  std::vector<Offer> words;
  std::vector<Offer> flags;
  std::vector<Offer> valued;  // those of the flags that take a value
};

using OfferTable = std::map<std::string, Offers>;

bool names_files(std::string_view text) {
  return text.find("FILE") != std::string_view::npos || text.find("PATH") != std::string_view::npos;
}

Offers offers_of(const CommandHelp& help) {
  Offers offers;
  if (names_files(help.synopsis)) offers.kind = "files";
  if (help.takes_command && help.choices().empty()) offers.kind = "command";
  for (const std::string& choice : help.choices()) offers.words.push_back({choice});
  for (const FlagHelp& flag : help.flags) {
    offers.flags.push_back({flag.name, flag.meaning});
    if (!flag.value.empty()) offers.valued.push_back({flag.name});
  }
  return offers;
}

OfferTable command_table(const Manual& manual) {
  OfferTable table = {{"", offers_of(manual.top)}};
  for (const std::string_view agent : policy::agent_names()) {
    table[""].words.push_back({std::string(agent), "Run this agent in the sandbox"});
    table[std::string(agent)] = {.kind = "files"};  // the rest is the agent's own
  }
  for (const CommandHelp& help : manual.commands) {
    table[help.name] = offers_of(help);
    if (help.name.find(' ') == std::string::npos)
      table[""].words.push_back({help.name, help.brief});
  }
  return table;
}

OfferTable value_table(const Manual& manual) {
  OfferTable table;
  for (const CommandHelp& help : manual.commands) {
    for (const FlagHelp& flag : help.flags) {
      if (names_files(flag.value)) table[flag.name].kind = "files";
    }
  }
  for (const std::string_view agent : policy::agent_names()) {
    table["--agent"].words.push_back({std::string(agent)});
  }
  for (const EmbeddedFile& preset : policy::preset_profiles()) {
    table["--allow"].words.push_back({"preset:" + std::string(preset.name)});
  }
  return table;
}

// The offers as words of a shell, each after `spell` has joined it with its meaning.
std::string quoted_offers(const std::vector<Offer>& offers, std::string (*spell)(const Offer&)) {
  std::vector<std::string> words;
  words.reserve(offers.size());
  for (const Offer& offer : offers) words.push_back(shell_quote(spell(offer)));
  return join(words, " ");
}

std::string bare_offer(const Offer& offer) {
  return offer.word;
}

std::string zsh_offer(const Offer& offer) {
  std::string word = offer.word;
  if (const std::size_t colon = word.find(':'); colon != std::string::npos)
    word.insert(colon, "\\");
  return offer.meaning.empty() ? word : word + ":" + offer.meaning;
}

std::string fish_offer(const Offer& offer) {
  return offer.meaning.empty() ? offer.word : offer.word + "\t" + offer.meaning;
}

// bash and zsh share this much of their syntax.
std::string case_function(std::string_view name, const OfferTable& table, std::string_view variable,
                          std::string (*spell)(const Offer&)) {
  std::string text = fmt::format("{}() {{\n  case $1 in\n", name);
  for (const auto& [key, offers] : table) {
    text +=
        fmt::format("    '{}')\n      kind={} {}=({})\n      flags=({})\n      valued=({}) ;;\n",
                    key, offers.kind, variable, quoted_offers(offers.words, spell),
                    quoted_offers(offers.flags, spell), quoted_offers(offers.valued, spell));
  }
  return text + fmt::format("    *) kind=none {}=() ;;\n  esac\n}}\n", variable);
}

std::string fish_lines(const std::vector<Offer>& offers) {
  return offers.empty() ? "true" : "printf '%s\\n' " + quoted_offers(offers, fish_offer);
}

}  // namespace

std::string bash_completion(const Manual& manual) {
  return "# shellcheck shell=bash\n" +
         case_function("_corral_command", command_table(manual), "words", bare_offer) +
         case_function("_corral_value", value_table(manual), "words", bare_offer) +
         std::string(kBashWalk);
}

std::string zsh_completion(const Manual& manual) {
  return "#compdef corral\n" +
         case_function("_corral_command", command_table(manual), "offers", zsh_offer) +
         case_function("_corral_value", value_table(manual), "offers", zsh_offer) +
         std::string(kZshWalk);
}

std::string fish_completion(const Manual& manual) {
  std::string text = "function __corral_command\n    switch \"$argv[1]:$argv[2]\"\n";
  for (const auto& [name, offers] : command_table(manual)) {
    text += fmt::format("        case '{}:kind'\n            echo {}\n", name, offers.kind);
    for (const auto& [part, list] : {std::pair{"words", &offers.words},
                                     {"flags", &offers.flags},
                                     {"valued", &offers.valued}}) {
      text += fmt::format("        case '{}:{}'\n            {}\n", name, part, fish_lines(*list));
    }
  }
  text += "    end\nend\n\nfunction __corral_value\n    switch $argv[1]\n";
  for (const auto& [name, offers] : value_table(manual)) {
    text += fmt::format("        case '{}'\n            {}\n", name,
                        offers.kind == "files" ? "__fish_complete_path (commandline -ct)"
                                               : fish_lines(offers.words));
  }
  return text.append("    end\nend\n").append(kFishWalk);
}

}  // namespace corral::cli
