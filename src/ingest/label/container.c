#include "ingest/label/container.h"

#include "base/util.h"

enum { ID_DIGITS = 64, SHORT_ID_DIGITS = 12 };

#define HEX_DIGITS "0123456789abcdef"

/* A folder is named PREFIX and an id, with ".scope" after it under the systemd driver. */
static const struct {
    const char *prefix, *runtime;
} prefixes[] = {
    {"docker-", "docker"},
    {"libpod-", "podman"},
    {"libpod-payload-", "podman"},
    {"cri-containerd-", "containerd"},
    {"nerdctl-", "containerd"},
    {"containerd-", "containerd"},
    {"crio-", "crio"},
};

/* Or it is named by the id alone, inside such a folder. Most are containerd's namespaces. */
static const struct {
    const char *parent, *runtime;
} parents[] = {
    {"docker", "docker"},
    {"moby", "docker"},
    {"default", "containerd"},
    {"k8s.io", "containerd"},
};

static bool is_id(const char *text)
{
    return strspn(text, HEX_DIGITS) == ID_DIGITS &&
           (!text[ID_DIGITS] || string_equal(text + ID_DIGITS, ".scope"));
}

static void set_container(struct cgroup_owner *owner, const char *runtime, const char *id)
{
    snprintf(owner->container, sizeof(owner->container), "%s-%.*s", runtime,
             is_id(id) ? SHORT_ID_DIGITS : NAME_MAX, id);
}

static void find_prefixed_container(char *name, struct cgroup_owner *owner)
{
    /* A runtime that does not use systemd takes its "SLICE:PREFIX:ID" for a folder's name. */
    char *slice = strstr(name, ".slice:"), *colon = strrchr(name, ':');
    if (slice && is_id(colon + 1)) {
        name = slice + strlen(".slice:");
        *colon = '-';
    }
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(name, prefixes[i].prefix) && is_id(name + strlen(prefixes[i].prefix)))
            set_container(owner, prefixes[i].runtime, name + strlen(prefixes[i].prefix));
}

static void find_bare_container(const char *name, const char *parent, size_t depth,
                                struct cgroup_owner *owner)
{
    const char *runtime = *owner->pod && starts_with(parent, "pod") ? "kubernetes" : "container";
    for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
        if (string_equal(parent, parents[i].parent))
            runtime = parents[i].runtime;
    /* With `ctr run`, the user chooses the id. */
    if (is_id(name) || (depth == 1 && string_equal(runtime, "containerd")))
        set_container(owner, runtime, name);
}

/* "podUID", or "kubepods-burstable-podUID.slice" with "_" for each "-" of the uid. */
static void find_pod(const char *name, struct cgroup_owner *owner)
{
    const char *dash = strstr(name, "kubepods") ? strstr(name, "-pod") : NULL;
    const char *word = dash ? dash + 1 : name;
    size_t length = starts_with(word, "pod") ? strspn(word + 3, HEX_DIGITS "-_") : 0;
    if (length != 32 && length != 36) /* a static pod's uid is a hash, with no dashes */
        return;
    snprintf(owner->pod, sizeof(owner->pod), "%.*s", (int)length, word + 3);
    for (char *at = owner->pod; (at = strchr(at, '_'));)
        *at = '-';
}

static void find_unit(const char *name, struct cgroup_owner *owner)
{
    static const char *const types[] = {".service", ".scope", ".socket", ".mount", ".swap"};
    /* Each user's manager has an init.scope, which is not the system's. */
    if (*owner->unit && string_equal(name, "init.scope"))
        return;
    /* systemd puts "_" before a name that could be taken for a controller's file. */
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (ends_with(name, types[i]))
            snprintf(owner->unit, sizeof(owner->unit), "%s", name + (*name == '_'));
}

void cgroup_owner_of(const char *path, struct cgroup_owner *owner)
{
    char name[NAME_MAX + 1] = "", parent[NAME_MAX + 1];
    *owner->container = *owner->pod = *owner->unit = '\0';
    for (size_t depth = 0; *(path += strspn(path, "/")); depth++) {
        size_t length = strcspn(path, "/");
        memcpy(parent, name, sizeof(parent));
        snprintf(name, sizeof(name), "%.*s", (int)MIN(length, NAME_MAX), path);
        path += length;
        find_unit(name, owner);
        find_pod(name, owner);
        find_bare_container(name, parent, depth, owner);
        find_prefixed_container(name, owner);
    }
    if (*owner->container)
        *owner->unit = '\0';
}
