/* Finding the files that hold an object's symbols and debug information. */
#pragma once

#include "object/object.h"

/* Where `perf record` keeps a copy of each file that it sampled: a string to free, or NULL. */
char *perf_cache_folder(void);

/*
 * A separate file with OBJECT's DWARF or, failing that, its symbol table; or NULL. It is known by
 * its build id, else by the checksum in OBJECT's debug link. Of PLACES, only the path, the places
 * to look in and `reporter` count.
 */
struct object *object_find_debug_file(const struct object *object,
                                      const struct object_request *places);

/* The file that dwz moved part of DEBUG's DWARF to, or NULL. */
struct object *object_find_supplement(const struct object *debug,
                                      const struct object_request *places);
/* The build id of that file, of up to 32 bytes; gives its length, or 0. Accepts NULL. */
size_t object_supplement_id(const struct object *debug, uint8_t *id);

/* Whether a file is the wanted one. It is closed afterwards. */
typedef bool object_acceptor(const struct object *candidate, void *context);

/* These offer ACCEPT the files that may hold DEBUG's split DWARF, until it takes one. */

/* A .dwp file, which is named after the program or its debug file. */
bool object_find_package(const struct object *debug, const struct object_request *places,
                         object_acceptor *accept, void *context);
/* A .dwo file, which the compiler wrote as NAME in FOLDER. FOLDER may be NULL. */
bool object_find_split_file(const struct object *debug, const struct object_request *places,
                            const char *folder, const char *name, object_acceptor *accept,
                            void *context);
