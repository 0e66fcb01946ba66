#include "base/os/helper.h"

#include "base/util.h"

bool find_helper(const char *name, char path[PATH_MAX])
{
    for (const char *folders = secure_getenv("PATH") ?: "/usr/bin:/bin"; *folders;) {
        size_t length = strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folders, name);
        if (folders[0] == '/' && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}
