/* What a file's mode and access control list allow a user other than the one wick runs as. */
#pragma once

#include "base/cursor.h"

#include <sys/stat.h>

/* PERMISSION is S_IROTH or S_IXOTH. HANDLE may be an O_PATH descriptor. In doubt, this is false. */
bool user_may(uid_t user, mode_t permission, int handle, const struct stat *status);
/* The same for one who is not the owner, by the bytes of a file's system.posix_acl_access. */
bool access_list_allows(struct cursor list, uid_t user, mode_t permission,
                        const struct stat *status);
