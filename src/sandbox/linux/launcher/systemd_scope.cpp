#include "sandbox/linux/launcher/systemd_scope.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "base/error.h"
#include "base/files.h"
#include "host/kernel_tables.h"

namespace corral::sandbox {
namespace {

constexpr unsigned kManagerPatienceSeconds = 5;

// From <systemd/sd-bus.h>, whose ABI is stable. Building corral needs neither it nor the library.
struct Bus;
struct BusMessage;
struct BusError {
  const char* name = nullptr;
  const char* message = nullptr;
  int owned = 0;
};

// It is only used in a process that ends at once, so it frees nothing.
class Manager {
 public:
  explicit Manager(const std::string& socket) : library_(dlopen("libsystemd.so.0", RTLD_NOW)) {
    if (library_ == nullptr) throw Error("libsystemd.so.0 is not installed");
    require(find<int(Bus**)>("sd_bus_new")(&bus_));
    const std::string address = "unix:path=" + socket;
    require(find<int(Bus*, const char*)>("sd_bus_set_address")(bus_, address.c_str()));
    require(find<int(Bus*)>("sd_bus_start")(bus_));
  }

  void start_scope(const std::string& unit, pid_t process) {
    using CallMethod = int(Bus*, const char*, const char*, const char*, const char*, BusError*,
                           BusMessage**, const char*, ...);
    BusError error;
    const int result = find<CallMethod>("sd_bus_call_method")(
        bus_, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", "StartTransientUnit", &error, nullptr,
        "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 5,      //
        "Description", "s", "corral sandbox",             //
        "PIDs", "au", 1, static_cast<unsigned>(process),  //
        "Delegate", "b", 1,                               //
        "TasksMax", "t", UINT64_MAX,                      //
        "CollectMode", "s", "inactive-or-failed", 0);
    if (error.message != nullptr) throw Error(std::string("systemd answered: ") + error.message);
    require(result);
  }

  // On its private socket the manager sends every signal unasked.
  void await_start(const std::string& unit) {
    const auto process = find<int(Bus*, BusMessage**)>("sd_bus_process");
    const auto wait = find<int(Bus*, std::uint64_t)>("sd_bus_wait");
    const auto is_signal =
        find<int(BusMessage*, const char*, const char*)>("sd_bus_message_is_signal");
    const auto read = find<int(BusMessage*, const char*, ...)>("sd_bus_message_read");
    for (;;) {
      BusMessage* message = nullptr;
      if (require(process(bus_, &message)) == 0) require(wait(bus_, UINT64_MAX));
      if (message == nullptr || is_signal(message, nullptr, "JobRemoved") <= 0) continue;
      const char* name = nullptr;
      const char* result = nullptr;
      require(read(message, "uoss", nullptr, nullptr, &name, &result));
      if (name != unit) continue;
      if (std::string_view(result) == "done") return;
      throw Error("systemd could not start " + unit);
    }
  }

 private:
  template <typename Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) throw Error(std::string("libsystemd.so.0 lacks ") + name);
    return reinterpret_cast<Function*>(address);
  }

  static int require(int result) {
    if (result < 0) throw SystemError("talk to systemd", -result);
    return result;
  }

  void* library_;
  Bus* bus_ = nullptr;
};

[[noreturn]] void ask_manager(const std::string& socket, const std::string& unit, int complaints) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGALRM, SIG_DFL);
  alarm(kManagerPatienceSeconds);
  try {
    Manager manager(socket);
    manager.start_scope(unit, getppid());
    manager.await_start(unit);
  } catch (const std::exception& error) {
    write_all(complaints, error.what());
  }
  _exit(0);
}

}  // namespace

std::string enter_systemd_scope(const std::string& socket, const std::string& name) {
  const std::string unit = name + ".scope";
  // A child asks, so that the library and all it loads stay out of the supervisor and init.
  Pipe complaints = make_pipe();
  const pid_t child = check(fork(), "start a process");
  if (child == 0) ask_manager(socket, unit, complaints.writer.get());
  complaints.writer.reset();
  const std::string complaint = read_all(complaints.reader.get(), 4096).value_or("");
  waitpid(child, nullptr, 0);
  if (!complaint.empty()) throw Error(complaint);
  if (const std::string own = host::own_cgroup(); own.ends_with("/" + unit))
    return "/sys/fs/cgroup" + own;
  throw Error("systemd did not answer in time");
}

}  // namespace corral::sandbox
