#pragma once

// The usual kinds of value, from which a descriptor takes its reader and its merger.

#include <algorithm>
#include <optional>
#include <vector>

#include "policy/key.h"

namespace corral::policy {

template <typename Value>
void replace_if_set(Setting<Value>& value, const Setting<Value>& later) {
  if (later.is_set()) value = later;
}

template <typename Value>
void replace_if_set(std::optional<Value>& value, const std::optional<Value>& later) {
  if (later) value = later;
}

template <auto Member>
void merge_single(Layer& all, const Layer& later) {
  replace_if_set(all.*Member, later.*Member);
}

// Each item is a grant, so `base: none` drops those of the layers below.
template <auto Member>
void merge_grants(Layer& all, const Layer& later) {
  auto& list = all.*Member;
  if (later.cleared.value[kOtherSection]) list.clear();
  // First, so that the later origin is kept.
  list.insert(list.begin(), (later.*Member).begin(), (later.*Member).end());
  const auto value_of = [](const auto& item) -> const auto& {
    return item.value;
  };
  std::ranges::stable_sort(list, {}, value_of);
  const auto same = [](const auto& one, const auto& other) { return one.value == other.value; };
  list.erase(std::unique(list.begin(), list.end(), same), list.end());
}

template <auto Member>
void read_truth(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  layer.*Member = {entry.truth(), entry.origin};
}

// One value, which a later layer replaces.
template <auto Member>
constexpr KeyValue single_value(KeyReader* read) {
  return {read, merge_single<Member>};
}

template <auto Member>
constexpr KeyValue truth_value() {
  return single_value<Member>(read_truth<Member>);
}

// A list to which each layer adds.
template <auto Member>
constexpr KeyValue grant_list(KeyReader* read) {
  return {read, merge_grants<Member>};
}

// Another way to write a part of another key's value, whose descriptor merges and judges it.
constexpr KeyValue other_spelling(KeyReader* read) {
  return {read, [](Layer& /*all*/, const Layer& /*later*/) {}};
}

inline void judged_with_other_key(OverlayComparison& /*comparison*/) {}

}  // namespace corral::policy
