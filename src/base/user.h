/* Who had a say in a file. Root, which is 0, is trusted, and so stands for nobody. */
#pragma once

#include <sys/types.h>

/* Several users, or one who is not known: owns nothing, and is in no group. */
#define ANY_USER ((uid_t)-1)

static inline uid_t either_user(uid_t first, uid_t second)
{
    return !first || first == second ? second : second ? ANY_USER : first;
}
