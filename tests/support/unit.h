/* What every unit test includes. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Stops the test. Unlike cmocka's own, the analyzer knows that it does not return. */
_Noreturn void unit_fail(const char *file, int line, const char *message);

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct error *unexpected_ = (call);                                                        \
        if (unexpected_)                                                                           \
            unit_fail(__FILE__, __LINE__, unexpected_->message);                                   \
    } while (0)

/* For what the rest of the test depends on. */
#define require(condition) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, #condition))

/* Asserts that there is an error whose message holds TEXT, and destroys it. */
#define assert_error(call, text) unit_check_error(__FILE__, __LINE__, call, text)
void unit_check_error(const char *file, int line, struct error *error, const char *text);

/* The next number below BOUND from a seeded generator, for property tests. */
uint64_t random_below(uint64_t *seed, uint64_t bound);
