/*
 * The names of the files that the eBPF programs have described lately, by their keys.
 *
 * The programs remember what they have described in a small table, where each key displaces
 * another. This one holds two generations, each many times as large. So by the time that a name is
 * dropped here, the programs have forgotten it too, and would describe the file again.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "capture/files/file_description.h"

struct named_file {
    bool is_foreign; /* the name is that in another namespace than wick's */
    char name[];
};

struct file_table {
    struct file_generation {
        struct map files; /* of struct named_file */
        struct arena arena;
    } newer, older;
    uint64_t last_time;                          /* of a description */
    uint64_t turn_time;                          /* when the newer became full, or 0 */
    uint64_t mount_namespace, network_namespace; /* wick's own */
    struct buffer name;
};

void file_table_init(struct file_table *table);
void file_table_deinit(struct file_table *table);

/* FILE's text follows it. */
must_check struct error *file_table_add(struct file_table *table, uint64_t time,
                                        const struct file_description *file);
/* NULL if its description was lost. Valid until file_table_advance. */
const struct named_file *file_table_find(const struct file_table *table, uint64_t key);
/* Says that all messages from before TIME have been handled. */
void file_table_advance(struct file_table *table, uint64_t time);
