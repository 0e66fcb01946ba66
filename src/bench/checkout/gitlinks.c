#include "bench/checkout/gitlinks.h"

#define GITLINK "160000 commit "
#define BEFORE_NAME "submodule."
#define AFTER_NAME ".path\n"

bool gitlink_parse(const char *entry, struct gitlink *link)
{
    const char *tab = strchr(entry, '\t');
    if (!tab || !starts_with(entry, GITLINK))
        return false;
    const char *commit = entry + strlen(GITLINK);
    *link = (struct gitlink){commit, tab + 1, (size_t)(tab - commit)};
    return true;
}

const char *gitlink_name(const char *setting, const char *path, size_t *length)
{
    if (!starts_with(setting, BEFORE_NAME))
        return NULL;
    const char *name = setting + strlen(BEFORE_NAME), *end = strstr(name, AFTER_NAME);
    if (!end || end == name || !string_equal(end + strlen(AFTER_NAME), path))
        return NULL;
    *length = (size_t)(end - name);
    return memmem(name, *length, "..", 2) ? NULL : name;
}
