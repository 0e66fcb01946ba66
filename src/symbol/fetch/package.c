#include "symbol/fetch/package.h"

#include "object/untrusted.h"

#include <dirent.h>
#include <fnmatch.h>

enum { LIST_MAX = 64 << 20, STEM_LENGTH = 4 };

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

struct list_search {
    DIR *folder;
    const char *path, *line, *other_line;
};

static bool is_namesake(const char *package, const char *path)
{
    char stem[STEM_LENGTH + 1];
    const char *file = path_base(path);
    snprintf(stem, sizeof(stem), "%s", file + (starts_with(file, "lib") ? strlen("lib") : 0));
    stem[strcspn(stem, ".-_")] = '\0';
    return strstr(package, stem) != NULL;
}

static bool search_lists(const struct list_search *search, bool namesakes, struct buffer *name)
{
    cleanup_buffer struct buffer list = {0};
    struct untrusted_options within = {.root_fd = dirfd(search->folder)};
    rewinddir(search->folder);
    for (struct dirent *entry; (entry = readdir(search->folder));) {
        if (!ends_with(entry->d_name, ".list"))
            continue;
        char package[sizeof(entry->d_name)];
        size_t length = MIN(strcspn(entry->d_name, ":"), strlen(entry->d_name) - strlen(".list"));
        snprintf(package, sizeof(package), "%.*s", (int)length, entry->d_name);
        if (is_namesake(package, search->path) != namesakes)
            continue;
        buffer_clear(&list);
        error_destroy(untrusted_read(entry->d_name, &within, LIST_MAX, &list));
        if (has_line(&list, search->line) || has_line(&list, search->other_line)) {
            append_name(name, package);
            return true;
        }
    }
    return false;
}

bool append_debug_package(struct buffer *name, const char *info, const char *path)
{
    /* /lib and /bin are links into /usr, and packages list either spelling. */
    cleanup_free char *line = string_printf("\n%s\n", path);
    cleanup_free char *other_line = starts_with(path, "/usr/")
                                        ? string_printf("\n%s\n", path + strlen("/usr"))
                                        : string_printf("\n/usr%s\n", path);
    struct list_search search = {line && other_line ? opendir(info) : NULL, path, line, other_line};
    if (!search.folder)
        return false;
    /* There are thousands of lists, and most packages are named after their files. */
    bool found = search_lists(&search, true, name) || search_lists(&search, false, name);
    closedir(search.folder);
    return found;
}
