#include "workspace/guard/commit_log.h"

#include <gtest/gtest.h>

namespace corral::workspace {
namespace {

// Each letter is a commit, and the child of the one before.
std::string users_of(const std::string& log) {
  const auto id = [](char letter) { return std::string(40, letter); };
  std::map<std::string, std::string> commits;
  CommitParents parents = {{id('a'), {}}};
  for (char letter = 'a'; letter <= 'f'; ++letter) {
    commits[id(letter)] = id(letter);
    if (letter > 'a') parents[id(letter)] = {id(static_cast<char>(letter - 1))};
  }
  std::string text;
  for (std::size_t at = 0; at < log.size(); at += 3) text += log[at] + id(log[at + 1]) + "\n";
  std::string users;
  for (const std::string& commit : users_commits(parse_commit_log(text), commits, parents))
    users += commit[0];
  return users;
}

TEST(CommitLog, ARunsCommitsStayItsOwnUnderTheUsers) {
  EXPECT_EQ(users_of("ub rd uf"), "abef");
}

TEST(CommitLog, AShallowMarkOfARunsTakesItsCommitOut) {
  EXPECT_EQ(users_of("uc xc"), "ab");
  EXPECT_EQ(users_of("sa uc"), "abc");
}

TEST(CommitLog, NothingAfterDamageIsTheUsers) {
  EXPECT_EQ(users_of("ub !c uf"), "ab");
}

}  // namespace
}  // namespace corral::workspace
