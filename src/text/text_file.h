// Prompts and other prose, as users save them.
#pragma once

#include "base/error.h"

// Reads UTF-8 text and refuses anything else. It is tidied by pt_tidy_text, and
// the newline that ends the last line is dropped, as llama.cpp's -f does. Free the result.
char *pt_read_text_file(const char *path, size_t *size, pt_error *error);
