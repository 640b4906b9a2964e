#include "sandbox/linux/launch_description.h"

#include <fcntl.h>

#include <array>
#include <cstring>
#include <type_traits>

#include "base/bytes.h"
#include "base/error.h"
#include "sandbox/linux/descriptors.h"

namespace corral::sandbox {
namespace {

// The members of each type, in the order in which they travel. A structured binding names them all,
// so a new member that is left out here does not compile.

void members(auto& code, policy::Origin& value) {
  auto& [layer, source, line, rank] = value;
  code(layer, source, line, rank);
}

template <typename Value>
void members(auto& code, policy::Setting<Value>& setting) {
  auto& [value, origin] = setting;
  code(value, origin);
}

void members(auto& code, host::Locations& value) {
  auto& [current, home, named_home, project, config, state, project_state, program, gateway,
         doubted] = value;
  code(current, home, named_home, project, config, state, project_state, program, gateway, doubted);
}

void members(auto& code, plan::Identity& value) {
  auto& [mode, uid, gid, name] = value;
  code(mode, uid, gid, name);
}

void members(auto& code, plan::Mount& value) {
  auto& [kind, path, shape, writable, source, map_owner] = value;
  code(kind, path, shape, writable, source, map_owner);
}

void members(auto& code, plan::NamedGrants& value) {
  auto& [all, read_only] = value;
  code(all, read_only);
}

void members(auto& code, plan::HomeFiles& value) {
  auto& [fresh, first, carried, outdated] = value;
  code(fresh, first, carried, outdated);
}

void members(auto& code, plan::StagedFolder& value) {
  auto& [name, path, guarded, overlay] = value;
  code(name, path, guarded, overlay);
}

void members(auto& code, plan::SudoSpec& value) {
  auto& [installs, shared_folder, installs_folder, own_files] = value;
  code(installs, shared_folder, installs_folder, own_files);
}

void members(auto& code, plan::GvisorSpec& value) {
  auto& [runsc, helper] = value;
  code(runsc, helper);
}

void members(auto& code, host::SubordinateIds& value) {
  auto& [first_user, first_group, map_users, map_groups] = value;
  code(first_user, first_group, map_users, map_groups);
}

void members(auto& code, plan::EngineSpec& value) {
  auto& [ids, podman, crun, stores, fate] = value;
  code(ids, podman, crun, stores, fate);
}

void members(auto& code, EngineStores& value) {
  auto& [own, borrowed] = value;
  code(own, borrowed);
}

void members(auto& code, policy::Resources& value) {
  auto& [cpu, cpus, memory, max_fds, max_pids, disk, disk_reserve, timeout] = value;
  code(cpu, cpus, memory, max_fds, max_pids, disk, disk_reserve, timeout);
}

void members(auto& code, host::CgroupOffer& value) {
  auto& [kind, path] = value;
  code(kind, path);
}

void members(auto& code, plan::Limits& value) {
  auto& [resources, bytes, files, inherited_max_fds, counts_processes, cgroup] = value;
  code(resources, bytes, files, inherited_max_fds, counts_processes, cgroup);
}

void members(auto& code, plan::CommandSpec& value) {
  auto& [words, environment, search_path, start_folder] = value;
  code(words, environment, search_path, start_folder);
}

void members(auto& code, plan::LaunchSpec& value) {
  auto& [locations, identity, locks, mounts, named_grants, home_files, staged, sudo, gvisor, engine,
         image, seatbelt, limits, command, trace, leads_out, covers_new_files] = value;
  code(locations, identity, locks, mounts, named_grants, home_files, staged, sudo, gvisor, engine,
       image, limits, command, trace, leads_out, covers_new_files);
}

void members(auto& code, CommandStreams& value) {
  auto& [streams, terminal, exec_requests, has_no_command, guard, named] = value;
  code(streams, terminal, exec_requests, has_no_command, guard, named);
}

void members(auto& code, InitLink& value) {
  auto& [setup, control] = value;
  code(setup, control);
}

void members(auto& code, WritablePlace& value) {
  auto& [inside, on_host] = value;
  code(inside, on_host);
}

void members(auto& code, CgroupFiles& value) {
  auto& [leaf, processes, memory_events, pids_events, cpu_stat, holds_swap, born_inside] = value;
  code(leaf, processes, memory_events, pids_events, cpu_stat, holds_swap, born_inside);
}

void members(auto& code, LimitSetup& value) {
  auto& [limits, locations, largest_allocation, cgroup, has_engine] = value;
  code(limits, locations, largest_allocation, cgroup, has_engine);
}

void members(auto& code, SystemTrees& value) {
  auto& [lower, changes, opened] = value;
  code(lower, changes, opened);
}

void members(auto& code, LaunchDescription& value) {
  auto& [spec, streams, supervisor, sources, limits, late_covers, system_trees, engine_stores] =
      value;
  code(spec, streams, supervisor, sources, limits, late_covers, system_trees, engine_stores);
}

void members(auto& code, plan::GrantSpec::Site& value) {
  auto& [mount, around] = value;
  code(mount, around);
}

void members(auto& code, plan::GrantSpec& value) {
  auto& [path, writable, tree, sites, spare_at, spare, kept, frozen] = value;
  code(path, writable, tree, sites, spare_at, spare, kept, frozen);
}

void members(auto& code, GrantDescription& value) {
  auto& [spec, places] = value;
  code(spec, places);
}

class Encoder {
 public:
  void operator()(auto&... values) { (put(values), ...); }

  explicit Encoder(int file) : file_(file) {}

  std::vector<int> finish() {
    flush({});
    return std::move(descriptors_);
  }

 private:
  // Bundles of certificates make up most of the bytes, and are written from where they lie.
  void put(const std::string& text) {
    constexpr std::size_t kLongText = 16 << 10;
    writer_.number(text.size(), 4);
    if (text.size() >= kLongText) return flush(text);
    writer_.raw(text);
  }

  void flush(std::string_view more) {
    if (!write_all(file_, std::exchange(writer_, {}).bytes()) || !write_all(file_, more)) {
      throw_errno("describe the launch");
    }
  }

  void put(std::string& text) { put(std::as_const(text)); }
  void put(Fd& file) { put_descriptor(file.get()); }
  void put(Channel& channel) { put_descriptor(channel.fd()); }

  template <typename Value>
  void put(Value& value) {
    if constexpr (requires { value.has_value(); }) {
      writer_.number<std::uint8_t>(value.has_value());
      if (value) put(*value);
    } else if constexpr (std::is_trivially_copyable_v<Value>) {
      writer_.raw({reinterpret_cast<const char*>(&value), sizeof value});
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (std::ranges::range<Value>) {
      writer_.number(value.size(), 4);
      for (auto& item : value) put(item);
    } else {
      members(*this, value);
    }
  }

  void put_descriptor(int number) {
    int flags = number < 0 ? 0 : check(fcntl(number, F_GETFD), "hand a descriptor to init");
    if (number >= 0) descriptors_.push_back(number);
    (*this)(number, flags);
  }

  int file_;
  ByteWriter writer_;
  std::vector<int> descriptors_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : reader_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }

  [[nodiscard]] bool is_whole() const { return reader_.ok() && reader_.rest().empty(); }
  [[nodiscard]] const std::vector<int>& descriptors() const { return descriptors_; }

 private:
  void get(std::string& text) { text = reader_.sized(); }
  void get(Channel& channel) { channel = Channel(next<Fd>()); }

  void get(Fd& file) {
    const int number = next<int>();
    const int flags = next<int>();
    if (number < 0 || !reader_.ok()) return;
    check(fcntl(number, F_SETFD, flags), "take a descriptor from the supervisor");
    file.reset(number);
    descriptors_.push_back(number);
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (requires { value.has_value(); }) {
      if (reader_.number<std::uint8_t>() != 0) value = next<typename Value::value_type>();
    } else if constexpr (std::is_trivially_copyable_v<Value>) {
      const std::string_view bytes = reader_.take(sizeof value);
      if (reader_.ok()) std::memcpy(&value, bytes.data(), sizeof value);
    } else if constexpr (std::ranges::range<Value>) {
      const auto count = reader_.number<std::uint32_t>();
      for (std::uint32_t index = 0; index < count && reader_.ok(); ++index) get_item(value, index);
    } else {
      members(*this, value);
    }
  }

  template <typename Items>
  void get_item(Items& items, std::size_t index) {
    if constexpr (requires { typename Items::mapped_type; }) {
      get(items[next<std::string>()]);
    } else if constexpr (requires { items.clear(); }) {
      items.insert(items.end(), next<typename Items::value_type>());
    } else {
      get(items.at(index));
    }
  }

  template <typename Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

  ByteReader reader_;
  std::vector<int> descriptors_;
};

}  // namespace

std::vector<int> encode_launch(LaunchDescription& description, int file) {
  Encoder encode(file);
  encode(description);
  return encode.finish();
}

void decode_launch(std::string_view bytes, LaunchDescription& description) {
  Decoder decode(bytes);
  decode(description);
  if (!decode.is_whole()) {
    throw Error("corral-init is not of the same build as corral",
                {{"install corral again", "cmake --install build"}});
  }
  close_all_but(decode.descriptors());  // the user's shell may have left some open
}

void encode_grant(GrantDescription& description, int file) {
  Encoder encode(file);
  encode(description);
  encode.finish();
}

GrantDescription decode_grant(std::string_view bytes) {
  GrantDescription description;
  Decoder decode(bytes);
  decode(description);
  if (!decode.is_whole()) throw Error("init cannot read the grant");
  return description;
}

}  // namespace corral::sandbox
