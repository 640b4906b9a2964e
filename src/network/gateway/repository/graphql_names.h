#pragma once

// Names from GitHub's schema, each list with spaces between its words.

#include <string_view>

namespace corral::network {

// From within a repository these lead to more of it. Any other field may lead out of it, as
// `issueType` does: it is the owner's, and lists the issues of any repository.
inline constexpr std::string_view kFieldsThatStayInside =
    "assignable authors autoMergeRequest baseRef branchProtectionRule checkRunCountsByState "
    "checkRuns checkSuite checkSuites comment commentEdge comments commit commits contexts "
    "defaultBranchRef edges entries files history issue issueComment issueOrPullRequest "
    "issueTemplates issues label labelable labels languages latestRelease latestReviews "
    "licenseInfo mergeCommit milestone milestones node nodes object pageInfo parents "
    "potentialMergeCommit primaryLanguage pullRequest pullRequestReview pullRequestTemplates "
    "pullRequests reactionGroups ref refs release releases repositoryTopics reviewRequests "
    "reviewThreads reviews status statusCheckRollup statusContextCountsByState subIssuesSummary "
    "subject target thread tree workflow workflowRun";

// All that may be asked of a user, a team, a project, a fork or a linked issue: who or what it is.
inline constexpr std::string_view kIdentityFields =
    "__typename aheadBy behindBy color column combinedSlug databaseId defaultBranchRef description "
    "endCursor fieldValueByName hasIssuesEnabled hasNextPage hasWikiEnabled id isInOrganization "
    "isPrivate login mergeCommitAllowed name nameWithOwner nodes number optionId organization "
    "owner pageInfo project rebaseMergeAllowed repository resourcePath slug squashMergeAllowed "
    "sshUrl state status title totalCount url viewerPermission";

// Each holds a token for the repository. An alias would get it past the scrubbing of answers.
inline constexpr std::string_view kTokenFields = "tarballUrl tempCloneToken zipballUrl";

inline constexpr std::string_view kPullRequestMutations =
    "addPullRequestReview addPullRequestReviewComment addPullRequestReviewThread "
    "addPullRequestReviewThreadReply closePullRequest convertPullRequestToDraft createPullRequest "
    "markPullRequestReadyForReview mergePullRequest reopenPullRequest requestReviews "
    "requestReviewsByLogin resolveReviewThread submitPullRequestReview unresolveReviewThread "
    "updatePullRequest updatePullRequestBranch";

inline constexpr std::string_view kIssueMutations =
    "closeIssue createIssue reopenIssue updateIssue";

// The kind of the object that they name decides which grant counts.
inline constexpr std::string_view kSharedMutations =
    "addAssigneesToAssignable addComment addLabelsToLabelable addReaction deleteIssueComment "
    "removeAssigneesFromAssignable removeLabelsFromLabelable removeReaction "
    "replaceActorsForAssignable updateIssueComment";

// A mutation refers to these, and does not change them.
inline constexpr std::string_view kHarmlessIds =
    "actorIds assigneeIds botIds clientMutationId issueTypeId labelIds milestoneId teamIds userIds";

}  // namespace corral::network
