#include <fmt/format.h>

#include <algorithm>

#include "base/embedded.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/kubernetes/job.h"
#include "host/find_locations.h"
#include "policy/glob.h"
#include "policy/units.h"
#include "run/prepare/policy_files.h"

namespace corral::cli {

std::span<const EmbeddedFile> pod_scripts();

namespace {

constexpr std::size_t kLongestJobName = 52;  // a pod's host name, of 63, has the index too
constexpr std::size_t kLongestObjectName = 253;
constexpr std::size_t kMaxConfigMapBytes = 1 << 20;
constexpr std::uint32_t kDefaultParallelism = 10;
constexpr std::uint32_t kDefaultRetries = 2;
constexpr std::uint32_t kLargestCount = 100'000;

std::string object_name(const Arguments& arguments, const char* flag, std::size_t longest) {
  std::string name = arguments.value(flag).value_or("");
  const auto is_label = [](std::string_view label) {
    return label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos &&
           !label.starts_with('-') && !label.ends_with('-');
  };
  const std::vector<std::string_view> labels = split(name, '.');
  const bool has_dots = longest == kLongestObjectName;
  const bool fits = has_dots ? join({labels.begin(), labels.end()}, ".") == name &&
                                   std::ranges::all_of(labels, is_label)
                             : is_label(name);
  if (!fits || name.size() > longest) {
    throw Error(
        fmt::format("{}: Kubernetes does not accept the name {}", flag, policy::in_quotes(name)),
        {{"write", fmt::format("up to {} lower-case letters, digits and inner dashes", longest)}});
  }
  return name;
}

std::uint32_t count_flag(const Arguments& arguments, const char* flag, std::uint32_t otherwise) {
  const std::optional<std::string> text = arguments.value(flag);
  if (!text) return otherwise;
  const policy::Origin origin{policy::Origin::Layer::Flag, flag};
  if (*text == "0" && origin.source == "--retries") return 0;
  const std::uint32_t count = policy::parse_count(*text, origin);
  if (count > kLargestCount)
    throw policy::error_at(origin, "too large", {{"write", "at most 100000"}});
  return count;
}

ExportedJob read_job_flags(const Arguments& arguments) {
  for (const char* flag : {"--policy", "--tasks"}) {
    if (std::ranges::count(arguments.flags, flag, &policy::Flag::name) < 2) continue;
    throw Error(fmt::format("{} is given more than once", flag), {{"fix", "name one file"}});
  }
  for (const char* flag : {"--detach", "--json-fd", "--json-file"}) {
    if (!arguments.has(flag)) continue;
    throw Error(fmt::format("{} has no meaning in a pod", flag),
                {{"leave it out", "a pod runs unattended, and its log ends with the outcome"}});
  }
  ExportedJob job{.name = object_name(arguments, "--name", kLongestJobName),
                  .image = arguments.value("--image").value_or(""),
                  .runtime_class = object_name(arguments, "--runtime-class", kLongestObjectName),
                  .secret = object_name(arguments, "--secret-name", kLongestObjectName),
                  .has_apparmor = !arguments.has("--no-apparmor"),
                  .parallelism = count_flag(arguments, "--parallelism", kDefaultParallelism),
                  .retries = count_flag(arguments, "--retries", kDefaultRetries)};
  if (job.secret.empty()) job.secret = "corral";
  if (job.image.empty() || job.image.find(' ') != std::string::npos ||
      printable(job.image) != job.image) {
    throw Error("name an image that has corral and the command",
                {{"for example", "--image registry.example.com/agent:1"}});
  }
  return job;
}

// The pod adds each task's index to the first branch.
std::string take_result_branch(Arguments& arguments, const ExportedJob& job) {
  const auto first = std::ranges::find(arguments.flags, "--branch", &policy::Flag::name);
  if (!arguments.has("--repo")) {
    if (first == arguments.flags.end()) return "";
    throw Error("a pod has no checkout for --branch to apply to", {{"add", "--repo OWNER/NAME"}});
  }
  if (first == arguments.flags.end() && job.name.empty()) {
    throw Error("the results need a branch",
                {{"add", "--branch NAME, or --name NAME for corral/NAME"}});
  }
  if (first == arguments.flags.end()) return "corral/" + job.name;
  std::string branch = first->value;
  if (policy::is_glob(branch)) {
    throw Error("the first --branch gets the results, so it cannot be a glob",
                {{"put a name before it", "--branch NAME"}});
  }
  arguments.flags.erase(first);
  return branch;
}

// JSON cannot hold other bytes, and would replace them without a word.
void refuse_bytes(const Words& words) {
  for (const std::string& word : words) {
    if (Json::parse(Json(word).compact()).value_or(Json()).text() == word) continue;
    throw Error(policy::in_quotes(word) + " is not UTF-8", {{"fix", "retype it"}});
  }
}

void refuse_local_program(const std::string& program, const host::Locations& locations) {
  if (!program.starts_with('/') || locations.home == "/" || !is_within(program, locations.home))
    return;
  throw Error(program + " is a path on this machine, which a pod does not have",
              {{"fix", "put the program in the image, and name it as the image does"}});
}

// A Job names each key that it takes from the Secret.
void warn_of_globs(const policy::Policy& policy) {
  for (const policy::Setting<std::string>& name : policy.env.pass) {
    if (name.origin.layer < policy::Origin::Layer::User || !policy::is_glob(name.value)) continue;
    report(policy::error_at(name.origin,
                            policy::in_quotes(name.value) + " takes no variable from the Secret",
                            {{"name each one that the pods need", "--env NAME"}}));
  }
}

constexpr std::string_view kWaitingScript = R"(#!/bin/sh
# As pid 1 this shell reaps the sandboxes that were kept, and passes on the kubelet's signal.
trap 'exit 0' TERM
while true; do
  sleep 3600 &
  wait $!
done
)";

void add_serving_scripts(ExportedJob& job) {
  std::string script = "#!/bin/sh\nexec corral serve --stdio";
  for (const std::string& word : std::exchange(job.words, {})) {
    if (word != "--json") script += " " + shell_quote(word);
  }
  job.files["serve"] = script + "\n";
  job.files["start"] = kWaitingScript;
}

void refuse_oversize(const PodFiles& files) {
  std::size_t bytes = 0;
  for (const auto& [name, text] : files) bytes += name.size() + text.size();
  if (bytes <= kMaxConfigMapBytes) return;
  throw Error("the policy and the tasks are larger than 1 MiB, the limit for a ConfigMap",
              {{"fix", "split the tasks between several Jobs"}});
}

}  // namespace

std::vector<policy::FlagSpec> kubernetes_flags() {
  return {
      {"--image", "IMAGE", "The image, which has corral and the command"},
      {"--tasks", "FILE", "A pod for each line, which becomes the command's last word"},
      {"--serve", "", "One pod with no command, for an SDK to make sandboxes in"},
      {"--parallelism", "N", "Pods at a time; 10 by default"},
      {"--retries", "N", "New tries for each task that fails; 2 by default"},
      {"--secret-name", "NAME", "The Secret that holds the variables; corral by default"},
      {"--runtime-class", "NAME", "Run the pods in this RuntimeClass"},
      {"--no-apparmor", "", "For nodes without AppArmor, which refuse a pod that names a profile"}};
}

std::string export_kubernetes(const Arguments& arguments, const Words& command) {
  const bool serves = arguments.has("--serve");
  if (serves && (!command.empty() || arguments.has("--tasks") || arguments.has("--repo")))
    throw Error("--serve takes no command, --tasks or --repo",
                {{"fix", "let the client bring the work"}});
  if (command.empty() && !serves) {
    throw Error("there is no command for the pods to run",
                {{"for example", "corral export kubernetes --image IMAGE -- make test"}});
  }
  ExportedJob job = read_job_flags(arguments);
  job.serves = serves;
  Arguments rest = arguments;
  // Here it names the pod's image, and is no key of the policy.
  std::erase_if(rest.flags, [](const policy::Flag& flag) { return flag.name == "--image"; });
  job.branch = take_result_branch(rest, job);
  std::vector<policy::Flag> flags = rest.flags;
  if (!job.branch.empty()) flags.push_back({"--branch", job.branch});
  const host::Locations locations = host::find_locations();
  job.policy = run::load_policy(locations, arguments.value("--policy"), flags, command);
  bundle_policy(rest, locations, job);
  refuse_what_stays_here(job.policy);
  if (!serves) refuse_local_program(command.front(), locations);
  warn_of_globs(job.policy);
  if (!serves) job.words.emplace_back("--");
  job.words.insert(job.words.end(), command.begin(), command.end());
  refuse_bytes(job.words);

  job.files["start"] = pod_scripts().front().text;
  if (serves) add_serving_scripts(job);
  if (const auto path = arguments.value("--tasks")) {
    for (std::string& task : read_tasks(*path)) {
      job.files[fmt::format("task-{}", job.tasks++)] = std::move(task);
    }
  }
  refuse_oversize(job.files);
  return kubernetes_objects(job).indented() + "\n";
}

}  // namespace corral::cli
