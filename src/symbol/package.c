#include "symbol/package.h"

#include "object/untrusted.h"

#include <dirent.h>
#include <fnmatch.h>

enum { LIST_MAX = 64 << 20 };

static bool has_line(const struct buffer *list, const char *line)
{
    return list->length && memmem(list->data, list->length, line, strlen(line));
}

static void append_name(struct buffer *name, const char *package)
{
    /* Most have a -dbgsym package that is made automatically. These have one of their own. */
    const char *version = package + strcspn(package, "0123456789");
    int version_length = (int)strspn(version, "0123456789.");
    if (string_equal(package, "libc6"))
        buffer_append_string(name, "libc6-dbg");
    else if (fnmatch("python3.*", package, 0) == 0 || fnmatch("libpython3.*", package, 0) == 0)
        buffer_printf(name, "%spython%.*s-dbg", package[0] == 'l' ? "lib" : "", version_length,
                      version);
    else if (starts_with(package, "openjdk-"))
        buffer_printf(name, "openjdk-%.*s-dbg", version_length, version);
    else
        buffer_printf(name, "%s-dbgsym", package);
}

bool append_debug_package(struct buffer *name, const char *info, const char *path)
{
    /* /lib and /bin are links into /usr, and packages list either spelling. */
    cleanup_free char *line = string_printf("\n%s\n", path);
    cleanup_free char *other_line = starts_with(path, "/usr/")
                                        ? string_printf("\n%s\n", path + strlen("/usr"))
                                        : string_printf("\n/usr%s\n", path);
    DIR *folder = line && other_line ? opendir(info) : NULL;
    if (!folder)
        return false;
    cleanup_buffer struct buffer list = {0};
    struct untrusted_options place = {.root_fd = dirfd(folder)};
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(folder));) {
        if (!ends_with(entry->d_name, ".list"))
            continue;
        buffer_clear(&list);
        error_destroy(untrusted_read(entry->d_name, &place, LIST_MAX, &list));
        if ((found = has_line(&list, line) || has_line(&list, other_line))) {
            char package[sizeof(entry->d_name)];
            size_t length =
                MIN(strcspn(entry->d_name, ":"), strlen(entry->d_name) - strlen(".list"));
            snprintf(package, sizeof(package), "%.*s", (int)length, entry->d_name);
            append_name(name, package);
        }
    }
    closedir(folder);
    return found;
}
