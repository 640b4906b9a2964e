#include "network/gateway/packages/age_filter.h"

#include <fmt/format.h>

#include <ctime>

#include "base/path.h"
#include "base/text.h"
#include "network/gateway/packages/index_slot.h"
#include "protocol/gzip.h"
#include "protocol/package_index.h"
#include "protocol/package_paths.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxIndexBytes = std::size_t{128} << 20;
constexpr std::size_t kMaxKnownDates = 100'000;
constexpr std::string_view kPythonJsonType = "application/vnd.pypi.simple.v1+json";
constexpr int kFound = 200;

// From the lists seen so far, so that most downloads need no question to the registry.
class KnownDates {
 public:
  static void add(std::string_view prefix, const protocol::AgedIndex& index) {
    if (dates().size() > kMaxKnownDates) dates().clear();
    for (const auto& [key, time] : index.published) dates()[std::string(prefix) + key] = time;
  }

  static std::optional<protocol::UnixSeconds> find(const std::string& key) {
    const auto found = dates().find(key);
    return found == dates().end() ? std::nullopt : std::optional(found->second);
  }

 private:
  static std::map<std::string, protocol::UnixSeconds>& dates() {
    static std::map<std::string, protocol::UnixSeconds> the_dates;
    return the_dates;
  }
};

[[noreturn]] void refuse_for_age(std::string_view why) {
  throw Refusal(Refusal::Cause::Policy, fmt::format("packages.min_age is set, and {}", why));
}

protocol::HttpHead question_for(std::string_view method, std::string_view path,
                                const protocol::HttpHead& asked) {
  protocol::HttpHead request = own_request(method, path, asked);
  if (const std::string* login = asked.find("authorization")) request.set("authorization", *login);
  return request;
}

// Empty unless the registry has it.
Task<std::string> fetch_index(FilteredServer& server, protocol::HttpHead request,
                              std::string_view type) {
  request.set("accept", type);
  request.set("accept-encoding", "gzip");
  WholeResponse response = co_await server.ask(std::move(request), {}, kMaxIndexBytes);
  if (response.head.status != kFound) co_return std::string();
  const std::string* coding = response.head.find("content-encoding");
  if (coding == nullptr || lowercase(*coding) != "gzip") co_return std::move(response.body);
  co_return std::string(protocol::GzipReader(kMaxIndexBytes).read(response.body));
}

// A list that cannot be read goes on as it is: its downloads are still judged.
std::optional<OwnAnswer> answer_with(std::optional<protocol::AgedIndex> index,
                                     std::string_view type, std::shared_ptr<void> slot) {
  if (!index) return std::nullopt;
  if (index->kept == 0 && index->hidden > 0) refuse_for_age("this package has no older version");
  OwnAnswer answer{kFound, std::string(type), std::move(index->text)};
  if (index->hidden > 0) {
    answer.refusal = fmt::format("packages.min_age hid the newest {} of {}", index->hidden,
                                 index->hidden + index->kept);
  }
  answer.lease = std::move(slot);
  return answer;
}

class AgeFilter final : public RequestFilter {
 public:
  AgeFilter(std::string host, std::chrono::seconds min_age)
      : host_(std::move(host)), min_age_(min_age) {}

  Task<std::optional<OwnAnswer>> judge(FilteredRequest& request, FilteredServer& server) override {
    if (!request.rule || request.head.method == "HEAD") co_return std::nullopt;
    const std::optional<std::string> path = protocol::plain_package_path(request.target.path);
    if (!path) refuse_for_age("this path could be read in several ways");
    const bool is_get = request.head.method == "GET";
    if (host_ == protocol::kPypiFileHost) {
      co_await check_python_file(*path, request, server);
    } else if (host_ == protocol::kPypiIndexHost) {
      const bool is_list = path->starts_with("/simple/") && split(*path, '/').size() == 2;
      if (is_get && is_list) co_return co_await list_python_files(request, server);
    } else if (const std::optional<std::string> name = protocol::npm_package_at(*path)) {
      if (is_get) co_return co_await list_npm_versions(*name, request.head, server);
    } else if (path->ends_with(".tgz") ||
               (is_get && path->find("/-/") != std::string::npos && !path->starts_with("/-/"))) {
      // By any method, as a file server may take another for GET.
      co_await check_npm_tarball(*path, request.head, server);
    }
    co_return std::nullopt;
  }

 private:
  [[nodiscard]] protocol::UnixSeconds cutoff() const {
    return std::time(nullptr) - min_age_.count();
  }

  void check_date(const std::optional<protocol::UnixSeconds>& published) const {
    if (!published) refuse_for_age("the registry does not say when this version was published");
    if (*published <= cutoff()) return;
    const protocol::UnixSeconds hours =
        std::max<protocol::UnixSeconds>(0, std::time(nullptr) - *published) / 3600;
    refuse_for_age(fmt::format("this version is only {} hours old", hours));
  }

  // Only the full list has dates, and every client can read it in place of the short one.
  Task<std::optional<protocol::AgedIndex>> read_npm_index(std::string name,
                                                          const protocol::HttpHead& asked,
                                                          FilteredServer& server) const {
    std::string path = "/" + name;
    if (const std::size_t at = path.find('/', 1); at != std::string::npos)
      path.replace(at, 1, "%2f");
    protocol::HttpHead question = question_for("GET", path, asked);
    const std::string text = co_await fetch_index(server, std::move(question), "application/json");
    std::optional<protocol::AgedIndex> index = protocol::age_npm_index(text, cutoff());
    if (index) KnownDates::add(name + " ", *index);
    co_return index;
  }

  Task<std::optional<OwnAnswer>> list_npm_versions(std::string name,
                                                   const protocol::HttpHead& asked,
                                                   FilteredServer& server) const {
    std::shared_ptr<void> slot = co_await take_index_slot();
    std::optional<protocol::AgedIndex> index = co_await read_npm_index(name, asked, server);
    co_return answer_with(std::move(index), "application/json", std::move(slot));
  }

  Task<> check_npm_tarball(std::string path, const protocol::HttpHead& asked,
                           FilteredServer& server) const {
    const std::optional<protocol::PackageVersion> tarball = protocol::npm_tarball_at(path);
    if (!tarball) refuse_for_age("this path names no version");
    const std::string key = tarball->name + " " + tarball->version;
    if (!KnownDates::find(key)) {
      const std::shared_ptr<void> slot = co_await take_index_slot();
      co_await read_npm_index(tarball->name, asked, server);
    }
    check_date(KnownDates::find(key));
  }

  Task<std::optional<OwnAnswer>> list_python_files(const FilteredRequest& request,
                                                   FilteredServer& server) const {
    std::shared_ptr<void> slot = co_await take_index_slot();
    protocol::HttpHead question = question_for("GET", request.target.path, request.head);
    const std::string text = co_await fetch_index(server, std::move(question), kPythonJsonType);
    const std::string* accepted = request.head.find("accept");
    const bool reads_json =
        accepted != nullptr && accepted->find(kPythonJsonType) != std::string::npos;
    std::optional<protocol::AgedIndex> index = protocol::age_python_index(
        text, cutoff(),
        reads_json ? protocol::PythonIndexForm::Json : protocol::PythonIndexForm::Html);
    if (index) KnownDates::add("/", *index);
    co_return answer_with(std::move(index), reads_json ? kPythonJsonType : "text/html",
                          std::move(slot));
  }

  // A lock file leads here with no list. PyPI never uses a file's name twice.
  Task<> check_python_file(std::string path, const FilteredRequest& request,
                           FilteredServer& server) const {
    std::string_view file = name_of(path);
    if (file.ends_with(".metadata")) file = file.substr(0, file.rfind('.'));
    std::optional<protocol::UnixSeconds> published = KnownDates::find(fmt::format("/{}", file));
    if (!published) {
      protocol::HttpHead question = question_for("HEAD", request.target.path, request.head);
      const WholeResponse response = co_await server.ask(std::move(question), {}, 1);
      const std::string* modified = response.head.find("last-modified");
      if (response.head.status == kFound && modified != nullptr) {
        published = protocol::parse_http_time(*modified);
      }
    }
    check_date(published);
  }

  std::string host_;
  std::chrono::seconds min_age_;
};

}  // namespace

std::unique_ptr<RequestFilter> make_age_filter(std::string host, std::chrono::seconds min_age) {
  return std::make_unique<AgeFilter>(std::move(host), min_age);
}

}  // namespace corral::network
