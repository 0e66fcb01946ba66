/*
 * An ELF file that was mapped by a profiled process. It is not trusted: whatever it holds, and even
 * if it shrinks or is overwritten while it is open, nothing here crashes, hangs, or gives the bytes
 * of another file. Objects are counted references,
 * and every function may be called from any thread.
 */
#pragma once

#include "base/error.h"
#include "base/os/user.h"
#include "base/reporter.h"

struct object;

/* Where to look for a mapped file, and how to know it. Zero or NULL means unknown. */
struct object_request {
    const char *path; /* as the process saw it; " (deleted)" may follow */
    uid_t owner;      /* of the profile that names the path; see object/untrusted.h */
    /* A process that may still live, by wick's numbering, and the mapping's range in it. */
    uint32_t pid;
    uint64_t start, end;
    /* A file that differs in one of these is never used. */
    const uint8_t *build_id;
    size_t build_id_size;
    uint64_t device, inode;
    uint64_t identity; /* see object_identity */
    /* For a profile made elsewhere. */
    const char *sysroot;
    const char *const *directories;
    size_t directory_count;
    bool no_perf_cache;
    /* Told of each file under `sysroot` or `directories` that is passed over as another build. */
    const struct reporter *reporter;
};

struct object_section {
    const uint8_t *data; /* decompressed; lives as long as the object */
    size_t size;
    uint64_t address;
};

struct build_id_text {
    char text[65];
};

struct build_id_text format_build_id(const uint8_t *bytes, size_t size);

/* The error says why no file will do, such as a build id that differs. */
must_check struct error *object_open(const struct object_request *request, struct object **result);
/* An image in memory, which is copied. */
must_check struct error *object_from_memory(const void *bytes, size_t size, const char *name,
                                            struct object **result);
/* The vDSO of the running kernel. */
must_check struct error *object_open_vdso(struct object **result);

struct object *object_retain(struct object *object);
/* Drops one reference. Accepts NULL. */
void object_destroy(struct object *object);
DEFINE_DESTROY_POINTER(object)

unsigned object_machine(const struct object *object); /* EM_X86_64, EM_AARCH64, … */
uint64_t object_entry(const struct object *object);   /* 0 if it has no entry point */
/* Whether it is a shared library, the dynamic loader included, rather than a program. */
bool object_is_library(const struct object *object);
/* The length of the build id, or 0. */
size_t object_build_id(const struct object *object, const uint8_t **bytes);
/* Whether it has this one, as it is or as perf records it. */
bool object_has_build_id(const struct object *object, const uint8_t *bytes, size_t size);
/* A hash of the file's device, inode, size and time of change. */
uint64_t object_identity(const struct object *object);

/* The ELF address of its first segment: 0, unless it was linked for a fixed address. */
uint64_t object_base_address(const struct object *object);

/* False once the file has been overwritten in place. Nothing more can then be read from it. */
bool object_is_unchanged(const struct object *object);

/* The ELF address of a file offset in an executable segment. */
bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address);
/* Copies what the file holds at an ELF address. */
bool object_read(struct object *object, uint64_t address, void *bytes, size_t size);

/*
 * A section by name. ".eh_frame_hdr" and ".eh_frame" are found through the program headers too, in
 * a file without section headers; the latter then runs to the end of its segment.
 */
bool object_section(struct object *object, const char *name, struct object_section *section);
/* Whether the section is there, without reading it. */
bool object_has_section(const struct object *object, const char *name);
/* The symbols that OBJECT carries compressed (MiniDebugInfo), or NULL. */
struct object *object_open_mini_debug_info(const struct object *object);
