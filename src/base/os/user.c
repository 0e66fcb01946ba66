#include "base/os/user.h"

#include "base/number.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
    const char *text = getenv(name);
    if (!text)
        return false;
    cleanup(error_destroy_pointer) struct error *error = parse_unsigned(text, 0, INT32_MAX, id);
    return !error;
}

struct identity identity_of_invoker(void)
{
    uint64_t uid = 0, gid = 0;
    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &uid) ||
        !id_from_environment("SUDO_GID", &gid) || uid == 0)
        return (struct identity){0};
    return (struct identity){true, (uid_t)uid, (gid_t)gid};
}
