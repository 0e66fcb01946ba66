/* Finds, makes and locks the spool's folder. It belongs to this user, and no other can look in. */
#pragma once

#include "base/error.h"

/* Gives a descriptor that holds the lock. IS_OWN tells the names of a spool's files. */
must_check struct error *spool_folder_open(const char *path, bool (*is_own)(const char *name),
                                           int *result);

/*
 * The same for a folder among the user's state, whose path is given for the caller to free. Each
 * DESTINATION has its own, and so has each further agent that runs at the same time.
 */
must_check struct error *spool_folder_open_default(uint64_t destination,
                                                   bool (*is_own)(const char *name), char **path,
                                                   int *result);
