/* Users other than the one that wick runs as. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whom wick acts for: under sudo, commands run as this user and new files belong to them. */
struct identity {
    bool differs; /* false: the process's own user, and the rest is unused */
    uid_t uid;
    gid_t gid;
};

/* The user that sudo was called by, if wick runs as root under it. */
struct identity identity_of_invoker(void);

/* Several users, or one who is not known: owns nothing, and is in no group. */
#define ANY_USER ((uid_t)-1)

/* Who had a say in a file. Root, which is 0, is trusted, and so stands for nobody. */
static inline uid_t either_user(uid_t first, uid_t second)
{
    return !first || first == second ? second : second ? ANY_USER : first;
}
