/*
 * Whether the library can be preloaded into a program without changing what that does. wick asks
 * this of the command, and the library of each program that is started from there.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Working memory, which is too large for the stack of a small thread. */
struct inspection {
    _Alignas(8) char bytes[32 << 10];
    char path[4096];
};

/*
 * False for a program that is static, for another machine, privileged, built with a sanitizer or
 * unreadable. A script is judged by its interpreter. FOLDER and PATH are as for openat.
 */
bool is_loadable(int folder, const char *path, struct inspection *room);

/* Whether TEXT, a list of symbols or of libraries, shows that a sanitizer is in use. */
bool names_sanitizer(const char *text, size_t length);
