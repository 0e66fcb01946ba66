/* How code that never prints tells its caller what is going on. Any member may be NULL. */
#pragma once

#include "base/util.h"

/* One audience's words for the remedy of an enum cause (base/cause.h), or NULL for the plain ones.
 */
typedef const char *wording_function(unsigned cause);

struct reporter {
    /* One line that the user should read. It may hold untrusted bytes. */
    void (*notice)(void *context, const char *message);
    /* Called often, so it must be cheap. TOTAL is 0 when unknown; WHAT is NULL when work ends. */
    void (*progress)(void *context, const char *what, uint64_t done, uint64_t total);
    void *context;
    wording_function *wording;
};

/* Both accept a NULL reporter. */
void reporter_notice(const struct reporter *reporter, const char *format, ...) printf_like(2, 3);
void reporter_progress(const struct reporter *reporter, const char *what, uint64_t done,
                       uint64_t total);
