#pragma once

#include "cli/options.h"

namespace corral::cli {

// Gets the words around its own name. Returns corral's exit status, or throws an Error for 125.
using CommandMain = int(const Words& words);

CommandMain run_main;
CommandMain shell_main;
CommandMain acp_main;
CommandMain explain_main;
CommandMain doctor_main;
CommandMain export_main;
CommandMain allow_main;
CommandMain attach_main;
CommandMain apply_main;
CommandMain clean_main;
CommandMain cp_main;
CommandMain create_main;
CommandMain serve_main;
CommandMain snapshot_main;
CommandMain diff_main;
CommandMain discard_main;
CommandMain undo_main;
CommandMain exec_main;
CommandMain init_main;
CommandMain learn_main;
CommandMain ps_main;
CommandMain stop_main;
CommandMain log_main;
CommandMain scan_main;
CommandMain trust_main;
CommandMain verify_main;

}  // namespace corral::cli
