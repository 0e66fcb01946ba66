/* Whole trees of files. Links are never followed. */
#pragma once

#include "base/error.h"

/* Makes PATH and its missing parents, private to the user. */
must_check struct error *folder_create(const char *path);
/* Removes PATH and all below it, read-only folders too. A missing one is no error. */
must_check struct error *folder_remove(const char *path);
/* The bytes on disk of PATH and all below it. */
uint64_t folder_size(const char *path);
/* Replaces the file FOLDER/NAME. */
must_check struct error *folder_write(const char *folder, const char *name, const char *text);
