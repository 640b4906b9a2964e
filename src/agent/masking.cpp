#include "agent/masking.h"

#include <utility>

#include "agent/credential_names.h"
#include "agent/field_walk.h"
#include "agent/text_masking.h"
#include "base/letters.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "host/environment.h"
#include "policy/network.h"

namespace corral::agent {
namespace {

void mask_scalar(policy::FieldKind kind, std::string_view name, protocol::ValueTree& value,
                 MaskedNames& names) {
  const std::size_t known = names.size();
  if (kind == policy::FieldKind::Text || kind == policy::FieldKind::File ||
      kind == policy::FieldKind::Workspace) {
    mask_prose(value.text, names);
  } else if (kind == policy::FieldKind::Credential ||
             (kind == policy::FieldKind::Headers && judge_name(name) >= NameKind::Doubtful)) {
    mask_whole(name, value.text, names);
  } else {
    mask_value(name, value.text, names);
  }
  if (names.size() > known) value.kind = protocol::ValueTree::Kind::Text;
}

// Each word is the value of the flag before it.
void mask_words(protocol::ValueTree& list, MaskedNames& names) {
  const bool has_user = std::ranges::any_of(list.children, [](const protocol::ValueTree& word) {
    return word.text.starts_with("-u") || word.text.starts_with("--user");
  });
  std::string flag;
  for (protocol::ValueTree& word : list.children) {
    const bool is_flag = word.text.starts_with('-');
    const std::size_t colon = word.text.find(':');
    if ((flag == "-u" || flag == "--user") && colon != std::string::npos &&
        is_named_credential(NameKind::Doubtful, word.text.substr(colon + 1)) &&
        !word.text.substr(colon).starts_with("://")) {
      mask_scalar(policy::FieldKind::Credential, "PASSWORD", word, names);
    } else if (has_user && word.text.starts_with("-p") &&
               is_named_credential(NameKind::Doubtful, word.text.substr(2))) {
      word.text.erase(0, 2);  // MySQL's -uUSER -pPASSWORD
      mask_scalar(policy::FieldKind::Credential, "PASSWORD", word, names);
      word.text.insert(0, "-p");
    } else {
      mask_scalar(policy::FieldKind::Command, is_flag ? "" : flag, word, names);
    }
    flag = is_flag && word.text.find('=') == std::string::npos ? word.text : "";
  }
}

// "Authorization" within a longer value is no name for a variable, and says nothing of whose it is.
void name_header_after_owner(const SettingsField& field, protocol::ValueTree& value,
                             MaskedNames& names) {
  for (std::string& name : names) {
    if (name == field.name || lowercase(name) != "authorization") continue;
    std::string better;
    for (const char letter : field.server.empty() ? field.name : field.server) {
      const bool is_small = letter >= 'a' && letter <= 'z';
      const char capital = is_small ? static_cast<char>(letter - 'a' + 'A') : letter;
      better += is_alphanumeric(letter) ? capital : '_';
    }
    better += "_CREDENTIAL";
    replace_all(value.text, policy::placeholder_for(name), policy::placeholder_for(better));
    for (protocol::ValueTree& word : value.children) {
      replace_all(word.text, policy::placeholder_for(name), policy::placeholder_for(better));
    }
    name = std::move(better);
  }
}

}  // namespace

std::vector<MaskedSetting> mask_settings(protocol::ValueTree& settings,
                                         std::span<const policy::FieldRule> rules) {
  std::vector<MaskedSetting> masked;
  for_each_field(settings, rules, [&](const SettingsField& field, protocol::ValueTree& value) {
    MaskedNames names;
    if (value.kind == protocol::ValueTree::Kind::List) {
      mask_words(value, names);
    } else if (value.kind != protocol::ValueTree::Kind::Object) {
      mask_scalar(field.kind, field.name, value, names);
    }
    name_header_after_owner(field, value, names);
    const bool is_used = !field.server.empty() || field.kind == policy::FieldKind::Variables ||
                         field.kind == policy::FieldKind::Command ||
                         field.kind == policy::FieldKind::Headers;
    for (std::string& name : names) {
      masked.push_back({std::move(name), std::string(field.server), is_used && !field.is_disabled});
    }
  });
  return masked;
}

MaskedText mask_credentials(std::string_view text) {
  MaskedText masked{std::string(text)};
  MaskedNames names;
  mask_value("", masked.text, names);
  masked.count = names.size();
  return masked;
}

}  // namespace corral::agent
