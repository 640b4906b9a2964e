#pragma once

// What `corral cp` and `corral serve` do to files. It is done by a session, so it has the sandbox's
// rights and no more, and any link leads only to what the sandbox can reach.
//
//   read PATH           the content, to standard output
//   write PATH [MODE]   from standard input; it makes the folders on the way
//   stat PATH           a line of JSON
//   list PATH           one for each entry
//   mkdir PATH          with the folders on the way
//   remove PATH         with all under it
//   pack PATH           as a tree stream, to standard output
//   unpack PATH NAME    from standard input: into PATH as NAME if it is a folder, and else as PATH

#include <string>
#include <vector>

namespace corral::sandbox {

// Returns 0 or an errno, and then the reason is on standard error.
int run_file_operation(const std::vector<std::string>& words);

}  // namespace corral::sandbox
