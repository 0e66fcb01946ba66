/*
 * Container runtimes and systemd put what they start into cgroups that they name after it, so a
 * cgroup's path tells which container or unit a task belongs to.
 */
#pragma once

#include <limits.h>

/* Each is "" if the path has none. */
struct cgroup_owner {
    char container[NAME_MAX + 1]; /* the runtime and the short id: "docker-4f2a9c81d07e" */
    char pod[NAME_MAX + 1];       /* the uid of the Kubernetes pod */
    char unit[NAME_MAX + 1];      /* the systemd unit, only outside a container */
};

/* Of nested containers or units, the innermost counts. */
void cgroup_owner_of(const char *path, struct cgroup_owner *owner);
