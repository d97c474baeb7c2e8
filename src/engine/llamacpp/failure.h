// Saying what became of a llama-server.
#pragma once

#include "base/error.h"
#include "base/span.h"

// The starts of the variables that would change what a llama-server does.
#define PT_LLAMACPP_VARIABLES "LLAMA_", "AIP_"

// For one that ended with `status`, as in pt_process_result. Always false.
bool pt_llamacpp_ended(int status, pt_span log, pt_error *error);

// For one that gave no sign of progress. Always false.
bool pt_llamacpp_hung(double seconds, pt_span log, pt_error *error);
