// corral and its worker read files that hold secrets. Memory is erased as it is freed, so that none
// stays behind in the heap.

#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <new>

// NOLINTNEXTLINE(misc-new-delete-overloads): the library's operator new calls malloc
void operator delete(void* block) noexcept {
  if (block != nullptr) explicit_bzero(block, malloc_usable_size(block));
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
  operator delete(block);
}
