/* What a login would give a user, read from /etc alone: a static binary can't load NSS modules. */
#pragma once

#include "base/error.h"
#include "base/os/user.h"
#include "base/vector.h"

struct login {
    VECTOR(gid_t) groups;
    char *variables[3]; /* HOME, USER and LOGNAME; NULL for a user who is not listed */
};

must_check struct error *login_init(struct login *login, const struct identity *user);
void login_deinit(struct login *login);
