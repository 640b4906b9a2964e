#pragma once

#include "base/fd.h"

namespace corral {

// Owns a new descriptor and sets the flags that Linux takes when one is made. Until then a fork on
// another thread inherits it, so each of corral's children closes what it does not know. Empty,
// with errno, if `number` is negative.
Fd adopt_descriptor(int number, bool nonblocking = false);

}  // namespace corral
