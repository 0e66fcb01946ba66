#include "object/permission.h"

#include "base/os/file.h"
#include "base/os/login.h"
#include "base/os/user.h"

#include <errno.h>
#include <linux/posix_acl.h>
#include <sys/xattr.h>

enum { LIST_BYTES = 4096, LIST_VERSION_BYTES = 4, GROUP_SHIFT = 3 };

/* A file's group proves nothing about its owner: a set-group-id folder gives it to anybody's. */
static bool is_member(uid_t user, gid_t group)
{
    cleanup(login_deinit) struct login login = {0};
    error_destroy(login_init(&login, &(struct identity){true, user, (gid_t)-1}));
    vector_for_each (own, &login.groups)
        if (*own == group)
            return true;
    return false;
}

/* Whoever ANY_USER is, no entry may shut them out. */
static bool list_allows_all(struct cursor list, mode_t permission)
{
    cursor_skip(&list, LIST_VERSION_BYTES);
    while (cursor_left(&list)) {
        uint16_t tag = cursor_u16(&list), bits = cursor_u16(&list);
        cursor_u32(&list);
        if (tag != ACL_USER_OBJ && !(bits & permission))
            return false;
    }
    return true;
}

/* As acl(5) has it. With a list, the mode's bits for the group are its mask. */
bool access_list_allows(struct cursor list, uid_t user, mode_t permission,
                        const struct stat *status)
{
    mode_t masked = permission & status->st_mode >> GROUP_SHIFT;
    bool in_group = false, granted = false;
    cursor_skip(&list, LIST_VERSION_BYTES);
    while (cursor_left(&list)) {
        uint16_t tag = cursor_u16(&list), bits = cursor_u16(&list);
        uint32_t id = cursor_u32(&list);
        if (tag == ACL_USER && id == user)
            return bits & masked;
        if ((tag == ACL_GROUP_OBJ || tag == ACL_GROUP) &&
            is_member(user, tag == ACL_GROUP ? id : status->st_gid)) {
            in_group = true;
            granted |= (bits & masked) != 0;
        }
    }
    return in_group ? granted : (status->st_mode & permission) != 0;
}

bool user_may(uid_t user, mode_t permission, int handle, const struct stat *status)
{
    /* An owner can grant itself anything. */
    if (status->st_uid == user)
        return true;
    uint8_t list[LIST_BYTES];
    ssize_t size =
        getxattr(descriptor_path(handle).text, "system.posix_acl_access", list, sizeof(list));
    if (size > 0 && user == ANY_USER)
        return list_allows_all(cursor_over(list, (size_t)size), permission);
    if (size > 0)
        return access_list_allows(cursor_over(list, (size_t)size), user, permission, status);
    if (size < 0 && errno != ENODATA && errno != ENOTSUP)
        return false;
    bool group = status->st_mode >> GROUP_SHIFT & permission, others = status->st_mode & permission;
    if (user == ANY_USER)
        return group && others;
    return group != others && is_member(user, status->st_gid) ? group : others;
}
