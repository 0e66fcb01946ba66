/* libwick returns its errors. These small programs simply stop at the first. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick.h>

static inline void check(wick_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "error: %s\n", wick_error_message(error));
    wick_error_destroy(error);
    exit(1);
}

/* Declares one of libwick's structs, zeroed and with its size, in a way that C and C++ share. */
#define SIZED(type, name)                                                                          \
    struct type name;                                                                              \
    memset(&(name), 0, sizeof(name));                                                              \
    (name).size = sizeof(name)

/* Whoever shows a profile should also show why it may mislead. */
static inline void print_problems(const wick_profile *profile)
{
    SIZED(wick_problem, problem);
    for (size_t i = 0; i < wick_profile_problem_count(profile); i++) {
        check(wick_profile_problem(profile, i, &problem));
        fprintf(stderr, "warning: %s; %s\n", problem.what, problem.fix);
    }
}
