#include "base/os/login.h"

#include "base/buffer.h"

#include <grp.h>
#include <pwd.h>

enum { ENTRY_SIZE = 1 << 20 };

static struct error *add_groups(struct login *login, const char *user, char *storage)
{
    cleanup_fclose FILE *file = fopen("/etc/group", "re");
    struct group entry, *found;
    while (file && fgetgrent_r(file, &entry, storage, ENTRY_SIZE, &found) == 0)
        for (char **member = entry.gr_mem; *member; member++)
            if (string_equal(*member, user) && entry.gr_gid != login->groups.items[0])
                TRY_ALLOC(vector_push(&login->groups, entry.gr_gid));
    return NULL;
}

static struct error *make_variables(struct login *login, const struct passwd *user)
{
    TRY_ALLOC(login->variables[0] = string_printf("HOME=%s", user->pw_dir));
    TRY_ALLOC(login->variables[1] = string_printf("USER=%s", user->pw_name));
    TRY_ALLOC(login->variables[2] = string_printf("LOGNAME=%s", user->pw_name));
    return NULL;
}

struct error *login_init(struct login *login, const struct identity *user)
{
    cleanup_free char *storage = malloc(ENTRY_SIZE);
    TRY_ALLOC(storage && vector_push(&login->groups, user->gid));
    cleanup_fclose FILE *file = fopen("/etc/passwd", "re");
    struct passwd entry, *found;
    while (file && fgetpwent_r(file, &entry, storage, ENTRY_SIZE, &found) == 0) {
        if (entry.pw_uid == user->uid) {
            if (entry.pw_gid != user->gid)
                TRY_ALLOC(vector_push(&login->groups, entry.pw_gid));
            TRY(make_variables(login, &entry));
            return add_groups(login, strchr(login->variables[1], '=') + 1, storage);
        }
    }
    return NULL;
}

void login_deinit(struct login *login)
{
    vector_deinit(&login->groups);
    for (size_t i = 0; i < ARRAY_SIZE(login->variables); i++)
        free(login->variables[i]);
}
