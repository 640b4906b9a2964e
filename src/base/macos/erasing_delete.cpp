// corral and its worker read files that hold secrets. Memory is erased as it is freed, so that none
// stays behind in the heap.

#include <malloc/malloc.h>

#include <cstdlib>
#include <cstring>
#include <new>

// NOLINTNEXTLINE(misc-new-delete-overloads): the library's operator new calls malloc
void operator delete(void* block) noexcept {
  // macOS has no explicit_bzero. Called so, the compiler cannot leave the writing out.
  static void* (*const volatile kFill)(void*, int, std::size_t) = std::memset;
  if (block != nullptr) kFill(block, 0, malloc_size(block));
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
  operator delete(block);
}
