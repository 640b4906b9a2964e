#pragma once

#include "base/channel.h"
#include "base/error.h"
#include "record/store.h"

namespace corral::run {

// Throws unless the exchange with the run's supervisor is done.
inline void check_answered(const record::StoredRun& run, Channel::Status status) {
  if (status == Channel::Status::Failed) throw_errno("speak with run", run.id());
  if (status == Channel::Status::Closed) {
    throw Error("run " + run.id() + " hung up before it had answered",
                {{"see its record", "corral log " + run.id()}});
  }
  if (status == Channel::Status::WouldBlock) {
    throw Error("run " + run.id() + " did not answer",
                {{"if it is suspended", "resume it with fg, and try again"}});
  }
}

}  // namespace corral::run
