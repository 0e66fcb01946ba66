/*
 * A running JVM's memory, and how far what was read from it can be believed.
 *
 * A sample is handled some milliseconds after it was taken, and methods and their code may be freed
 * and their memory used again. So each thing that is kept has the span of samples that it is good
 * for, and is compared with the process again when a later sample needs it.
 */
#pragma once

#include "runtime/hotspot/layout.h"

struct jvm {
    struct runtime_process common;
    const struct hotspot_file *file;
    struct memory *memory;
    struct hotspot_layout layout;
    bool has_layout, is_gone;
    uint64_t time;      /* of the sample at hand */
    uint64_t read_time; /* what `memory` gives is no older; never before `time` */
    uint64_t next_try;  /* to read the layout */
    uint64_t java_heap;
    uint32_t collections, full_collections;
    uint64_t collection_time; /* when those counts were last seen to change */
    /* The least time from a thing's use to finding another in its place, and when that was. */
    uint64_t quickest_reuse, reuse_time;
    /* When a full collection was last noticed, or the loss of something that had just been used. */
    uint64_t unsettled_until;
    size_t bytes; /* that are kept of it */
};

enum { MOST_JVM_BYTES = 48 << 20 };

/* Of a method or its code. */
struct lifetime {
    uint64_t since;            /* an earlier sample may have met something else at its address */
    uint64_t used;             /* by the latest sample */
    uint64_t used_then;        /* by the sample for which it was last read, */
    uint64_t read;             /* and when that was done */
    bool outlasts_collections; /* only a garbage collection frees it */
};

/* Call before reading for a sample taken at TIME. False while the JVM's layout is not known. */
bool jvm_begin(struct jvm *jvm, uint64_t time);

/* For what has just been read for the first time. */
struct lifetime lifetime_start(struct jvm *jvm, bool outlasts_collections);
/* Whether the sample at hand can use the thing without comparing it with the process. */
bool lifetime_covers(const struct jvm *jvm, struct lifetime *lifetime);
/* It has been compared, and is the same. */
void lifetime_extend(const struct jvm *jvm, struct lifetime *lifetime);
/* Something that a sample met at USED is no longer there. */
void jvm_note_reuse(struct jvm *jvm, uint64_t used);

/* Memory to free, which counts towards `bytes`; NULL if the JVM has had twice its share. */
void *jvm_allocate(struct jvm *jvm, size_t size);

/* The location of FRAMES, the outermost first; and that of one frame with no file. */
uint32_t jvm_intern(const struct jvm *jvm, const char *module, const struct frame *frames,
                    size_t count);
uint32_t jvm_location(const struct jvm *jvm, const char *module, const char *name, uint8_t flags);

#define JAVA_MODULE "[java]"
#define DISPATCH_MODULE "[jvm]" /* the machine's frames that run Java's */
#define STUB_MODULE "[jvm stubs]"
#define JAVA_GAP_NAME "[unknown Java frames]"
