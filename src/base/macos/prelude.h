// Included before every source on macOS: POSIX names that Apple spells otherwise, or declares in
// another header. With it, portable files need no #ifdef.
#pragma once

#include <sys/random.h>  // getentropy
#include <sys/stat.h>

// NOLINTBEGIN(readability-identifier-naming)
#define st_atim st_atimespec
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
// NOLINTEND(readability-identifier-naming)

extern "C" char** environ;
