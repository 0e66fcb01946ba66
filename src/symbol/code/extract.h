/* Copies one function out of its file, with the names of all that it calls. */
#pragma once

#include "model/profile.h"
#include "symbol/code_file.h"

/*
 * The function that holds an ELF address in FILE, which is loaded and is MODULE's. *RESULT stays
 * NULL if nothing tells where the function ends, if it is too long, or if FILE has no code there.
 */
must_check struct error *function_code_extract(struct code_file *file, const struct module *module,
                                               uint64_t address, struct function_code **result);
